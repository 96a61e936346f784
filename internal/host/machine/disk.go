package machine

import "golang.org/x/sys/unix"

// FreeSpace returns the bytes that this user can still write on a folder's disk.
func FreeSpace(dir string) (uint64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return 0, err
	}
	return stat.Bavail * uint64(stat.Bsize), nil
}
