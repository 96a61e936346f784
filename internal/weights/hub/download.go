package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/retry"
)

const (
	maxFruitlessTries = 5 // in a row that get no further than an earlier try
	maxDamagedCopies  = 2
	downloadBackoff   = time.Second
	maxDownloadWait   = 5 * time.Minute // the length of the Hub's rate-limit window
	readBufferBytes   = 256 << 10
)

var errDamaged = errors.New("its content does not match the Hub's hash")

// download makes a file's blob.
func (s *Snapshot) download(ctx context.Context, file File, report func(bytes int64)) error {
	blob, err := openPartial(ctx, s.cache.blob(file), file)
	if err != nil {
		return err
	}
	defer blob.close()

	furthest, damaged := blob.size, 0
	policy := s.client.retrying(ctx, "download "+file.Path, maxFruitlessTries, downloadBackoff, maxDownloadWait)
	policy.Progressed = func() bool {
		further := blob.size > furthest
		furthest = max(furthest, blob.size)
		return further
	}
	err = policy.Do(ctx, func() error {
		err := s.complete(ctx, blob, report)
		if errors.Is(err, errDamaged) {
			furthest = 0
			damaged++
		}
		// Another program may have cached the file meanwhile.
		if err != nil && (damaged == maxDamagedCopies || hasSize(s.cache.blob(file), file.Size)) {
			return retry.GiveUp(err)
		}
		return err
	})
	switch {
	case err == nil:
		return cacheError(blob.keep())
	case ctx.Err() != nil:
		return ctx.Err()
	case isOutage(err):
		return failure.Transient("downloading %s of %s failed (%w); check the network and run again to resume", file.Path, s.Repo, err)
	}
	return err
}

// complete makes one try at the rest of a blob, and verifies the whole.
func (s *Snapshot) complete(ctx context.Context, blob *partial, report func(bytes int64)) error {
	if blob.size < blob.want.Size {
		if err := s.transfer(ctx, blob, report); err != nil {
			return err
		}
	}
	if !blob.verified() {
		return startOver(blob, errDamaged)
	}
	return nil
}

func startOver(blob *partial, cause error) error {
	if err := blob.discard(); err != nil {
		return cacheError(err)
	}
	return &outage{cause: cause}
}

func (s *Snapshot) addressOf(file File) string {
	return s.client.address(strings.Split(s.Repo+"/resolve/"+s.Commit+"/"+file.Path, "/")...)
}

// transfer always starts at the Hub, so a signed URL is never used twice.
func (s *Snapshot) transfer(ctx context.Context, blob *partial, report func(bytes int64)) error {
	c := s.client
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.stallTimeout, func() { cancel(fmt.Errorf("no data for %s", c.stallTimeout)) })
	defer watchdog.Stop()

	header := http.Header{"Accept-Encoding": {"identity"}}
	if blob.size > 0 {
		header.Set("Range", fmt.Sprintf("bytes=%d-", blob.size))
	}
	response, err := c.get(ctx, s.addressOf(blob.want), header)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	switch response.StatusCode {
	case http.StatusOK: // the whole file, even if a range was asked for
		if err := blob.discard(); err != nil {
			return cacheError(err)
		}
	case http.StatusPartialContent:
		if !strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", blob.size)) {
			return startOver(blob, errors.New("the server sent the wrong range"))
		}
	case http.StatusRequestedRangeNotSatisfiable:
		return startOver(blob, errors.New("the server refused to resume"))
	default:
		return c.refusal(response, s.Repo, s.Commit)
	}

	buffer := make([]byte, readBufferBytes)
	for blob.size < blob.want.Size {
		watchdog.Reset(c.stallTimeout)
		n, readErr := response.Body.Read(buffer[:min(readBufferBytes, blob.want.Size-blob.size)])
		watchdog.Stop() // a slow disk is not a stalled network
		if _, err := blob.Write(buffer[:n]); err != nil {
			return cacheError(err)
		}
		report(blob.size)
		if readErr != nil && blob.size < blob.want.Size {
			if errors.Is(readErr, io.EOF) {
				readErr = io.ErrUnexpectedEOF
			}
			return &outage{cause: readErr}
		}
	}
	return nil
}
