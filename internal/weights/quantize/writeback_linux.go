package quantize

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback takes whole pages only: a neighbouring chunk would dirty the others again.
func startWriteback(file *os.File, offset, size int64) {
	page := int64(os.Getpagesize())
	from, to := (offset+page-1)/page*page, (offset+size)/page*page
	if to > from {
		_ = unix.SyncFileRange(int(file.Fd()), from, to-from, unix.SYNC_FILE_RANGE_WRITE) // only a hint
	}
}
