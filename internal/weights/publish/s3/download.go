package s3

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

// ErrDamaged says that an object's content is not what was expected.
var ErrDamaged = errors.New("does not match its checksum")

// GetFile downloads an object in parallel ranges. It gets the local name, which must be new, only once verified.
func (c *Client) GetFile(ctx context.Context, key string, want transfer.File, local string, meter *transfer.Meter) error {
	if err := os.MkdirAll(filepath.Dir(local), 0o777); err != nil {
		return err
	}
	out, err := os.OpenFile(filepath.Join(filepath.Dir(local), ".incomplete-"+rand.Text()), os.O_CREATE|os.O_EXCL|os.O_RDWR, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(out.Name())
	defer out.Close()

	group, rangeCtx := errgroup.WithContext(ctx)
	group.SetLimit(Parallel)
	for start := int64(0); start < want.Size && rangeCtx.Err() == nil; start += c.Tuning.PartBytes {
		group.Go(func() error {
			return c.getRange(rangeCtx, key, start, min(c.Tuning.PartBytes, want.Size-start), out, meter)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	hash := sha256.New()
	if _, err := transfer.Feed(ctx, hash, out); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != want.SHA256 {
		return fmt.Errorf("%s %w", c.URL(key), ErrDamaged)
	}
	if err := out.Sync(); err != nil {
		return err
	}
	return os.Rename(out.Name(), local)
}

func (c *Client) getRange(ctx context.Context, key string, start, size int64, out *os.File, meter *transfer.Meter) error {
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.slots.Release(1)
	var options minio.GetObjectOptions
	if err := options.SetRange(start, start+size-1); err != nil {
		return err
	}
	return c.send(ctx, request{verb: "read", key: key, meter: meter, do: func(ctx context.Context, attempt *transfer.Attempt) error {
		body, _, _, err := c.api.GetObject(ctx, c.Bucket, key, options)
		if err != nil {
			return err
		}
		defer body.Close()
		_, err = io.CopyN(io.NewOffsetWriter(out, start), attempt.Count(body), size)
		return err
	}})
}
