package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

// datasetPrefix begins a dataset's name in the Hub's addresses.
const datasetPrefix = "datasets/"

// ErrNoRevision marks a revision that the Hub, or offline the cache, does not have.
var ErrNoRevision = errors.New("no revision")

// Dataset is one commit of a dataset repo, whose files can be read in part.
type Dataset struct {
	Commit string
	Files  []File
	// Stale says that the Hub could not be reached, so Commit is what the revision was when last asked.
	Stale bool

	snapshot *Snapshot
}

// GoOffline makes the client use only the cache.
func (c *Client) GoOffline() { c.offline = true }

// Dataset pins a revision (main, if empty) and lists its files. A commit that was listed before needs no network.
func (c *Client) Dataset(ctx context.Context, name, revision string) (*Dataset, error) {
	if revision = cmp.Or(revision, mainBranch); !ValidRepo(name) || !transfer.SafePath(revision) {
		return nil, failure.Input("%.200q at %.200q is not a Hub dataset; write org/name, and a branch, a tag or a commit", name, revision)
	}
	repo := datasetPrefix + name
	cache := c.repoCache(repo)
	commit, _ := cache.commit(revision)
	files, cached := cache.savedListing(commit)
	var err error
	switch {
	case cached && (c.offline || commit == revision):
	case c.offline:
		return nil, failure.Input("offline, and the cache at %s has %w %s of %s; unset HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE to download it",
			c.cacheDir, ErrNoRevision, revision, repo)
	default:
		var latest *Dataset
		if latest, err = c.listDataset(ctx, repo, revision); err == nil || !cached || !isOutage(err) {
			return latest, c.datasetError(ctx, repo, err)
		}
	}
	return &Dataset{Commit: commit, Files: files, Stale: err != nil, snapshot: c.newSnapshot(repo, revision, commit)}, nil
}

func (c *Client) listDataset(ctx context.Context, repo, revision string) (*Dataset, error) {
	commit, err := c.pin(ctx, repo, revision)
	if err != nil {
		return nil, err
	}
	s := c.newSnapshot(repo, revision, commit)
	var listed bool
	if s.listing, listed = s.cache.savedListing(commit); !listed {
		if s.listing, err = c.list(ctx, repo, commit); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(s.Dir, dirMode); err != nil {
		return nil, cacheError(err)
	}
	s.remember(ctx, true)
	return &Dataset{Commit: commit, Files: s.listing, snapshot: s}, nil
}

// datasetError says whose fault an error is.
func (c *Client) datasetError(ctx context.Context, repo string, err error) error {
	switch {
	case err == nil || ctx.Err() != nil:
		return cmp.Or(ctx.Err(), err)
	case isOutage(err):
		return failure.Transient("cannot read %s at %s (%w); check the network and HF_ENDPOINT, and run again", repo, c.origin(), err)
	case errors.Is(err, failure.ErrTransient):
		return err
	}
	return failure.Input("%w", err)
}

// Derived is a folder in the cache for what is made from this commit.
func (d *Dataset) Derived() string {
	return filepath.Join(d.snapshot.cache.dir, ".servebench", d.Commit)
}

// Fetch puts a whole file in the cache, verified, and returns its path.
func (d *Dataset) Fetch(ctx context.Context, file File) (string, error) {
	s := d.snapshot
	if err := d.reachable(file); err != nil {
		return "", err
	}
	return s.path(file), s.client.datasetError(ctx, s.Repo, s.fetchFile(ctx, file, func(int64) {}))
}

func (d *Dataset) reachable(file File) error {
	if s := d.snapshot; s.client.offline && !hasSize(s.path(file), file.Size) {
		return failure.Input("offline, and the cache lacks what this sample needs of %s in %s; "+
			"unset HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE to download it", file.Path, s.Repo)
	}
	return nil
}

// Remote reads a file by range requests, or from the cache if that has all of it.
type Remote struct {
	// Err is the first failure, which a parser may have reworded.
	Err error

	ctx     context.Context
	dataset *Dataset
	file    File
}

// Open uses no network.
func (d *Dataset) Open(ctx context.Context, file File) *Remote {
	return &Remote{ctx: ctx, dataset: d, file: file}
}

// ReadAt implements io.ReaderAt, for one goroutine at a time.
func (r *Remote) ReadAt(p []byte, offset int64) (int, error) {
	n := int(max(0, min(int64(len(p)), r.file.Size-offset)))
	if r.Err == nil && n > 0 {
		r.Err = r.fill(p[:n], offset)
	}
	switch {
	case r.Err != nil:
		return 0, r.Err
	case n < len(p):
		return n, io.EOF
	}
	return n, nil
}

var errNoRanges = errors.New("the server does not serve parts of files")

// maxUnrangedBytes is the largest file that is taken whole from a mirror that ignores ranges.
const maxUnrangedBytes = 1 << 30

func (r *Remote) fill(p []byte, offset int64) error {
	s := r.dataset.snapshot
	if cached, err := os.Open(s.path(r.file)); err == nil {
		defer cached.Close()
		if _, err := cached.ReadAt(p, offset); err == nil {
			return nil
		}
	}
	if err := r.dataset.reachable(r.file); err != nil {
		return err
	}
	policy := s.client.retrying(r.ctx, "read "+r.file.Path, maxFruitlessTries, apiBackoff, maxDownloadWait)
	err := policy.Do(r.ctx, func() error { return r.request(p, offset) })
	if !errors.Is(err, errNoRanges) {
		return s.client.datasetError(r.ctx, s.Repo, err)
	}
	if r.file.Size > maxUnrangedBytes {
		return failure.Input("cannot sample %s of %s: %w; use another HF_ENDPOINT, or download the file and name it", r.file.Path, s.Repo, err)
	}
	path, err := r.dataset.Fetch(r.ctx, r.file)
	if err != nil {
		return err
	}
	whole, err := os.Open(path)
	if err == nil {
		defer whole.Close()
		_, err = whole.ReadAt(p, offset)
	}
	return cacheError(err)
}

func (r *Remote) request(p []byte, offset int64) error {
	s := r.dataset.snapshot
	c := s.client
	ctx, cancel := context.WithCancelCause(r.ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.stallTimeout, func() { cancel(fmt.Errorf("no data for %s", c.stallTimeout)) })
	defer watchdog.Stop()
	span := fmt.Sprintf("%d-%d", offset, offset+int64(len(p))-1)
	response, err := c.get(ctx, s.addressOf(r.file), http.Header{"Accept-Encoding": {"identity"}, "Range": {"bytes=" + span}})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusOK:
		return errNoRanges
	case status != http.StatusPartialContent:
		return c.refusal(response, s.Repo, s.Commit)
	case !strings.HasPrefix(response.Header.Get("Content-Range"), "bytes "+span+"/"):
		return outagef("the server sent the wrong range")
	}
	for len(p) > 0 {
		watchdog.Reset(c.stallTimeout)
		n, err := response.Body.Read(p)
		if p = p[n:]; err != nil && len(p) > 0 {
			return outagef("the reply broke off: %.100s", err.Error()) // not wrapped, or it could pass for the file's end
		}
	}
	return nil
}
