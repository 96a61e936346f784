package hub

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

const (
	preuploadBatch = 256
	sampleBytes    = 512
	maxInlineBytes = 48 << 20 // of the files that travel inside the commit, which is held in memory
)

// ErrMoved says that a repo gained a commit after it was inspected.
var ErrMoved = errors.New("changed during the upload")

// Upload adds files in one commit, so that either all of them appear or none. Large files that the Hub has from an
// earlier try are not sent again.
func (r *Repo) Upload(ctx context.Context, files []transfer.File, summary string, meter *transfer.Meter) error {
	var large, inline []transfer.File
	for batch := range slices.Chunk(files, preuploadBatch) {
		isLarge, err := r.preupload(ctx, batch)
		if err != nil {
			return err
		}
		for _, file := range batch {
			if isLarge[file.Path] && file.Size > 0 { // storage takes no empty file
				large = append(large, file)
			} else {
				inline = append(inline, file)
			}
		}
	}
	if transfer.Size(inline) > maxInlineBytes {
		return failure.Input("the small files of %s come to over %d MiB, too much for one commit; publish to S3", r.Name, maxInlineBytes>>20)
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFiles)
	for _, file := range large {
		group.Go(func() error { return r.store(groupCtx, file, meter) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	err := r.commitFiles(ctx, summary, large, inline)
	if err == nil || errors.Is(err, ErrMoved) {
		meter.Add(transfer.Size(inline))
	}
	return err
}

// preupload asks which files go to large file storage.
func (r *Repo) preupload(ctx context.Context, files []transfer.File) (isLarge map[string]bool, err error) {
	var described []map[string]any
	for _, file := range files {
		sample, err := readStart(file, sampleBytes)
		if err != nil {
			return nil, err
		}
		described = append(described, map[string]any{"path": file.Path, "size": file.Size, "sample": sample})
	}
	var reply struct {
		Files []struct {
			Path         string `json:"path"`
			UploadMode   string `json:"uploadMode"`
			ShouldIgnore bool   `json:"shouldIgnore"`
		} `json:"files"`
	}
	err = r.client.post(ctx, "upload to "+r.Name, r.client.repoAPI(r.Name, "preupload", mainBranch), "application/json",
		map[string]any{"files": described}, &reply)
	if err != nil {
		return nil, err
	}
	isLarge = map[string]bool{}
	for _, file := range reply.Files {
		if file.ShouldIgnore {
			return nil, failure.Input("the .gitignore of %s leaves out %.100q; remove that rule", r.Name, file.Path)
		}
		isLarge[file.Path] = file.UploadMode == "lfs"
	}
	return isLarge, nil
}

func readStart(file transfer.File, maxBytes int64) ([]byte, error) {
	in, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer in.Close()
	content := make([]byte, min(file.Size, maxBytes))
	_, err = io.ReadFull(in, content)
	if changed := file.Unchanged(); changed != nil {
		return nil, changed
	}
	return content, err
}

func (r *Repo) commitFiles(ctx context.Context, summary string, large, inline []transfer.File) error {
	type fields = map[string]any
	// With a parent, the Hub refuses the commit if anyone has written to the repo since it was inspected.
	lines := []fields{{"key": "header", "value": fields{"summary": summary, "description": "", "parentCommit": r.commit}}}
	for _, file := range large {
		lines = append(lines, fields{"key": "lfsFile", "value": fields{"path": file.Path, "algo": "sha256", "oid": file.SHA256, "size": file.Size}})
	}
	for _, file := range inline {
		content, err := readStart(file, file.Size)
		if err != nil {
			return err
		}
		lines = append(lines, fields{"key": "file", "value": fields{"path": file.Path, "encoding": "base64", "content": content}})
	}
	var body bytes.Buffer
	for _, line := range lines {
		if err := json.NewEncoder(&body).Encode(line); err != nil {
			return err
		}
	}
	var reply struct {
		Commit string `json:"commitOid"`
	}
	_, err := r.client.send(ctx, call{
		purpose: "commit to " + r.Name, method: http.MethodPost, address: r.client.repoAPI(r.Name, "commit", mainBranch),
		contentType: "application/x-ndjson", body: bodyOf(body.Bytes()), reply: &reply,
	})
	if deniedWith(err, http.StatusPreconditionFailed) || deniedWith(err, http.StatusConflict) {
		return failure.Transient("%s %w; run again", r.Name, ErrMoved)
	}
	if err == nil && !sha1Pattern.MatchString(reply.Commit) {
		return fmt.Errorf("%s did not confirm the commit to %s; check HF_ENDPOINT", r.client.origin(), r.Name)
	}
	return err
}
