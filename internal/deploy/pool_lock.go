package deploy

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
)

var errCardLocked = errors.New("another bench holds the card")

// lockCard claims a card among all users' bench processes. The kernel drops the
// lock when this process ends, so the file is never stale and is never removed.
func lockCard(uuid string) (release func(), err error) {
	path := filepath.Join(os.TempDir(), "servebench-"+url.PathEscape(uuid)+".lock")
	// Linux refuses a plain O_CREAT on another user's file in a shared folder.
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err == nil {
		_ = file.Chmod(0o444) // whatever the umask
	} else if errors.Is(err, fs.ErrExist) {
		file, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	}
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errCardLocked
		}
		return nil, err
	}
	return func() { file.Close() }, nil
}
