package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

const (
	lfsJSON       = "application/vnd.git-lfs+json"
	parallelParts = 4 // of each file
	maxSignings   = 3
)

type lfsAction struct {
	Href   string         `json:"href"`
	Header map[string]any `json:"header"`
}

// lfsActions are what the Hub wants done with a file. It wants no upload of one that it has.
type lfsActions struct {
	Upload *lfsAction `json:"upload"`
	Verify *lfsAction `json:"verify"`
}

type lfsPart struct {
	Number int    `json:"partNumber"`
	ETag   string `json:"etag"`
}

// store sends a file to large file storage. Its signed addresses expire, so they are asked for only now, and again
// if storage refuses them.
func (r *Repo) store(ctx context.Context, file transfer.File, meter *transfer.Meter) error {
	for signing := 1; ; signing++ {
		var sent atomic.Int64
		err := r.storeOnce(ctx, file, meter, &sent)
		if err == nil {
			meter.Add(file.Size - sent.Load())
			return nil
		}
		if changed := file.Unchanged(); changed != nil {
			return changed
		}
		if denied, ok := errors.AsType[*denial](err); !ok || !denied.elsewhere || signing == maxSignings {
			return err
		}
		meter.Add(-sent.Load())
	}
}

func (r *Repo) storeOnce(ctx context.Context, file transfer.File, meter *transfer.Meter, sent *atomic.Int64) error {
	c, purpose := r.client, fmt.Sprintf("upload %s to %s", file.Path, r.Name)
	object := map[string]any{"oid": file.SHA256, "size": file.Size}
	actions, err := r.askStorage(ctx, purpose, object)
	if err != nil || actions.Upload == nil {
		return err
	}
	addresses, partBytes, inParts := actions.Upload.parts(file.Size)
	if addresses == nil {
		return c.untrusted(r.Name, errors.New("upload addresses that do not fit "+file.Path))
	}
	in, err := file.Open()
	if err != nil {
		return err
	}
	defer in.Close()

	parts := make([]lfsPart, len(addresses))
	group, partCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelParts)
	for i, address := range addresses {
		start := int64(i) * partBytes
		section := io.NewSectionReader(in, start, min(partBytes, file.Size-start))
		group.Go(func() error {
			header, err := c.send(partCtx, call{purpose: purpose, method: http.MethodPut, address: address, body: section, meter: meter})
			if err == nil {
				sent.Add(section.Size())
				parts[i] = lfsPart{Number: i + 1, ETag: header.Get("ETag")}
			}
			return err
		})
	}
	if err = group.Wait(); err == nil {
		err = file.Unchanged()
	}
	if err == nil && inParts {
		err = c.post(ctx, purpose, actions.Upload.Href, lfsJSON, map[string]any{"oid": file.SHA256, "parts": parts}, nil)
	}
	if err == nil && actions.Verify != nil {
		err = c.post(ctx, purpose, actions.Verify.Href, "application/json", object, nil)
	}
	return err
}

func (r *Repo) askStorage(ctx context.Context, purpose string, object map[string]any) (lfsActions, error) {
	var reply struct {
		Objects []struct {
			Actions lfsActions `json:"actions"`
			Error   *struct {
				Code int `json:"code"`
			} `json:"error"`
		} `json:"objects"`
	}
	address := r.client.address(strings.Split(r.Name+".git/info/lfs/objects/batch", "/")...)
	err := r.client.post(ctx, purpose, address, lfsJSON, map[string]any{
		"operation": "upload", "transfers": []string{"basic", "multipart"}, "hash_algo": "sha256",
		"ref": map[string]string{"name": mainBranch}, "objects": []any{object},
	}, &reply)
	switch {
	case err != nil:
		return lfsActions{}, err
	case len(reply.Objects) != 1:
		return lfsActions{}, r.client.untrusted(r.Name, errors.New("no upload instructions"))
	case reply.Objects[0].Error != nil:
		return lfsActions{}, fmt.Errorf("cannot %s: the Hub refused it with code %d; check the file's size and the account's storage",
			purpose, reply.Objects[0].Error.Code)
	}
	return reply.Objects[0].Actions, nil
}

// parts returns where each part of a file goes, or nil if the addresses do not fit its size.
func (a lfsAction) parts(size int64) (addresses []string, partBytes int64, inParts bool) {
	switch chunk := a.Header["chunk_size"].(type) {
	case nil:
		return []string{a.Href}, size, false
	case string:
		partBytes, _ = strconv.ParseInt(chunk, 10, 64)
	case float64:
		partBytes = int64(chunk)
	}
	numbered := map[int]string{} // the numbers may be padded with zeros
	for name, value := range a.Header {
		if number, err := strconv.Atoi(name); err == nil {
			numbered[number], _ = value.(string)
		}
	}
	if partBytes <= 0 || int64(len(numbered)) != (size-1)/partBytes+1 {
		return nil, 0, true
	}
	for number := 1; number <= len(numbered); number++ {
		if numbered[number] == "" {
			return nil, 0, true
		}
		addresses = append(addresses, numbered[number])
	}
	return addresses, partBytes, true
}
