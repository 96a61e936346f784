package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

const (
	checkTries     = 2
	checkPatience  = 10 * time.Second
	cleanUpTimeout = 5 * time.Second
	maxListed      = 100_000
	pageKeys       = 1000
)

// ErrTooLarge says that an object is over the limit that Get was given.
var ErrTooLarge = errors.New("too large")

// Check finds out quickly whether the keys may list and write under a prefix. It stores nothing, and passes if the
// bucket has yet to be made.
func (c *Client) Check(ctx context.Context, prefix string) error {
	failFast := *c
	failFast.Tuning.Tries, failFast.Tuning.Patience = checkTries, min(checkPatience, c.Tuning.Patience)
	err := failFast.call(ctx, "list", prefix, func(ctx context.Context) error {
		for object := range c.api.ListObjectsIter(ctx, c.Bucket, minio.ListObjectsOptions{Prefix: prefix, MaxKeys: 1}) {
			return object.Err
		}
		return ctx.Err()
	})
	if err == nil {
		key := prefix + ".servebench-check"
		err = failFast.call(ctx, "write to", prefix, func(ctx context.Context) error {
			upload, err := c.api.NewMultipartUpload(ctx, c.Bucket, key, minio.PutObjectOptions{})
			if err == nil {
				c.abort(ctx, key, upload)
			}
			return err
		})
	}
	if hasCode(err, "NoSuchBucket") {
		return nil
	}
	return err
}

// MakeBucket creates the bucket unless it exists.
func (c *Client) MakeBucket(ctx context.Context) error {
	exists := false
	err := c.call(ctx, "reach", "", func(ctx context.Context) (err error) {
		exists, err = c.api.BucketExists(ctx, c.Bucket)
		return err
	})
	// Keys that are confined to a prefix may not ask about the bucket.
	if exists || hasCode(err, "AccessDenied") {
		return nil
	}
	if err != nil {
		return err
	}
	err = c.call(ctx, "create", "", func(ctx context.Context) error {
		return c.api.MakeBucket(ctx, c.Bucket, minio.MakeBucketOptions{Region: c.Region})
	})
	if hasCode(err, "BucketAlreadyOwnedByYou") {
		return nil
	}
	return err
}

// List returns the keys that begin with a prefix.
func (c *Client) List(ctx context.Context, prefix string) (keys []string, err error) {
	for key, err := range c.Walk(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		if keys = append(keys, key); len(keys) > maxListed {
			return nil, failure.Input("%s holds over %d objects; use another prefix", c.URL(prefix), maxListed)
		}
	}
	return keys, nil
}

// Walk gives the keys that begin with a prefix, in order. It asks for each page only when it is reached.
func (c *Client) Walk(ctx context.Context, prefix string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for after, more := "", true; more; {
			var keys []string
			err := c.call(ctx, "list", prefix, func(ctx context.Context) error {
				keys = nil
				for object := range c.api.ListObjectsIter(ctx, c.Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true, StartAfter: after}) {
					if keys = append(keys, object.Key); object.Err != nil || len(keys) == pageKeys {
						return object.Err
					}
				}
				return ctx.Err()
			})
			if err != nil {
				yield("", err)
				return
			}
			for _, after = range keys {
				if !yield(after, nil) {
					return
				}
			}
			more = len(keys) == pageKeys
		}
	}
}

// Remove deletes an object, if it exists.
func (c *Client) Remove(ctx context.Context, key string) error {
	return c.call(ctx, "delete", key, func(ctx context.Context) error {
		return c.api.RemoveObject(ctx, c.Bucket, key, minio.RemoveObjectOptions{})
	})
}

// Put writes a small object.
func (c *Client) Put(ctx context.Context, key string, content []byte) error {
	return c.put(ctx, key, content, minio.PutObjectOptions{})
}

func (c *Client) put(ctx context.Context, key string, content []byte, options minio.PutObjectOptions) error {
	sum := md5.Sum(content)
	options.DisableContentSha256 = true
	return c.send(ctx, request{verb: "write", key: key, do: func(ctx context.Context, attempt *transfer.Attempt) error {
		_, err := c.api.PutObject(ctx, c.Bucket, key, attempt.Count(bytes.NewReader(content)), int64(len(content)),
			base64.StdEncoding.EncodeToString(sum[:]), "", options)
		return err
	}})
}

// Get reads a small object.
func (c *Client) Get(ctx context.Context, key string, maxBytes int64) ([]byte, error) {
	object, err := c.get(ctx, key, maxBytes)
	return object.content, err
}

type smallObject struct {
	content []byte
	etag    string
	age     time.Duration // by the store's clock, in whole seconds
}

func (c *Client) get(ctx context.Context, key string, maxBytes int64) (object smallObject, err error) {
	err = c.send(ctx, request{verb: "read", key: key, do: func(ctx context.Context, attempt *transfer.Attempt) error {
		body, info, header, err := c.api.GetObject(ctx, c.Bucket, key, minio.GetObjectOptions{})
		if err != nil {
			return err
		}
		defer body.Close()
		now, err := http.ParseTime(header.Get("Date"))
		if err != nil {
			now = time.Now()
		}
		content, err := io.ReadAll(io.LimitReader(attempt.Count(body), maxBytes+1))
		if int64(len(content)) > maxBytes {
			return final{fmt.Errorf("%s is %w: over %d bytes", c.URL(key), ErrTooLarge, maxBytes)}
		}
		object = smallObject{content: content, etag: info.ETag, age: now.Sub(info.LastModified)}
		return err
	}})
	return object, err
}
