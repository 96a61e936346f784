package s3

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/minio/minio-go/v7"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/publish/transfer"
)

const (
	renewalsPerLease = 6
	looksPerLease    = 30
	maxLockBytes     = 1 << 10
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
		for transfer.Sleep(held, c.Tuning.Lease/renewalsPerLease) == nil {
			// An outage is for work to report.
			if lock, err := c.get(held, key, maxLockBytes); err == nil && string(lock.content) != holder {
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

func (c *Client) lock(ctx context.Context, key, holder string) error {
	for told := false; ; {
		lock, err := c.get(ctx, key, maxLockBytes)
		free := errors.Is(err, ErrNotFound)
		switch {
		case err != nil && !free:
			return err
		case string(lock.content) == holder:
			return nil
		case free || lock.age > c.Tuning.Lease:
			err := c.replace(ctx, key, lock.etag, holder)
			if err == nil {
				continue // to read it back, since some stores ignore conditions
			}
			if !hasCode(err, "PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey") {
				return err
			}
		case !told:
			c.log.InfoContext(ctx, "waiting for another upload to end", "lock", c.URL(key))
			told = true
		}
		if err := transfer.Sleep(ctx, c.Tuning.Lease/looksPerLease); err != nil {
			return err
		}
	}
}

// replace writes the lock if it still has that ETag, or, given none, if there is no lock.
func (c *Client) replace(ctx context.Context, key, etag, holder string) error {
	var options minio.PutObjectOptions
	if etag == "" {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(etag)
	}
	err := c.put(ctx, key, []byte(holder), options)
	if hasCode(err, "NotImplemented") {
		return c.Put(ctx, key, []byte(holder))
	}
	return err
}

// unlock tries once, also after an interrupt. A lock that stays lapses.
func (c *Client) unlock(ctx context.Context, key, holder string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	hasty := *c
	hasty.Tuning.Tries = 1
	if lock, err := hasty.get(ctx, key, maxLockBytes); err == nil && string(lock.content) == holder {
		_ = hasty.Remove(ctx, key)
	}
}
