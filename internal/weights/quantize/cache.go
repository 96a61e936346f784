package quantize

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/servebench/servebench/internal/host/machine"
	"github.com/servebench/servebench/internal/weights/checkpoint"
)

const (
	lockRetry     = 100 * time.Millisecond
	lockSuffix    = ".lock"
	partialSuffix = ".partial"
)

// Cached returns the converted model from the cache, and first converts it if it is
// not there. Concurrent calls, in any process, share one conversion. Mode none
// returns the source itself.
func Cached(ctx context.Context, job Job) (Result, error) {
	if job.Mode == modeNone {
		info, err := checkpoint.Inspect(job.Source)
		receipt := Receipt{Mode: modeNone, SourceBytes: info.Bytes, Bytes: info.Bytes}
		return Result{Path: cmp.Or(info.GGUF, job.Source), Dir: job.Source, Receipt: receipt}, err
	}
	if result, found := Lookup(job); found {
		return result, nil
	}
	convert, err := job.converter()
	if err != nil {
		return Result{}, err
	}
	return Restore(ctx, job, func(dir, key string) error {
		return job.fill(dir, key, func(receipt *Receipt) error { return convert(ctx, dir, receipt) })
	})
}

// Lookup finds a finished result. It takes no lock, so a read-only cache serves it too.
func Lookup(job Job) (Result, bool) {
	entry, err := entryPath(job)
	if err != nil {
		return Result{}, false
	}
	result, err := openResult(entry, filepath.Base(entry))
	if result.Reused = err == nil; result.Reused {
		now := time.Now()
		_ = os.Chtimes(entry, now, now) // the last use, for Prune
	}
	return result, result.Reused
}

// Restore puts the job's result into the cache, unless it is there by the time the lock is
// free. fill gets an empty folder, and must leave the whole result in it, with its receipt.
func Restore(ctx context.Context, job Job, fill func(dir, key string) error) (Result, error) {
	entry, err := entryPath(job)
	if err != nil {
		return Result{}, err
	}
	lock, err := lockEntry(ctx, entry)
	if err != nil {
		return Result{}, err
	}
	defer lock.Close()
	if result, found := Lookup(job); found {
		return result, nil
	}
	// We hold the lock, so what exists is damaged, or a killed run's.
	for _, stale := range []string{entry, entry + partialSuffix} {
		if err := os.RemoveAll(stale); err != nil {
			return Result{}, writeError(err)
		}
	}
	if err := os.Mkdir(entry+partialSuffix, 0o755); err != nil {
		return Result{}, writeError(err)
	}
	return fillAndName(entry+partialSuffix, entry, filepath.Base(entry), fill)
}

// fillAndName gives the folder its name only when it holds the whole result, and else removes it.
func fillAndName(partial, name, key string, fill func(dir, key string) error) (Result, error) {
	defer os.RemoveAll(partial)
	if err := fill(partial, key); err != nil {
		return Result{}, err
	}
	if _, err := openResult(partial, key); err != nil {
		return Result{}, err
	}
	if err := os.Rename(partial, name); err != nil {
		return Result{}, writeError(err)
	}
	return openResult(name, key)
}

func lockEntry(ctx context.Context, entry string) (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(entry), 0o755); err != nil {
		return nil, writeError(err)
	}
	lock := flock.New(entry + lockSuffix)
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return nil, cmp.Or(ctx.Err(), writeError(err))
	}
	return lock, nil
}

// CacheDir returns the folder that holds the entries.
func CacheDir() (string, error) {
	root, err := machine.CacheDir()
	if err != nil {
		return "", writeError(err)
	}
	return filepath.Join(root, "quantized"), nil
}

func entryPath(job Job) (string, error) {
	dir, err := CacheDir()
	if err != nil {
		return "", err
	}
	key, err := job.Key()
	return filepath.Join(dir, key), err
}
