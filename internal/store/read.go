package store

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/weights/publish/s3"
	"github.com/servebench/servebench/internal/weights/publish/transfer"
	"github.com/servebench/servebench/results"
)

// Run is a stored one. Its record has the later tags too, and its folder may hold nothing else until Fetch.
type Run struct {
	*results.Run
	// LaterTags were added in the store.
	LaterTags map[string]string
}

// errDamaged marks a run that the store itself answered for, and that cannot be used.
var errDamaged = errors.New("it is damaged")

// Runs returns the newest that have the labels, oldest first. last bounds their number, unless it is zero.
func (s *Store) Runs(ctx context.Context, labels map[string]string, last int) ([]*results.Run, error) {
	var found []*results.Run
	var batch []*entry
	readBatch := func() error {
		runs := make([]*Run, len(batch))
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(s3.Parallel)
		for i, e := range batch {
			group.Go(func() (err error) {
				if runs[i], err = s.read(ctx, e); errors.Is(err, errDamaged) {
					s.log.Warn(fmt.Sprintf("the run %s is left out: %v", e.id, err))
					return nil
				}
				return err
			})
		}
		batch = nil
		err := group.Wait()
		for _, run := range runs {
			if run != nil && run.Record.HasLabels(labels) {
				found = append(found, run.Run)
			}
		}
		return err
	}
	for e, err := range s.entries(ctx, "") {
		if err != nil {
			return nil, err
		}
		if !e.mayHave(labels) {
			continue
		}
		if batch = append(batch, e); len(found)+len(batch) == last {
			if err := readBatch(); err != nil {
				return nil, err
			} else if len(found) == last {
				break
			}
		}
	}
	err := readBatch()
	slices.Reverse(found)
	return found, err
}

// namedEntry is that of an id which the user gave.
func (s *Store) namedEntry(ctx context.Context, id string) (*entry, error) {
	e, err := s.entry(ctx, id)
	if err == nil && e == nil {
		err = failure.Input("the store %s has no run %s; bench list shows those that it has", s.Location, id)
	}
	return e, err
}

// Find returns a run by its id, with all its files.
func (s *Store) Find(ctx context.Context, id string) (*Run, error) {
	e, err := s.namedEntry(ctx, id)
	if err != nil {
		return nil, err
	}
	run, err := s.read(ctx, e)
	if err != nil {
		return nil, fmt.Errorf("the run %s: %w", id, err)
	}
	return run, s.Fetch(ctx, run.Run)
}

func (s *Store) read(ctx context.Context, e *entry) (*Run, error) {
	dir := filepath.Join(s.local, e.id)
	if _, remote := s.objects.(bucket); remote {
		if err := s.cacheRecord(ctx, e, dir); err != nil {
			return nil, err
		}
	}
	stored, err := results.Open(filepath.Join(dir, runpath.Record))
	if err != nil {
		return nil, fmt.Errorf("%w: %s", errDamaged, err.Error())
	}
	run := &Run{Run: stored, LaterTags: map[string]string{}}
	for _, name := range e.tags {
		content, err := s.objects.get(ctx, path.Join(indexFolder, name))
		if err != nil {
			return nil, s.unreadable(err)
		}
		if err := json.Unmarshal(content, &run.LaterTags); err != nil {
			return nil, fmt.Errorf("%w: its tags in %s cannot be read", errDamaged, name)
		}
	}
	stored.Record.SetTags(run.LaterTags)
	return run, nil
}

// cacheRecord downloads the record, and the scenario that explains it, unless this machine has that revision.
func (s *Store) cacheRecord(ctx context.Context, e *entry, dir string) error {
	cached, err := os.ReadFile(filepath.Join(dir, runpath.Record))
	if err == nil && fmt.Sprintf("%.4x", sha256.Sum256(cached)) == e.revision {
		return nil
	}
	for _, name := range []string{runpath.Scenario, runpath.Record} {
		content, err := s.objects.get(ctx, path.Join(runsFolder, e.id, name))
		switch {
		case errors.Is(err, fs.ErrNotExist) && name == runpath.Scenario:
			continue // an imported run has none
		case errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("%w: its record is gone", errDamaged)
		case err != nil:
			return s.unreadable(err)
		}
		if err := folder(dir).put(ctx, name, content); err != nil {
			return fmt.Errorf("cannot keep a copy of the run %s: %w; set BENCH_CACHE to another folder", e.id, err)
		}
	}
	return nil
}

// Fetch brings the samples of a run that this store returned to its folder.
func (s *Store) Fetch(ctx context.Context, run *results.Run) error {
	remote, isRemote := s.objects.(bucket)
	if !isRemote {
		return nil
	}
	prefix := path.Join(runsFolder, filepath.Base(run.Dir))
	contents, err := s.objects.get(ctx, path.Join(prefix, contentsFile))
	var files []transfer.File
	if err == nil {
		err = json.Unmarshal(contents, &files)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(s3.Parallel)
	for _, file := range files {
		if !transfer.SafePath(file.Path) || !strings.HasPrefix(file.Path, runpath.SamplesFolder+"/") {
			continue
		}
		group.Go(func() error {
			if have, err := transfer.Hash(ctx, run.Dir, []string{file.Path}); err == nil && have[0].SHA256 == file.SHA256 {
				return nil
			}
			return remote.Client.GetFile(ctx, remote.Prefix+path.Join(prefix, file.Path), file, folder(run.Dir).path(file.Path), nil)
		})
	}
	return s.unreadable(errors.Join(err, group.Wait()))
}

// Tag adds tags to a stored run, and takes off those whose value is empty. It changes none of the run's files.
func (s *Store) Tag(ctx context.Context, id string, tags map[string]string) error {
	e, err := s.namedEntry(ctx, id)
	if err != nil {
		return err
	}
	// The latest tag wins, even if another machine's clock is ahead.
	when := time.Now().UnixNano()
	if len(e.tags) > 0 {
		last, _ := strconv.ParseInt(indexName.FindStringSubmatch(e.tags[len(e.tags)-1])[4], 16, 64)
		when = max(when, last+1)
	}
	content, _ := json.Marshal(tags) // text
	labels := maps.Clone(tags)
	labels[taggedLabel] = "yes"
	name := fmt.Sprintf("%s.tag.%016x.%s", e.stem, when, labelDigests(labels))
	if err := s.objects.put(ctx, path.Join(indexFolder, name), content); err != nil {
		return fmt.Errorf("cannot write to the store %s: %w", s.Location, err)
	}
	return nil
}
