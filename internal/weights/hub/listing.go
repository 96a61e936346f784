package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

const (
	apiAttempts   = 3
	apiBackoff    = 250 * time.Millisecond
	maxAPIWait    = 30 * time.Second
	maxReplyBytes = 32 << 20
	maxTreePages  = 200
	maxTreeFiles  = 100_000
	maxFileBytes  = 1 << 42
)

// treeEntry is one item of the Hub's listing of a commit.
type treeEntry struct {
	Type string `json:"type"`
	Path string `json:"path"`
	Size int64  `json:"size"`
	OID  string `json:"oid"`
	LFS  *struct {
		OID  string `json:"oid"`
		Size int64  `json:"size"`
	} `json:"lfs"`
}

func (e treeEntry) file() File {
	if e.LFS != nil {
		return File{Path: e.Path, Size: e.LFS.Size, Hash: e.LFS.OID}
	}
	return File{Path: e.Path, Size: e.Size, Hash: e.OID}
}

// check refuses what must not become a path in the cache.
func (f File) check() error {
	switch {
	case !transfer.SafePath(f.Path):
		return fmt.Errorf("the unsafe file name %.100q", f.Path)
	case !sha1Pattern.MatchString(f.Hash) && !sha256Pattern.MatchString(f.Hash):
		return fmt.Errorf("a malformed hash for %s", f.Path)
	case f.Size < 0 || f.Size > maxFileBytes:
		return fmt.Errorf("an impossible size for %s", f.Path)
	}
	return nil
}

func (c *Client) repoAPI(repo, route, revision string) string {
	return c.address(append(strings.Split("api/"+typed(repo), "/"), route, revision)...)
}

// pin returns the commit that a revision names now.
func (c *Client) pin(ctx context.Context, repo, revision string) (string, error) {
	var info struct {
		SHA string `json:"sha"`
	}
	if _, err := c.query(ctx, c.repoAPI(repo, "revision", revision), repo, revision, &info); err != nil {
		return "", err
	}
	if !sha1Pattern.MatchString(info.SHA) {
		return "", c.untrusted(repo, errors.New("a malformed commit id"))
	}
	return info.SHA, nil
}

// list returns every file of a commit.
func (c *Client) list(ctx context.Context, repo, commit string) ([]File, error) {
	var files []File
	address := c.repoAPI(repo, "tree", commit) + "?recursive=true"
	for page := 0; address != ""; page++ {
		var entries []treeEntry
		var err error
		if address, err = c.query(ctx, address, repo, commit, &entries); err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.Type != "file" {
				continue
			}
			file := entry.file()
			if strings.HasPrefix(file.Hash, "*") { // the Hub masks the hashes of a gated repo
				return nil, c.gated(repo)
			}
			if err := file.check(); err != nil {
				return nil, c.untrusted(repo, err)
			}
			files = append(files, file)
		}
		if len(files) > maxTreeFiles || (address != "" && page+1 == maxTreePages) {
			return nil, fmt.Errorf("%s lists over %d files or %d pages; download what you need of it, and give that path",
				repo, maxTreeFiles, maxTreePages)
		}
	}
	return files, nil
}

func (c *Client) untrusted(repo string, what error) error {
	return fmt.Errorf("%s sent %w in %s; check HF_ENDPOINT, or use another repo", c.origin(), what, repo)
}

// query decodes one API reply and returns the address of its next page, if it has one.
func (c *Client) query(ctx context.Context, address, repo, revision string, reply any) (next string, err error) {
	policy := c.retrying(ctx, "read "+repo, apiAttempts, apiBackoff, maxAPIWait)
	// A timeout is not tried again: the user has waited long enough to hear that the Hub is away.
	policy.Retryable = func(err error) bool { return isOutage(err) && !isTimeout(err) }
	err = policy.Do(ctx, func() (err error) {
		next, err = c.queryOnce(ctx, address, repo, revision, reply)
		return err
	})
	return next, cmp.Or(ctx.Err(), err)
}

func isTimeout(err error) bool {
	netError, ok := errors.AsType[net.Error](err)
	return ok && netError.Timeout()
}

var nextLink = regexp.MustCompile(`<([^>]*)>\s*;\s*rel="?next\b`)

func (c *Client) queryOnce(ctx context.Context, address, repo, revision string, reply any) (next string, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.apiTimeout)
	defer cancel()
	response, err := c.get(ctx, address, http.Header{})
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", c.refusal(response, repo, revision)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	if err != nil {
		return "", &outage{cause: err}
	}
	if len(body) > maxReplyBytes {
		return "", c.untrusted(repo, fmt.Errorf("a reply of over %d MiB", maxReplyBytes>>20))
	}
	if json.Unmarshal(body, reply) != nil {
		return "", outagef("the reply is not the Hub's JSON") // such as a proxy's sign-in page
	}
	link := nextLink.FindStringSubmatch(strings.Join(response.Header.Values("Link"), ","))
	if link == nil {
		return "", nil
	}
	nextURL, err := response.Request.URL.Parse(link[1])
	if err != nil {
		return "", c.untrusted(repo, errors.New("a malformed link to the next page"))
	}
	// A mirror may pass on its upstream's link, of which only the cursor matters.
	if !c.isHub(nextURL) || !strings.HasPrefix(nextURL.Path, c.endpoint.Path+"/") {
		page, _, _ := strings.Cut(address, "?")
		return page + "?" + nextURL.RawQuery, nil
	}
	return nextURL.String(), nil
}
