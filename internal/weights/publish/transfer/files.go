// Package transfer holds what moving a model needs whatever the store: its files' hashes, a count of the bytes
// moved, and a watch for stalls.
package transfer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/servebench/servebench/internal/failure"
)

const maxPathBytes = 1024

// File is one file of a model. Only one that Hash returned can be opened.
type File struct {
	Path   string `json:"path"` // slash-separated, relative to the model's folder
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`

	local  string
	hashed fs.FileInfo
}

// SafePath reports whether a slash-separated name stays inside the folder it is joined to, and is safe to print.
func SafePath(name string) bool {
	return fs.ValidPath(name) && name != "." && len(name) <= maxPathBytes &&
		!strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || !unicode.IsPrint(r) })
}

// Hash reads the named files of a folder, following links, and returns them sorted by path.
func Hash(ctx context.Context, dir string, names []string) ([]File, error) {
	if len(names) == 0 {
		return nil, failure.Input("%s has no files to publish", dir)
	}
	var files []File
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !SafePath(name) {
			return nil, failure.Input("%.100q is not a plain file name inside %s; rename the file", name, dir)
		}
		local := filepath.Join(dir, filepath.FromSlash(name))
		info, err := os.Stat(local)
		if err != nil {
			return nil, failure.Input("cannot publish %s: %w", name, err)
		}
		if !info.Mode().IsRegular() {
			return nil, failure.Input("cannot publish %s: it is not a regular file", local)
		}
		files = append(files, File{Path: name, Size: info.Size(), local: local, hashed: info})
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range files {
		group.Go(func() error { return files[i].hash(ctx) })
	}
	return files, group.Wait()
}

func (f *File) hash(ctx context.Context) error {
	in, err := f.Open()
	if err != nil {
		return err
	}
	defer in.Close()
	digest := sha256.New()
	if _, err := Feed(ctx, digest, in); err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("cannot publish %s: %w", f.Path, err))
	}
	f.SHA256 = hex.EncodeToString(digest.Sum(nil))
	return f.Unchanged()
}

// Feed copies the rest of a file, as to a hash, and stops soon after the context ends.
func Feed(ctx context.Context, to io.Writer, file io.Reader) (fed int64, err error) {
	for ctx.Err() == nil {
		n, err := io.CopyN(to, file, 16<<20)
		if fed += n; errors.Is(err, io.EOF) {
			return fed, nil
		} else if err != nil {
			return fed, err
		}
	}
	return fed, ctx.Err()
}

// Open opens the local file.
func (f File) Open() (*os.File, error) {
	in, err := os.Open(f.local)
	if err != nil {
		return nil, failure.Input("cannot publish %s: %w", f.Path, err)
	}
	return in, nil
}

// Unchanged fails if the local file was written after it was hashed.
func (f File) Unchanged() error {
	now, err := os.Stat(f.local)
	if err != nil || !os.SameFile(now, f.hashed) || now.Size() != f.Size || !now.ModTime().Equal(f.hashed.ModTime()) {
		return fmt.Errorf("%s changed while it was being published; run again once nothing writes to it", f.local)
	}
	return nil
}

// Size returns the bytes in all the files.
func Size(files []File) (total int64) {
	for _, file := range files {
		total += file.Size
	}
	return total
}
