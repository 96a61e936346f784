// Package hubdata turns a dataset on the Hugging Face Hub into a local file of JSON lines. It reads only a seeded part
// of a large one, and keeps the file in the Hub's cache.
package hubdata

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/suggest"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/scenarios"
)

// convertedBranch holds the Hub's own Parquet copy of a public dataset.
const convertedBranch = "refs/convert/parquet"

// Query decides which rows are read.
type Query struct {
	// Dataset is hf:ORG/NAME[@REVISION][:CONFIG][:SPLIT].
	Dataset string
	// Commit, if set, is the one that an earlier Sample had.
	Commit string
	// Column is the one that holds the prompt, if the user named it.
	Column string
	Seed   int64
	// Rows is the least number to read.
	Rows int
}

// Sample is what was read.
type Sample struct {
	Path, Commit string `json:"-"`
	// Name has the config and the split that were chosen.
	Name string
	// Part says which rows were read, unless all were.
	Part  string
	Notes []string
}

type reference struct {
	repo, revision string
	// names are the config and the split, or one of them.
	names []string
}

func parseReference(text string) (reference, error) {
	parts := strings.Split(strings.TrimPrefix(text, scenarios.HubPrefix), ":")
	repo, revision, _ := strings.Cut(parts[0], "@")
	if len(parts) > 3 || !hub.ValidRepo(repo) {
		return reference{}, failure.Input("%.200q is not a Hub dataset; write hf:ORG/NAME[@REVISION][:CONFIG][:SPLIT]", text)
	}
	return reference{repo, revision, parts[1:]}, nil
}

// Draw returns the query's sample, from the cache if it is there.
func Draw(ctx context.Context, client *hub.Client, q Query) (Sample, error) {
	ref, err := parseReference(q.Dataset)
	if err != nil {
		return Sample{}, err
	}
	revision := cmp.Or(q.Commit, ref.revision)
	from, err := locate(ctx, client, ref, revision)
	if _, unreadable := errors.AsType[unreadableError](err); unreadable && revision == "" {
		copied, copyErr := locate(ctx, client, ref, convertedBranch)
		if !errors.Is(copyErr, hub.ErrNoRevision) {
			from, err = copied, copyErr
		}
	}
	if err != nil {
		return Sample{}, err
	}
	sample, found := from.cached(q)
	if !found {
		client.Log.InfoContext(ctx, "reading "+from.name+" from the Hub")
		if sample, err = from.draw(ctx, q); err != nil {
			return Sample{}, err
		}
	}
	sample.Commit = from.dataset.Commit
	if from.partial {
		sample.Notes = append(sample.Notes, from.name+": the rows come from the Hub's Parquet copy, which holds only the beginning of this split.")
	}
	if from.dataset.Stale {
		sample.Notes = append(sample.Notes, from.name+": the Hub could not be reached, so the cached commit is used, which may not be the latest.")
	}
	return sample, nil
}

// folder has a sample's files. A whole split is the same for any seed and size.
func (s *split) folder(q Query, whole bool) string {
	if whole {
		q.Seed, q.Rows = 0, 0
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %d", s.name, q.Column, q.Seed, q.Rows))
	return filepath.Join(s.dataset.Derived(), fmt.Sprintf("%x", key[:8]))
}

const aboutFile = "about.json"

// rowsFile is named for the repo, since messages about a row name the file.
func (s *split) rowsFile() string { return strings.ReplaceAll(s.repo, "/", "--") + ".jsonl" }

func (s *split) cached(q Query) (sample Sample, found bool) {
	for _, whole := range []bool{true, false} {
		about, _ := os.ReadFile(filepath.Join(s.folder(q, whole), aboutFile))
		sample.Path = filepath.Join(s.folder(q, whole), s.rowsFile())
		if _, err := os.Stat(sample.Path); err == nil && json.Unmarshal(about, &sample) == nil {
			return sample, true
		}
	}
	return Sample{}, false
}

// draw streams the rows to the disk, so its memory does not depend on their number.
func (s *split) draw(ctx context.Context, q Query) (Sample, error) {
	if err := os.MkdirAll(s.dataset.Derived(), 0o777); err != nil {
		return Sample{}, unwritable(err)
	}
	// Its folder is known only once the rows are read.
	file, err := renameio.NewPendingFile(filepath.Join(s.dataset.Derived(), s.rowsFile()), renameio.WithTempDir(s.dataset.Derived()), renameio.WithPermissions(0o666))
	if err != nil {
		return Sample{}, unwritable(err)
	}
	defer func() { _ = file.Cleanup() }()
	d := &drawing{split: s, query: q, out: bufio.NewWriter(file), random: rand.New(rand.NewPCG(uint64(q.Seed), 0))}
	sample := Sample{Name: s.name}
	if sample.Part, err = d.read(ctx); err != nil {
		return Sample{}, err
	}
	if d.rows == 0 {
		return Sample{}, failure.Input("%s has no rows; name another split", s.name)
	}
	if len(d.unread) > 0 {
		sample.Notes = []string{fmt.Sprintf("%s: these columns are not used: %s; if one holds the prompt, name it with --dataset-column (workload.dataset_column).", s.name, suggest.Quoted(d.unread))}
	}
	folder := s.folder(q, sample.Part == "")
	about, _ := json.Marshal(sample) // it is only text
	sample.Path = filepath.Join(folder, s.rowsFile())
	if err := errors.Join(d.out.Flush(), file.Sync(), os.MkdirAll(folder, 0o777)); err != nil {
		return Sample{}, unwritable(err)
	}
	return sample, unwritable(errors.Join(os.Rename(file.Name(), sample.Path), renameio.WriteFile(filepath.Join(folder, aboutFile), about, 0o666)))
}

func unwritable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot keep the dataset's rows (%w); set HF_HUB_CACHE to a writable folder with room", err)
}
