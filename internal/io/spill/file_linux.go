package spill

import "golang.org/x/sys/unix"

func inMemory(folder string) bool {
	var system unix.Statfs_t
	if unix.Statfs(folder, &system) != nil {
		return false
	}
	kind := uint32(system.Type)
	return kind == unix.TMPFS_MAGIC || kind == unix.RAMFS_MAGIC
}
