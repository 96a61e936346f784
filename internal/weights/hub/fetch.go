package hub

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"
)

const (
	parallelFiles = 4
	// maxPlainBytes is the largest file that the Hub's own client fetches without the Xet protocol.
	maxPlainBytes = 50e9
)

// FetchMetadata downloads everything but the weights, so that a model can be refused cheaply.
// A GGUF snapshot has nothing but weights.
func (s *Snapshot) FetchMetadata(ctx context.Context) error {
	if err := s.fetchAll(ctx, slices.DeleteFunc(slices.Clone(s.Files), File.IsWeights), nil); err != nil {
		return err
	}
	// An existing ref stays on its commit, which may be whole, until this one is.
	_, hasRef := s.cache.commit(s.revision)
	s.remember(ctx, !hasRef)
	return nil
}

// Fetch downloads every file that the cache lacks. It reports the bytes in the cache and the snapshot's size to
// progress, which may be nil and is never called concurrently. The count falls when damaged bytes are discarded.
func (s *Snapshot) Fetch(ctx context.Context, progress func(done, total int64)) error {
	if err := s.fetchAll(ctx, s.Files, progress); err != nil {
		return err
	}
	s.remember(ctx, true)
	return nil
}

// remember saves what an offline run needs. A read-only cache that is whole still serves, so failing only warns.
func (s *Snapshot) remember(ctx context.Context, moveRef bool) {
	if s.listing == nil {
		return
	}
	err := s.cache.saveListing(s.Commit, s.listing)
	if moveRef && s.revision != s.Commit {
		if refErr := s.cache.saveRef(s.revision, s.Commit); refErr != nil {
			err = refErr
		}
	}
	if err != nil {
		s.client.Log.WarnContext(ctx, "cannot note the revision for offline use; make the cache writable", "cause", err.Error())
	}
}

func (s *Snapshot) fetchAll(ctx context.Context, files []File, progress func(done, total int64)) error {
	if progress == nil {
		progress = func(int64, int64) {}
	}
	if s.listing == nil {
		if err := s.requireCached(files); err != nil {
			return fmt.Errorf("%w; run again with the Hub in reach", err)
		}
	}
	var done, total int64
	held := make([]int64, len(files))
	for i, file := range files {
		held[i] = s.bytesHeld(file)
		if file.Size > maxPlainBytes && held[i] < file.Size {
			return fmt.Errorf("%s has %s of %s, and a file over 50 GB needs the Xet protocol, which bench lacks; "+
				"run `hf download %[1]s --revision %[4]s %[2]q`, which fills the same cache, and try again", s.Repo, file.Path, humanize.Bytes(uint64(file.Size)), s.Commit)
		}
		done += held[i]
		total += file.Size
	}
	if err := s.checkRoom(total - done); err != nil {
		return err
	}
	progress(done, total)

	var mutex sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFiles)
	for i, file := range files {
		group.Go(func() error {
			return s.fetchFile(ctx, file, func(bytes int64) {
				mutex.Lock()
				defer mutex.Unlock()
				done, held[i] = done+bytes-held[i], bytes
				progress(done, total)
			})
		})
	}
	return group.Wait()
}

func (s *Snapshot) bytesHeld(file File) int64 {
	if hasSize(s.path(file), file.Size) || hasSize(s.cache.blob(file), file.Size) {
		return file.Size
	}
	if info, err := os.Stat(s.cache.blob(file) + incomplete); err == nil && info.Size() <= file.Size {
		return info.Size()
	}
	return 0
}

func (s *Snapshot) checkRoom(needed int64) error {
	if needed == 0 {
		return nil
	}
	dir := s.client.cacheDir
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return cacheError(err)
	}
	// Some network file systems cannot tell their free space; a write that fails is reported all the same.
	if free, err := s.client.freeSpace(dir); err == nil && free < uint64(needed) {
		return fmt.Errorf("%s needs %s more but %s has %s free; make room, or set HF_HUB_CACHE to a larger disk",
			s.Repo, humanize.Bytes(uint64(needed)), dir, humanize.Bytes(free))
	}
	return nil
}

// fetchFile puts one file in the snapshot's folder, telling report how many of its bytes are held.
func (s *Snapshot) fetchFile(ctx context.Context, file File, report func(bytes int64)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if hasSize(s.path(file), file.Size) {
		report(file.Size)
		return nil
	}
	unlock, err := s.cache.lock(ctx, file, func() {
		s.client.Log.InfoContext(ctx, "waiting for another download of the same file", "file", file.Path)
	})
	if err != nil {
		return err
	}
	defer unlock()
	if !hasSize(s.cache.blob(file), file.Size) {
		// Where locks do nothing, another process may finish first and clear our partial file away.
		if err := s.download(ctx, file, report); err != nil && !hasSize(s.cache.blob(file), file.Size) {
			return err
		}
	}
	report(file.Size)
	return cacheError(link(s.cache.blob(file), s.path(file)))
}
