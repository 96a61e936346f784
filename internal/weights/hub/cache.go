package hub

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

const (
	lockPoll = 100 * time.Millisecond
	// The umask narrows these, so a group can share a cache.
	dirMode  = 0o777
	fileMode = 0o666
	// lockMode holds whatever the umask, as in huggingface_hub: taking a lock needs the right to write it.
	lockMode = 0o664
)

// repoCache is one repo's part of the cache, in huggingface_hub's layout.
type repoCache struct{ dir, locks string }

func (c *Client) repoCache(repo string) repoCache {
	name := strings.ReplaceAll(typed(repo), "/", "--")
	return repoCache{dir: filepath.Join(c.cacheDir, name), locks: filepath.Join(c.cacheDir, ".locks", name)}
}

func (r repoCache) blob(file File) string         { return filepath.Join(r.dir, "blobs", file.Hash) }
func (r repoCache) ref(revision string) string    { return filepath.Join(r.dir, "refs", revision) }
func (r repoCache) snapshot(commit string) string { return filepath.Join(r.dir, "snapshots", commit) }

// listing is our one addition to the layout. It lets an offline run choose the same files as an online one.
func (r repoCache) listing(commit string) string {
	return filepath.Join(r.dir, ".servebench", commit+".json")
}

func (s *Snapshot) path(file File) string { return filepath.Join(s.Dir, filepath.FromSlash(file.Path)) }

// commit returns the cached commit that a revision names.
func (r repoCache) commit(revision string) (commit string, found bool) {
	commit = revision
	if !sha1Pattern.MatchString(revision) {
		content, _ := os.ReadFile(r.ref(revision))
		if commit = strings.TrimSpace(string(content)); !sha1Pattern.MatchString(commit) {
			return "", false
		}
	}
	_, err := os.Stat(r.snapshot(commit))
	return commit, err == nil
}

func (r repoCache) saveRef(revision, commit string) error {
	if saved, _ := r.commit(revision); saved == commit {
		return nil
	}
	return writeWhole(r.ref(revision), []byte(commit)) // huggingface_hub would take a newline as part of the id
}

func (r repoCache) savedListing(commit string) (files []File, found bool) {
	content, err := os.ReadFile(r.listing(commit))
	if err != nil || json.Unmarshal(content, &files) != nil {
		return nil, false
	}
	return files, len(files) > 0 && !slices.ContainsFunc(files, func(f File) bool { return f.check() != nil })
}

func (r repoCache) saveListing(commit string, files []File) error {
	if saved, _ := r.savedListing(commit); slices.Equal(saved, files) {
		return nil
	}
	content, err := json.Marshal(files)
	if err != nil {
		return err
	}
	return writeWhole(r.listing(commit), content)
}

// presentFiles lists what a snapshot's folder holds, leaving out broken links.
func (r repoCache) presentFiles(commit string) (files []File, err error) {
	folder := os.DirFS(r.snapshot(commit))
	err = fs.WalkDir(folder, ".", func(name string, _ fs.DirEntry, err error) error {
		if info, statErr := fs.Stat(folder, name); statErr == nil && info.Mode().IsRegular() && transfer.SafePath(name) {
			files = append(files, File{Path: name, Size: info.Size()})
		}
		return err
	})
	return files, err
}

// lock takes the lock that huggingface_hub takes for the same blob. It calls waiting if someone else has it. The lock
// only spares a second download, so where it cannot be had the download goes on without it.
func (r repoCache) lock(ctx context.Context, file File, waiting func()) (unlock func(), err error) {
	_ = os.MkdirAll(r.locks, dirMode)
	lock := flock.New(filepath.Join(r.locks, file.Hash+".lock"), flock.SetPermissions(lockMode), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	locked, err := lock.TryLock()
	_ = os.Chmod(lock.Path(), lockMode)
	if err == nil && !locked {
		waiting()
		if _, err := lock.TryLockContext(ctx, lockPoll); err != nil && ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return func() { _ = lock.Close() }, nil
}

// link points a name in a snapshot at its blob. The link is relative, so the cache can be moved or mounted.
func link(blob, name string) error {
	target, err := filepath.Rel(filepath.Dir(name), blob)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(name), dirMode); err != nil {
		return err
	}
	return renameio.Symlink(target, name)
}

func writeWhole(name string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), dirMode); err != nil {
		return err
	}
	return renameio.WriteFile(name, content, fileMode)
}

func hasSize(name string, size int64) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular() && info.Size() == size
}

func cacheError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot use the model cache (%w); set HF_HUB_CACHE to a writable folder with room", err)
}
