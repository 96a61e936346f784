package hub

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"os"
	"path/filepath"

	"github.com/servebench/servebench/internal/publish/transfer"
)

// partial is a blob on its way into the cache. Its hash always covers exactly the bytes on disk.
type partial struct {
	want File
	out  *os.File
	hash hash.Hash
	size int64
}

// openPartial opens or creates the file and hashes what an earlier run left in it.
func openPartial(ctx context.Context, name string, want File) (*partial, error) {
	if err := os.MkdirAll(filepath.Dir(name), dirMode); err != nil {
		return nil, cacheError(err)
	}
	out, err := os.OpenFile(name, os.O_CREATE|os.O_RDWR|os.O_APPEND, fileMode)
	if err != nil {
		return nil, cacheError(err)
	}
	p := &partial{want: want, out: out, hash: newHash(want)}
	if p.size, err = transfer.Feed(ctx, p.hash, out); err == nil && p.size > want.Size {
		err = p.discard()
	}
	if err = cmp.Or(ctx.Err(), cacheError(err)); err != nil {
		out.Close()
		return nil, err
	}
	return p, nil
}

func newHash(file File) hash.Hash {
	if len(file.Hash) == 2*sha256.Size {
		return sha256.New()
	}
	gitBlob := sha1.New()
	fmt.Fprintf(gitBlob, "blob %d\x00", file.Size)
	return gitBlob
}

func (p *partial) append(data []byte) error {
	n, err := p.out.Write(data)
	p.hash.Write(data[:n])
	p.size += int64(n)
	return err
}

func (p *partial) discard() error {
	p.hash, p.size = newHash(p.want), 0
	return p.out.Truncate(0)
}

func (p *partial) verified() bool {
	return p.size == p.want.Size && hex.EncodeToString(p.hash.Sum(nil)) == p.want.Hash
}

// keepAs syncs before it renames, since a blob is trusted from then on.
func (p *partial) keepAs(name string) error {
	if err := p.out.Sync(); err != nil {
		return err
	}
	return os.Rename(p.out.Name(), name)
}

// close keeps what a later run can resume from.
func (p *partial) close() {
	p.out.Close()
	if p.size == 0 {
		os.Remove(p.out.Name())
	}
}
