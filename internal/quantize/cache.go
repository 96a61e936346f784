package quantize

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/servebench/servebench/internal/checkpoint"
	"github.com/servebench/servebench/internal/failure"
)

const lockRetry = 100 * time.Millisecond

// Job is a model to convert.
type Job struct {
	Source string // the model's folder
	// SourceID is repo@commit. When it is empty, the folder is identified by its
	// files' names, sizes and times.
	SourceID string
	Mode     string
	// Progress, if set, is told how many source bytes are converted. Calls never overlap.
	Progress func(done, total int64)
}

// Result is a model that is ready to serve.
type Result struct {
	Path               string
	Reused             bool  // it was in the cache already
	SourceBytes, Bytes int64 // the weight files, before and after
}

// Cached returns the converted model from the cache, and first converts it if it is
// not there. Concurrent calls, in any process, share one conversion. Mode none
// returns the source itself.
func Cached(ctx context.Context, job Job) (Result, error) {
	if job.Mode == modeNone {
		info, err := checkpoint.Inspect(job.Source)
		if err != nil {
			return Result{}, err
		}
		return Result{Path: cmp.Or(info.GGUF, job.Source), SourceBytes: info.Bytes, Bytes: info.Bytes}, nil
	}
	m, err := findMode(job.Mode)
	if err != nil {
		return Result{}, err
	}
	convert, err := m.converterFor(job.Source)
	if err != nil {
		return Result{}, err
	}
	entry, err := entryPath(job, m)
	if err != nil {
		return Result{}, err
	}
	weights, err := checkpoint.OpenWeights(job.Source)
	if err != nil {
		return Result{}, err
	}
	defer weights.Close()

	result := Result{Path: filepath.Join(entry, m.output), SourceBytes: weights.Bytes()}
	found := func() bool {
		size, err := m.verify(result.Path)
		result.Bytes, result.Reused = size, err == nil
		return result.Reused
	}
	// A finished entry needs no lock, so a read-only cache serves it too.
	if found() {
		return result, nil
	}
	lock, err := lockEntry(ctx, entry)
	if err != nil {
		return Result{}, err
	}
	defer lock.Close()
	if found() {
		return result, nil
	}
	err = fillEntry(entry, func(dir string) error {
		path := filepath.Join(dir, m.output)
		if err := convert(ctx, weights, path, job.Progress); err != nil {
			return err
		}
		if after, _ := entryPath(job, m); after != entry {
			return failure.Input("%s changed while it was being converted: run again when nothing writes to it", job.Source)
		}
		result.Bytes, err = m.verify(path)
		return err
	})
	if err != nil {
		return Result{}, err
	}
	return result, nil
}

func lockEntry(ctx context.Context, entry string) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(entry), 0o755); err != nil {
		return nil, cacheError(err)
	}
	lock := flock.New(entry + ".lock")
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, cacheError(err)
	}
	return lock, nil
}

// fillEntry gives the folder its name only when fill has succeeded. The caller holds
// the lock, so a partial folder that exists already is a killed run's.
func fillEntry(entry string, fill func(dir string) error) error {
	partial := entry + ".partial"
	for _, stale := range []string{entry, partial} {
		if err := os.RemoveAll(stale); err != nil {
			return cacheError(err)
		}
	}
	if err := os.Mkdir(partial, 0o755); err != nil {
		return cacheError(err)
	}
	defer os.RemoveAll(partial)
	if err := fill(partial); err != nil {
		return err
	}
	return cacheError(os.Rename(partial, entry))
}

func cacheError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write to the cache (%w): set BENCH_CACHE to a writable folder with room for the model", err)
}

// entryPath returns the cache folder of a job's result.
func entryPath(job Job, m mode) (string, error) {
	root := os.Getenv("BENCH_CACHE")
	if root == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return "", cacheError(err)
		}
		root = filepath.Join(user, "servebench")
	}
	source := job.SourceID
	if source == "" {
		var err error
		if source, err = describeFolder(job.Source); err != nil {
			return "", failure.Input("cannot read the model: %w", err)
		}
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %d", source, m.name, m.version))
	return filepath.Abs(filepath.Join(root, "quantized", fmt.Sprintf("%s-%x", m.name, key[:12])))
}

// describeFolder includes the folder's own path: two fine-tunes of one model have
// the same names and sizes, and images and archives often reset their times.
func describeFolder(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = filepath.Join(dir, entry.Name())
	}
	// An index may name shards in subfolders.
	weights, err := checkpoint.OpenWeights(dir)
	if err == nil {
		for _, t := range weights.Tensors() {
			if t.File != names[len(names)-1] {
				names = append(names, t.File)
			}
		}
		weights.Close()
	}
	var description strings.Builder
	for _, name := range names {
		// Stat follows links to the files whose size and time matter.
		if stat, err := os.Stat(name); err == nil && stat.Mode().IsRegular() && !strings.HasPrefix(stat.Name(), ".") {
			fmt.Fprintf(&description, "%q %d %d\n", name, stat.Size(), stat.ModTime().UnixNano())
		}
	}
	return description.String(), nil
}
