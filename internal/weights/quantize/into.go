package quantize

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/checkpoint"
)

// workFolder is emptied without a look at what it holds, so its name is one that nobody else would choose.
const workFolder = ".servebench-partial"

// CheckOut refuses a destination that exists, unless it is an empty folder.
func CheckOut(out string) error {
	// Into writes to the cleaned path, and "missing/../model" exists only once it is cleaned.
	path, err := filepath.Abs(out)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(path)
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == workFolder })
	if _, linkErr := os.Lstat(path); len(entries) > 0 || err != nil && !errors.Is(linkErr, fs.ErrNotExist) {
		return failure.Input("%s exists, and is never overwritten: remove it, or give another --out", out)
	}
	return nil
}

// Into writes the result to a new folder of the user's. It copies what the cache has, but
// adds nothing to the cache, which would double the disk's work.
func Into(ctx context.Context, job Job, out string) (Result, error) {
	if err := CheckOut(out); err != nil {
		return Result{}, err
	}
	cached, reused := Lookup(job)
	convert := copyModel(job.Source)
	key, err := job.Key()
	if err == nil && !reused && job.Mode != modeNone {
		convert, err = job.converter()
	}
	if err != nil {
		return Result{}, err
	}
	fill := func(dir, key string) error {
		if reused {
			return copyFiles(ctx, dir, cached.Dir, append(slices.Collect(maps.Keys(cached.Receipt.Files)), ReceiptName))
		}
		return job.fill(dir, key, func(receipt *Receipt) error { return convert(ctx, dir, receipt) })
	}
	if out, err = filepath.Abs(out); err != nil {
		return Result{}, err
	}
	// A folder that exists may be a mount or the working folder, which no rename can replace.
	_, err = os.Stat(out)
	exists := err == nil
	partial := filepath.Join(filepath.Dir(out), "."+filepath.Base(out)+workFolder)
	if exists {
		partial = filepath.Join(out, workFolder)
	}
	lock, err := claim(partial)
	if err != nil {
		return Result{}, err
	}
	defer lock.Close()
	var result Result
	if exists {
		result, err = fillAndEmpty(partial, out, key, fill)
	} else {
		result, err = fillAndName(partial, out, key, fill)
	}
	result.Reused = reused
	return result, err
}

// claim makes and locks a folder, and empties one that a killed run left.
func claim(partial string) (*flock.Flock, error) {
	if err := os.MkdirAll(partial, 0o755); err != nil {
		return nil, writeError(err)
	}
	lock := lockOnFolder(partial)
	if locked, err := lock.TryLock(); err == nil && !locked {
		return nil, failure.Input("another bench is writing to this --out: wait for it, or give another")
	}
	stale, _ := os.ReadDir(partial)
	for _, entry := range stale {
		if err := os.RemoveAll(filepath.Join(partial, entry.Name())); err != nil {
			return nil, errors.Join(writeError(err), lock.Close())
		}
	}
	return lock, nil
}

// fillAndEmpty moves the finished files up into out; config.json last, since nothing loads without it.
func fillAndEmpty(partial, out, key string, fill func(dir, key string) error) (Result, error) {
	defer os.RemoveAll(partial)
	if err := fill(partial, key); err != nil {
		return Result{}, err
	}
	// Something may have been put there during the work.
	if err := CheckOut(out); err != nil {
		return Result{}, err
	}
	entries, err := os.ReadDir(partial)
	for _, last := range []bool{false, true} {
		for _, entry := range entries {
			if name := entry.Name(); err == nil && last == (name == configName) {
				err = os.Rename(filepath.Join(partial, name), filepath.Join(out, name))
			}
		}
	}
	if err != nil {
		return Result{}, writeError(err)
	}
	return openResult(out, key)
}

// copyModel is mode none with a folder to write to.
func copyModel(source string) converter {
	return func(ctx context.Context, dir string, _ *Receipt) error {
		root, names, err := checkpoint.ModelFiles(source)
		if err != nil {
			return err
		}
		return copyFiles(ctx, dir, root, names)
	}
}

func copyFiles(ctx context.Context, to, from string, names []string) error {
	var total int64
	for _, name := range names {
		if !filepath.IsLocal(name) {
			return failure.Input("%q is outside the model's folder: do not trust this model", name)
		}
		if stat, err := os.Stat(filepath.Join(from, name)); err == nil {
			total += stat.Size()
		}
	}
	err := needSpace(to, total)
	for _, name := range names {
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		err = copyFile(filepath.Join(to, name), filepath.Join(from, name))
	}
	return err
}
