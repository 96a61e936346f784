package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

const (
	incomplete = ".incomplete"
	// tagLength tells our partial files from huggingface_hub's, which need not be written in order.
	tagLength = 16
)

// partial is a blob on its way into the cache. Its hash always covers exactly the bytes on disk. Its name is this
// process's alone, since on Lustre, GPFS and some NFS mounts flock lets everyone in.
type partial struct {
	want File
	blob string
	out  *os.File
	hash hash.Hash
	size int64
}

// openPartial starts from what an earlier run left, and hashes it.
func openPartial(ctx context.Context, blob string, want File) (*partial, error) {
	if err := os.MkdirAll(filepath.Dir(blob), dirMode); err != nil {
		return nil, cacheError(err)
	}
	name := blob + "." + rand.Text()[:tagLength] + incomplete
	_ = os.Rename(blob+incomplete, name) // only one process gets it
	out, err := os.OpenFile(name, os.O_CREATE|os.O_RDWR|os.O_APPEND, fileMode)
	if errors.Is(err, fs.ErrPermission) && os.Remove(name) == nil { // it was another user's
		out, err = os.OpenFile(name, os.O_CREATE|os.O_RDWR|os.O_APPEND, fileMode)
	}
	if err != nil {
		return nil, cacheError(err)
	}
	p := &partial{want: want, blob: blob, out: out, hash: newHash(want)}
	if p.size, err = transfer.Feed(ctx, p.hash, out); err == nil && p.size > want.Size {
		err = p.discard()
	}
	if err == nil {
		err = p.catchUp(ctx)
	}
	if err = cmp.Or(ctx.Err(), cacheError(err)); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// others lists the partial files of processes that were killed, or that are still at work.
func (p *partial) others() (names []string) {
	dir := filepath.Dir(p.blob)
	matches, _ := fs.Glob(os.DirFS(dir), p.want.Hash+"."+strings.Repeat("?", tagLength)+incomplete)
	for _, match := range matches {
		if name := filepath.Join(dir, match); name != p.out.Name() {
			names = append(names, name)
		}
	}
	return names
}

// catchUp copies what they have beyond ours. Taking such a file over would let its process write into our blob.
func (p *partial) catchUp(ctx context.Context) error {
	for _, name := range p.others() {
		other, err := os.Open(name)
		if err != nil {
			continue
		}
		_, err = transfer.Feed(ctx, p, io.NewSectionReader(other, p.size, p.want.Size-p.size))
		other.Close()
		if err != nil {
			return cmp.Or(ctx.Err(), p.discard())
		}
	}
	return nil
}

func newHash(file File) hash.Hash {
	if len(file.Hash) == 2*sha256.Size {
		return sha256.New()
	}
	gitBlob := sha1.New()
	fmt.Fprintf(gitBlob, "blob %d\x00", file.Size)
	return gitBlob
}

func (p *partial) Write(data []byte) (int, error) {
	n, err := p.out.Write(data)
	p.hash.Write(data[:n])
	p.size += int64(n)
	return n, err
}

func (p *partial) discard() error {
	p.hash, p.size = newHash(p.want), 0
	return p.out.Truncate(0)
}

// verified also looks at the disk, since an older client may still be appending to a file that we took over.
func (p *partial) verified() bool {
	return p.size == p.want.Size && hasSize(p.out.Name(), p.size) && hex.EncodeToString(p.hash.Sum(nil)) == p.want.Hash
}

// keep syncs before it renames, since a blob is trusted from then on.
func (p *partial) keep() error {
	if err := p.out.Sync(); err != nil {
		return err
	}
	if err := os.Rename(p.out.Name(), p.blob); err != nil {
		return err
	}
	for _, name := range append(p.others(), p.blob+incomplete) {
		os.Remove(name)
	}
	return nil
}

// close leaves what a later run can resume from under the name that it looks for.
func (p *partial) close() {
	p.out.Close()
	if hasSize(p.out.Name(), 0) || hasSize(p.blob, p.want.Size) {
		os.Remove(p.out.Name())
		return
	}
	_ = os.Rename(p.out.Name(), p.blob+incomplete)
}
