package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/servebench/servebench/internal/weights/publish"
	"github.com/servebench/servebench/internal/weights/publish/s3"
	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

// objects is a place where each file appears whole or not at all. Keys have slashes.
type objects interface {
	// prepare makes the place if it is not there.
	prepare(ctx context.Context) error
	put(ctx context.Context, key string, content []byte) error
	putFile(ctx context.Context, key string, file transfer.File) error
	get(ctx context.Context, key string) ([]byte, error)
	remove(ctx context.Context, key string) error
	// list gives, in order, the names in a folder that begin with a prefix.
	list(ctx context.Context, folder, prefix string) iter.Seq2[string, error]
}

// folder may be on a file system that machines share. It needs no locks.
type folder string

func (f folder) path(key string) string { return filepath.Join(string(f), filepath.FromSlash(key)) }

// The umask decides who else may add runs.
func (f folder) prepare(context.Context) error { return os.MkdirAll(string(f), 0o777) }

func (f folder) put(_ context.Context, key string, content []byte) error {
	return f.write(key, func(out io.Writer) error {
		_, err := out.Write(content)
		return err
	})
}

func (f folder) putFile(ctx context.Context, key string, file transfer.File) error {
	in, err := file.Open()
	if err != nil {
		return err
	}
	defer in.Close()
	return f.write(key, func(out io.Writer) error {
		_, err := transfer.Feed(ctx, out, in)
		return errors.Join(err, file.Unchanged())
	})
}

func (f folder) write(key string, fill func(io.Writer) error) error {
	to := f.path(key)
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(to, renameio.WithTempDir(filepath.Dir(to)), renameio.WithPermissions(0o666))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if err := fill(pending); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}

func (f folder) get(_ context.Context, key string) ([]byte, error) { return os.ReadFile(f.path(key)) }

func (f folder) remove(_ context.Context, key string) error {
	if err := os.Remove(f.path(key)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (f folder) list(_ context.Context, folder, prefix string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		entries, err := os.ReadDir(f.path(folder))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			yield("", err)
			return
		}
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), prefix) && !yield(entry.Name(), nil) {
				return
			}
		}
	}
}

// bucket is a prefix in S3.
type bucket struct{ *publish.Bucket }

func (b bucket) prepare(ctx context.Context) error { return b.Client.MakeBucket(ctx) }

func (b bucket) put(ctx context.Context, key string, content []byte) error {
	return b.Client.Put(ctx, b.Prefix+key, content)
}

func (b bucket) putFile(ctx context.Context, key string, file transfer.File) error {
	// Only this run's own sender writes to the key, so open uploads are those of one that was killed.
	if file.Size > b.Client.Tuning.PartBytes {
		_ = b.Client.AbortUploads(ctx, b.Prefix+key)
	}
	return b.Client.PutFile(ctx, b.Prefix+key, file, nil)
}

func (b bucket) get(ctx context.Context, key string) ([]byte, error) {
	content, err := b.Client.Get(ctx, b.Prefix+key, maxObjectBytes)
	if errors.Is(err, s3.ErrNotFound) {
		err = errors.Join(err, fs.ErrNotExist)
	}
	return content, err
}

func (b bucket) remove(ctx context.Context, key string) error {
	return b.Client.Remove(ctx, b.Prefix+key)
}

func (b bucket) list(ctx context.Context, folder, prefix string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for key, err := range b.Client.Walk(ctx, b.Prefix+folder+"/"+prefix) {
			if errors.Is(err, s3.ErrNotFound) || !yield(path.Base(key), err) {
				return
			}
		}
	}
}
