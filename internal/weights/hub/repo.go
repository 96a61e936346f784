package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

const mainBranch = "main"

// Repo is the main branch of a repo, as it was when inspected. Its files never pass through the cache.
type Repo struct {
	Name    string
	Private bool
	Files   []File

	client *Client
	commit string
}

// Inspect returns a repo, or nil if the token sees none of that name.
func (c *Client) Inspect(ctx context.Context, name string) (*Repo, error) {
	var info struct {
		ID      string `json:"id"`
		SHA     string `json:"sha"`
		Private bool   `json:"private"`
	}
	_, err := c.send(ctx, call{purpose: "look up " + name, method: http.MethodGet, address: c.repoAPI(name, "revision", mainBranch), reply: &info})
	denied, isDenial := errors.AsType[*denial](err)
	switch {
	case isDenial && denied.code == "RevisionNotFound":
		return nil, failure.Input("%s on the Hub has no branch %s; rename or delete that repo", name, mainBranch)
	case isDenial && (denied.status == http.StatusNotFound || (denied.status == http.StatusUnauthorized && c.token == "")):
		return nil, nil
	case err != nil:
		return nil, err
	case info.ID != "" && !strings.EqualFold(info.ID, name): // the Hub redirects a renamed repo's old name, which is free
		return nil, nil
	case !sha1Pattern.MatchString(info.SHA):
		return nil, c.untrusted(name, errors.New("a malformed commit id"))
	}
	files, err := c.list(ctx, name, info.SHA)
	if isOutage(err) {
		return nil, failure.Transient("cannot list %s at %s (%w); check the network and run again", name, c.origin(), err)
	}
	if err != nil {
		return nil, err
	}
	return &Repo{Name: name, Private: info.Private, Files: files, client: c, commit: info.SHA}, nil
}

// Create makes the repo org/name, unless it exists.
func (c *Client) Create(ctx context.Context, name string, public bool) error {
	owner, last, _ := strings.Cut(name, "/")
	request := map[string]string{"organization": owner, "name": last, "visibility": "private"}
	if public {
		request["visibility"] = "public"
	}
	err := c.post(ctx, "create "+name, c.address("api", "repos", "create"), "application/json", request, nil)
	if deniedWith(err, http.StatusConflict) {
		return nil
	}
	return err
}

// Read returns the verified content of a small file.
func (r *Repo) Read(ctx context.Context, file File) ([]byte, error) {
	dir, err := os.MkdirTemp("", "servebench-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := r.Download(ctx, []File{file}, dir, nil); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, filepath.FromSlash(file.Path)))
}

// Download puts files of the repo in a folder, verified, as regular files. progress may be nil.
func (r *Repo) Download(ctx context.Context, files []File, dir string, progress func(done, total int64)) error {
	scratch, err := os.MkdirTemp(dir, ".incomplete-")
	if err != nil {
		return fmt.Errorf("cannot download %s: %w", r.Name, err)
	}
	defer os.RemoveAll(scratch)
	meter := transfer.NewMeter((&Snapshot{Files: files}).Size(), progress)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFiles)
	for i, file := range files {
		group.Go(func() error {
			// Each file has a cache of its own, since two may have the same hash.
			s := &Snapshot{Repo: r.Name, Commit: r.commit, Dir: dir, client: r.client, cache: repoCache{dir: filepath.Join(scratch, strconv.Itoa(i))}}
			var counted int64
			if err := s.download(ctx, file, func(bytes int64) { meter.Add(bytes - counted); counted = bytes }); err != nil {
				return err
			}
			if err := os.MkdirAll(filepath.Dir(s.path(file)), dirMode); err != nil {
				return err
			}
			return os.Rename(s.cache.blob(file), s.path(file))
		})
	}
	return group.Wait()
}
