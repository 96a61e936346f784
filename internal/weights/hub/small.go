package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

// maxSmallBytes is the limit of a config.json.
const maxSmallBytes = 16 << 20

// FetchOnly downloads the named small files of a repo, where it has them, and nothing else. Without the Hub it takes a cached
// commit that has the first.
func (c *Client) FetchOnly(ctx context.Context, repo, revision string, names ...string) (*Snapshot, error) {
	revision = cmp.Or(revision, mainBranch)
	if _, choice := SplitRepo(repo); !ValidRepo(repo) || choice != "" || !transfer.SafePath(revision) {
		return nil, failure.Input("%.200q at %.200q is not a Hub repo; write org/name, and a branch, tag or commit as the revision", repo, revision)
	}
	err := errors.New("HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE is set")
	if !c.offline {
		var s *Snapshot
		s, err = c.fetchOnly(ctx, repo, revision, names)
		if _, unreachable := errors.AsType[*outage](err); !unreachable {
			return s, err
		}
	}
	if commit, found := c.repoCache(repo).commit(revision); found {
		s := c.newSnapshot(repo, revision, commit)
		if _, err := os.Stat(filepath.Join(s.Dir, names[0])); err == nil {
			return s, nil
		}
	}
	return nil, fmt.Errorf("cannot reach the Hub at %s (%w), and the cache has no %s of %s; give a folder that holds it", c.origin(), err, names[0], repo)
}

func (c *Client) fetchOnly(ctx context.Context, repo, revision string, names []string) (*Snapshot, error) {
	commit, err := c.pin(ctx, repo, revision)
	if err != nil {
		return nil, err
	}
	s := c.newSnapshot(repo, revision, commit)
	if s.listing, err = c.list(ctx, repo, commit); err != nil {
		return nil, err
	}
	s.Files = matching(s.listing, names...)
	if i := slices.IndexFunc(s.Files, func(file File) bool { return file.Size > maxSmallBytes }); i >= 0 {
		return nil, failure.Input("%s has a %s of over %d MiB", repo, s.Files[i].Path, maxSmallBytes>>20)
	}
	return s, s.FetchMetadata(ctx)
}
