package s3

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"io"
	"os"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

const (
	maxParts = 10_000
	// hashField is the object's metadata that holds its SHA-256. An ETag will not do: encryption changes it.
	hashField = "Sha256"
)

// Holds reports whether PutFile stored that very file under the key.
func (c *Client) Holds(ctx context.Context, key string, file transfer.File) (bool, error) {
	var info minio.ObjectInfo
	err := c.call(ctx, "read", key, func(ctx context.Context) (err error) {
		info, err = c.api.StatObject(ctx, c.Bucket, key, minio.StatObjectOptions{})
		return err
	})
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil && info.Size == file.Size && info.UserMetadata[hashField] == file.SHA256, err
}

// PutFile stores a file unless it is there already. The store checks each part's MD5, and no part is held in memory.
func (c *Client) PutFile(ctx context.Context, key string, file transfer.File, meter *transfer.Meter) error {
	held, err := c.Holds(ctx, key, file)
	if err != nil {
		return err
	}
	if held {
		meter.Add(file.Size)
		return nil
	}
	in, err := file.Open()
	if err != nil {
		return err
	}
	defer in.Close()
	options := minio.PutObjectOptions{UserMetadata: map[string]string{hashField: file.SHA256}, DisableContentSha256: true}
	if file.Size > c.Tuning.PartBytes {
		return c.putParts(ctx, key, file, in, options, meter)
	}
	return c.putSection(ctx, key, file, io.NewSectionReader(in, 0, file.Size), meter,
		func(ctx context.Context, body io.Reader, sum string) error {
			_, err := c.api.PutObject(ctx, c.Bucket, key, body, file.Size, sum, "", options)
			return err
		})
}

func (c *Client) putParts(ctx context.Context, key string, file transfer.File, in *os.File,
	options minio.PutObjectOptions, meter *transfer.Meter) (err error) {
	var upload string
	if err := c.call(ctx, "write", key, func(ctx context.Context) (err error) {
		upload, err = c.api.NewMultipartUpload(ctx, c.Bucket, key, options)
		return err
	}); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			c.abort(ctx, key, upload)
		}
	}()

	partBytes := max(c.Tuning.PartBytes, (file.Size+maxParts-1)/maxParts)
	parts := make([]minio.CompletePart, (file.Size+partBytes-1)/partBytes)
	group, partCtx := errgroup.WithContext(ctx)
	group.SetLimit(Parallel)
	for i := range parts {
		start := int64(i) * partBytes
		section := io.NewSectionReader(in, start, min(partBytes, file.Size-start))
		group.Go(func() error {
			return c.putSection(partCtx, key, file, section, meter, func(ctx context.Context, body io.Reader, sum string) error {
				part, err := c.api.PutObjectPart(ctx, c.Bucket, key, upload, i+1, body, section.Size(),
					minio.PutObjectPartOptions{Md5Base64: sum, DisableContentSha256: true})
				parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: part.ETag}
				return err
			})
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	err = c.call(ctx, "write", key, func(ctx context.Context) error {
		_, err := c.api.CompleteMultipartUpload(ctx, c.Bucket, key, upload, parts, minio.PutObjectOptions{})
		return err
	})
	if hasCode(err, "NoSuchUpload") { // which is also the answer after a try whose reply was lost
		if held, _ := c.Holds(ctx, key, file); held {
			return nil
		}
	}
	return err
}

// putSection waits for a slot, then has put send a section of a file with its MD5.
func (c *Client) putSection(ctx context.Context, key string, file transfer.File, section *io.SectionReader,
	meter *transfer.Meter, put func(ctx context.Context, body io.Reader, md5Base64 string) error) error {
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.slots.Release(1)
	hash := md5.New()
	if _, err := io.Copy(hash, section); err != nil {
		return err
	}
	sum := base64.StdEncoding.EncodeToString(hash.Sum(nil))
	return c.send(ctx, request{verb: "write", key: key, meter: meter, do: func(ctx context.Context, attempt *transfer.Attempt) error {
		// Unchanged so far, the file has the MD5 of the bytes that gave its SHA-256.
		if err := file.Unchanged(); err != nil {
			return final{err}
		}
		return put(ctx, attempt.Count(io.NewSectionReader(section, 0, section.Size())), sum)
	}})
}

// abort frees an upload's parts, also after an interrupt. What it cannot free is left to AbortUploads.
func (c *Client) abort(ctx context.Context, key, upload string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	if err := c.api.AbortMultipartUpload(ctx, c.Bucket, key, upload); err != nil {
		if err = c.explain(err); !hasCode(err, "NoSuchUpload") {
			c.log.InfoContext(ctx, "an unfinished upload stays in the bucket", "object", c.URL(key), "cause", err.Error())
		}
	}
}

// AbortUploads frees the parts of unfinished uploads to a key, which cost money and show in no listing.
// It takes one key, since MinIO lists none by prefix. The caller must know that nobody is still sending them.
func (c *Client) AbortUploads(ctx context.Context, key string) error {
	var open minio.ListMultipartUploadsResult
	err := c.call(ctx, "list the unfinished uploads of", key, func(ctx context.Context) (err error) {
		open, err = c.api.ListMultipartUploads(ctx, c.Bucket, key, "", "", "", 1000)
		return err
	})
	if hasCode(err, "AccessDenied", "NotImplemented") { // this takes a permission that publishing can do without
		return nil
	}
	for _, upload := range open.Uploads {
		if upload.Key == key {
			c.abort(ctx, key, upload.UploadID)
		}
	}
	return err
}
