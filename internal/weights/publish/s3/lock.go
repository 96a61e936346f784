package s3

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/encrypt"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/retry"
)

const (
	renewalsPerLease = 6
	looksPerLease    = 30
	// leasesToWait bounds the wait for a holder that is alive: two hours by default.
	leasesToWait = 240
	maxLockBytes = 1 << 10
)

// WithLock runs work while no other process holds the lock of that key. The lock is an object that its holder keeps
// rewriting, so one whose holder was killed lapses. If another takes it over, work is cancelled.
func (c *Client) WithLock(ctx context.Context, key string, work func(context.Context) error) error {
	holder := rand.Text()
	defer c.unlock(ctx, key, holder)
	if err := c.lock(ctx, key, holder); err != nil {
		return err
	}
	lost := failure.Transient("another run took over %s after this one fell silent; run again", c.URL(key))
	held, cancel := context.WithCancelCause(ctx)
	renewed := make(chan struct{})
	go func() {
		defer close(renewed)
		for retry.Sleep(held, c.Tuning.Lease/renewalsPerLease) == nil {
			// An outage is for work to report.
			if lock, err := c.get(held, key, maxLockBytes); err == nil && !lock.heldBy(holder) {
				cancel(lost)
			} else if err == nil || errors.Is(err, ErrNotFound) {
				_ = c.replace(held, key, lock.etag, holder)
			}
		}
	}()
	err := work(held)
	cancel(nil)
	<-renewed
	if err != nil && errors.Is(context.Cause(held), lost) {
		return lost
	}
	return err
}

func (o smallObject) heldBy(holder string) bool { return strings.HasPrefix(string(o.content), holder) }

func (c *Client) lock(ctx context.Context, key, holder string) error {
	began, told, fruitless := time.Now(), false, 0
	for {
		lock, err := c.get(ctx, key, maxLockBytes)
		free := errors.Is(err, ErrNotFound)
		switch {
		case err != nil && !free:
			return err
		case lock.heldBy(holder):
			return nil
		case fruitless == looksPerLease:
			return fmt.Errorf("the lock %s is free or has lapsed, but the store does not let it be taken; delete that object and run again", c.URL(key))
		case free || lock.age > c.Tuning.Lease:
			fruitless++
			err := c.replace(ctx, key, lock.etag, holder)
			if err == nil && fruitless == 1 {
				continue // to read it back, since some stores ignore conditions
			}
			if err != nil && !hasCode(err, "PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey") {
				return err
			}
		case time.Since(began) > leasesToWait*c.Tuning.Lease:
			return fmt.Errorf("another upload has held the lock %s for over %v; let it end or stop it, and run again", c.URL(key), leasesToWait*c.Tuning.Lease)
		default:
			if !told {
				c.log.InfoContext(ctx, "waiting for another upload to end", "lock", c.URL(key))
			}
			told, fruitless = true, 0
		}
		if err := retry.Sleep(ctx, c.Tuning.Lease/looksPerLease); err != nil {
			return err
		}
	}
}

// replace writes the lock if it still has that ETag, or, given none, if there is no lock.
func (c *Client) replace(ctx context.Context, key, etag, holder string) error {
	content := []byte(holder + " " + rand.Text()) // so that a renewal changes the ETag
	var options minio.PutObjectOptions
	if etag == "" {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(etag)
	}
	err := c.put(ctx, key, content, options)
	if etag != "" && hasCode(err, "PreconditionFailed") {
		err = c.put(ctx, key, content, minio.PutObjectOptions{ServerSideEncryption: bareIfMatch(etag)})
	}
	unsupported := hasCode(err, "NotImplemented")
	if etag != "" && hasCode(err, "PreconditionFailed") {
		now, readErr := c.get(ctx, key, maxLockBytes)
		unsupported = readErr == nil && now.etag == etag // it refuses a condition that holds
	}
	if unsupported {
		return c.Put(ctx, key, content)
	}
	return err
}

// bareIfMatch sends an ETag without its quotes, the only form that Ceph RGW and DigitalOcean Spaces take.
// minio-go always adds them, and its encryption option is its one way to set a signed header freely.
type bareIfMatch string

func (bareIfMatch) Type() encrypt.Type { return "" }

func (etag bareIfMatch) Marshal(header http.Header) { header.Set("If-Match", string(etag)) }

// unlock tries once, also after an interrupt. A lock that stays lapses.
func (c *Client) unlock(ctx context.Context, key, holder string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	failFast := *c
	failFast.Tuning.Tries = 1
	if lock, err := failFast.get(ctx, key, maxLockBytes); err == nil && lock.heldBy(holder) {
		_ = failFast.Remove(ctx, key)
	}
}
