// Package store owns the place where jobs on many machines keep their finished runs: a folder or an S3 prefix, with no server.
// Each run is a copy of its folder under runs/, and counts only once the index names it.
package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/machine"
	"github.com/servebench/servebench/internal/io/outfile"
	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/weights/publish"
	"github.com/servebench/servebench/internal/weights/publish/s3"
	"github.com/servebench/servebench/internal/weights/publish/transfer"
	"github.com/servebench/servebench/results"
)

const (
	// contentsFile lists a run's files with their digests.
	contentsFile   = "contents.json"
	maxObjectBytes = 64 << 20
	// A store that is down must not hold a finished job for minutes.
	tries, patience = 5, 20 * time.Second
)

// Store is safe for concurrent use, and beside other processes.
type Store struct {
	// Location is as the user gave it.
	Location string
	objects  objects
	// local is the folder that holds the runs' files on this machine: the store's own, or a cache.
	local string
	log   *slog.Logger
}

// Open sends no request. log hears of runs that are left out.
func Open(location string, log *slog.Logger) (*Store, error) {
	s := &Store{Location: location, log: log}
	// s3:/bucket is a slip, and as a folder would be empty in each fresh job.
	if !strings.Contains(location, "://") && !strings.HasPrefix(strings.ToLower(location), "s3:") {
		s.objects, s.local = folder(location), filepath.Join(location, runsFolder)
		return s, nil
	}
	if !strings.HasPrefix(location, "s3://") {
		return nil, failure.Input("the store must be a folder, or s3://bucket/prefix")
	}
	place, err := publish.S3(location, nil)
	if err != nil {
		return nil, err
	}
	place.Client.Tuning.Tries, place.Client.Tuning.Patience = tries, patience
	cache, err := machine.CacheDir()
	if err != nil {
		return nil, err
	}
	name := sha256.Sum256([]byte(place.Client.Endpoint + place.Client.URL(place.Prefix)))
	s.objects, s.local = bucket{place}, filepath.Join(cache, "store", fmt.Sprintf("%x", name[:8]))
	return s, nil
}

// unreadable drops the cause's marks: whatever is wrong with a store, nothing was measured wrongly or decided.
func (s *Store) unreadable(cause error) error {
	if cause == nil || errors.Is(cause, context.Canceled) {
		return cause
	}
	return fmt.Errorf("cannot read the store %s: %s", s.Location, cause.Error())
}

// Finished reports a run that a store takes. Any other may yet be resumed, or is a prediction.
func Finished(record *results.Record) bool {
	return record.Outcome != "" && record.Outcome != results.OutcomeInterrupted && !record.Predicted
}

// Add sends a run's folder as it is on disk, unless the store has it so. A kill leaves nothing that shows, and Add may be called again.
func (s *Store) Add(ctx context.Context, dir string) (id string, sent bool, err error) {
	run, err := results.Open(dir)
	if err != nil {
		return "", false, failure.Input("%w", err)
	}
	if err := run.Record.CheckMeasured("go into a store"); err != nil {
		return "", false, failure.Input("%w", err)
	}
	if id = run.Record.ID(); !Finished(&run.Record) {
		return id, false, failure.Input("%s has not finished, so it is not stored; resume it first", run.Dir)
	}
	files, err := filesOf(ctx, run)
	if err != nil {
		return id, false, err
	}
	record := files[len(files)-1]
	marker := fmt.Sprintf("%s.run.%.8s.%s", stemOf(&run.Record), record.SHA256, labelDigests(labelsOf(&run.Record)))
	earlier, err := s.entry(ctx, id)
	if err != nil {
		return id, false, err
	}
	if earlier != nil && slices.Equal(earlier.markers, []string{marker}) {
		if stored, _ := s.objects.get(ctx, path.Join(runsFolder, id, record.Path)); fmt.Sprintf("%x", sha256.Sum256(stored)) == record.SHA256 {
			return id, false, nil
		}
	}
	if err = s.send(ctx, id, files); err == nil {
		err = s.objects.put(ctx, path.Join(indexFolder, marker), nil)
	}
	if err != nil {
		return id, false, fmt.Errorf("cannot write to the store %s: %w", s.Location, err)
	}
	for _, outdated := range cmp.Or(earlier, new(entry)).markers {
		if outdated != marker {
			_ = s.objects.remove(ctx, path.Join(indexFolder, outdated)) // one that stays only makes a query read the record
		}
	}
	return id, true, nil
}

// isResult leaves out whatever else a user keeps in a run's folder, and the text of saved replies, which may be private.
func isResult(name string) bool {
	base := path.Base(name)
	return !strings.HasPrefix(base, ".") && !strings.HasSuffix(base, ".replies.jsonl") &&
		(slices.Contains([]string{".jsonl", ".log", ".html", ".png", ".svg"}, path.Ext(base)) || base == runpath.Record || base == runpath.Scenario)
}

// Holds reports a folder that this store gave for a run.
func (s *Store) Holds(dir string) bool { return outfile.Same(filepath.Dir(dir), s.local) }

// filesOf puts the record last, so that a copy that has it is whole.
func filesOf(ctx context.Context, run *results.Run) ([]transfer.File, error) {
	var names []string
	err := fs.WalkDir(os.DirFS(run.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && name != runpath.SamplesFolder:
			return fs.SkipDir
		case entry.Type().IsRegular() && isResult(name):
			names = append(names, name)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	files, err := transfer.Hash(ctx, run.Dir, names)
	at := slices.IndexFunc(files, func(file transfer.File) bool { return file.Path == runpath.Record })
	if err != nil || at < 0 {
		return nil, cmp.Or(err, failure.Input("%s has no %s; name a run's folder", run.Dir, runpath.Record))
	}
	record := files[at]
	return append(slices.Delete(files, at, at+1), record), nil
}

func (s *Store) send(ctx context.Context, id string, files []transfer.File) error {
	if err := s.objects.prepare(ctx); err != nil {
		return err
	}
	others, record := files[:len(files)-1], files[len(files)-1]
	group, sending := errgroup.WithContext(ctx)
	group.SetLimit(s3.Parallel)
	for _, file := range others {
		group.Go(func() error { return s.objects.putFile(sending, path.Join(runsFolder, id, file.Path), file) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	contents, _ := json.Marshal(others) // names and numbers
	if err := s.objects.put(ctx, path.Join(runsFolder, id, contentsFile), contents); err != nil {
		return err
	}
	return s.objects.putFile(ctx, path.Join(runsFolder, id, record.Path), record)
}
