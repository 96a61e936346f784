package quantize

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Entry is a folder of the cache.
type Entry struct {
	Key    string `json:"key"`
	Dir    string `json:"dir"`
	Source string `json:"source,omitempty"`
	Bytes  int64  `json:"bytes"`
	// Used is when it was last made or found.
	Used time.Time `json:"used"`
	// Whole is false for an entry that is damaged, being written, or left by a killed run.
	Whole bool `json:"whole"`
}

// entryName keeps whatever else lies in the cache's folder out of the list, and so from removal.
var entryName = regexp.MustCompile(`^[a-z0-9_-]+-[0-9a-f]{24}(\.partial)?$`)

// Entries lists the cache, the last used first.
func Entries() ([]Entry, error) {
	root, err := CacheDir()
	if err != nil {
		return nil, err
	}
	folders, err := os.ReadDir(root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the cache: %w", err)
	}
	entries := []Entry{}
	for _, folder := range folders {
		info, err := folder.Info()
		if err != nil || !folder.IsDir() || !entryName.MatchString(folder.Name()) {
			continue
		}
		dir := filepath.Join(root, folder.Name())
		result, err := openResult(dir, folder.Name())
		entries = append(entries, Entry{
			Key: strings.TrimSuffix(folder.Name(), partialSuffix), Dir: dir, Source: result.Receipt.Source,
			Bytes: folderBytes(dir), Used: info.ModTime(), Whole: err == nil,
		})
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return b.Used.Compare(a.Used) })
	return entries, nil
}

func folderBytes(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}

// Remove deletes the entry, unless a process is writing or using it.
func (e Entry) Remove() (removed bool, err error) {
	// The lock file stays: deleting it would let two processes hold a lock each.
	lock := flock.New(strings.TrimSuffix(e.Dir, partialSuffix) + lockSuffix)
	if free, err := lock.TryLock(); !free {
		return false, err
	}
	defer lock.Close()
	users := lockOnFolder(e.Dir)
	if free, err := users.TryLock(); err == nil && !free {
		return false, nil
	}
	defer users.Close()
	return true, os.RemoveAll(e.Dir)
}
