package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

// Snapshot is the part of one commit that serving needs. Its files are in Dir once Fetch has succeeded.
type Snapshot struct {
	Repo   string // without the choice of GGUF file
	Commit string
	Dir    string // the cache's snapshots/<commit> folder, absolute
	Files  []File // sorted by path
	GGUF   string // absolute path of the GGUF file to serve, or of its first part; empty for safetensors
	Stale  bool   // the Hub could not be reached, so Commit is what the revision was when last fetched

	client   *Client
	cache    repoCache
	revision string
	listing  []File // the whole commit; nil if the snapshot came from the cache
}

// File is one file of a repo.
type File struct {
	Path string `json:"path"` // slash-separated, relative to the snapshot's folder
	Size int64  `json:"size"`
	// Hash is a large file's SHA-256 or a small one's git blob SHA-1. It is empty for a file that another program
	// cached, when the Hub was not asked.
	Hash string `json:"hash"`
}

// IsWeights tells weights from the small files that FetchMetadata takes.
func (f File) IsWeights() bool { return strings.HasSuffix(f.Path, ".safetensors") || isGGUF(f.Path) }

// ID tells the model from every other: repo@commit, and the path of a GGUF file, since one commit may hold several.
func (s *Snapshot) ID() string {
	id := s.Repo + "@" + s.Commit
	if s.GGUF != "" {
		id += "/" + s.Files[0].Path
	}
	return id
}

// Size returns the bytes in all of the snapshot's files.
func (s *Snapshot) Size() (total int64) {
	for _, file := range s.Files {
		total += file.Size
	}
	return total
}

// Resolve pins a revision (main, if empty) to a commit and chooses its files. It downloads only the small files that decide the choice.
// A repo written "org/name:FILE_OR_QUANT" chooses a GGUF file.
func (c *Client) Resolve(ctx context.Context, repo, revision string) (*Snapshot, error) {
	if !ValidRepo(repo) {
		return nil, failure.Input("%.200q is not a Hub repo; write org/name, or org/name:FILE_OR_QUANT for a GGUF file", repo)
	}
	revision = cmp.Or(revision, mainBranch)
	if !transfer.SafePath(revision) {
		return nil, failure.Input("%.200q is not a revision; name a branch, a tag or a commit", revision)
	}
	repo, choice := SplitRepo(repo)
	if c.offline {
		snapshot, err := c.resolveCached(repo, revision, choice)
		if _, ok := errors.AsType[notCached](err); ok {
			return nil, fmt.Errorf("offline, and %w; unset HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE to download it", err)
		}
		return snapshot, err
	}

	snapshot, err := c.resolveOnline(ctx, repo, revision, choice)
	down, unreachable := errors.AsType[*outage](err)
	if !unreachable {
		return snapshot, err
	}
	if snapshot, err := c.resolveCached(repo, revision, choice); err == nil {
		snapshot.Stale = snapshot.Commit != revision
		return snapshot, nil
	}
	switch {
	case errors.Is(err, failure.ErrTransient):
		return nil, err
	case down.wait > 0:
		return nil, fmt.Errorf("the Hub's rate limit holds back %s (%w); try again in %s, or set HF_TOKEN for a higher limit",
			repo, down.cause, down.wait.Round(time.Second))
	}
	return nil, fmt.Errorf("cannot reach the Hub at %s (%w) and %s is not whole in the cache; "+
		"check the network and HF_ENDPOINT, or give a model folder", c.origin(), err, repo)
}

func (c *Client) resolveOnline(ctx context.Context, repo, revision, choice string) (*Snapshot, error) {
	commit, err := c.pin(ctx, repo, revision)
	if err != nil {
		return nil, err
	}
	s := c.newSnapshot(repo, revision, commit)
	if s.listing, err = c.list(ctx, repo, commit); err != nil {
		return nil, err
	}
	fetchIndex := func(index File) error { return s.fetchFile(ctx, index, func(int64) {}) }
	if err := s.choose(s.listing, choice, fetchIndex); err != nil {
		return nil, err
	}
	return s, nil
}

// notCached says what the cache lacks.
type notCached struct{ error }

func (c *Client) resolveCached(repo, revision, choice string) (*Snapshot, error) {
	cache := c.repoCache(repo)
	commit, found := cache.commit(revision)
	if !found {
		return nil, notCached{fmt.Errorf("revision %s of %s is not in the cache at %s", revision, repo, c.cacheDir)}
	}
	s := c.newSnapshot(repo, revision, commit)
	listing, exact := cache.savedListing(commit)
	if !exact {
		var err error
		if listing, err = cache.presentFiles(commit); err != nil {
			return nil, notCached{fmt.Errorf("the cached %s cannot be read (%w)", repo, err)}
		}
	}
	err := s.choose(listing, choice, func(index File) error { return s.requireCached([]File{index}) })
	if !exact {
		// What looks like a fault of the repo may be a file that was never downloaded.
		if err == nil && s.GGUF == "" && !hasTokenizer(s.Files) {
			err = fmt.Errorf("%s has no tokenizer", repo)
		}
		if err != nil {
			cause, _, _ := strings.Cut(err.Error(), "; ")
			err = notCached{fmt.Errorf("the cached copy of %s", cause)}
		}
	}
	if err == nil {
		err = s.requireCached(s.Files)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Snapshot) requireCached(files []File) error {
	var missing []string
	for _, file := range files {
		if !hasSize(s.path(file), file.Size) {
			missing = append(missing, file.Path)
		}
	}
	if len(missing) > 0 {
		return notCached{fmt.Errorf("the cached copy of %s lacks %s", s.Repo, listNames(missing))}
	}
	return nil
}

func (c *Client) newSnapshot(repo, revision, commit string) *Snapshot {
	cache := c.repoCache(repo)
	return &Snapshot{Repo: repo, Commit: commit, Dir: cache.snapshot(commit), client: c, cache: cache, revision: revision}
}
