package remote

// This machine's list of the runs that may have left something on a host. It is kept apart from their folders,
// which may be gone or somebody else's, because ssh's options can run programs.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/host/machine"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

var validUID = regexp.MustCompile(`^[0-9a-f-]{36}$`)

// Stay is a run that has a place on a host.
type Stay struct {
	UID, SubmissionID, Target string
	// Dir is the run's folder here.
	Dir   string
	Began time.Time
	SSH   scenarios.SSH
}

func ledgerFile(uid string) (string, error) {
	dir, err := machine.CacheDir()
	return filepath.Join(dir, "stays", uid+".json"), err
}

func (t *Target) remember() error {
	record := &t.mirror.run.Record
	dir, _ := filepath.Abs(t.mirror.run.Dir)
	settings := t.link.settings
	var hidden secret.Finder
	if public := hidden.SSHOptions(settings.Options); slices.ContainsFunc(hidden.Found, func(v secret.Value) bool { return secret.IsCredential(v.Name) }) {
		settings.Options = public
	}
	encoded, err := json.Marshal(Stay{t.uid, record.SubmissionID, t.Plan.Target.Name, dir, record.Timestamp, settings})
	file, dirErr := ledgerFile(t.uid)
	if err = cmp.Or(err, dirErr); err != nil {
		return err
	}
	return Service{}.Post(Piece{Path: file, Data: encoded}, nil)
}

func forget(uid string) error {
	file, err := ledgerFile(uid)
	if err == nil {
		err = os.Remove(file)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Stays lists them.
func Stays() (stays []Stay) {
	pattern, _ := ledgerFile("")
	entries, _ := os.ReadDir(filepath.Dir(pattern)) // without the folder there are none
	for _, entry := range entries {
		var stay Stay
		if encoded, err := os.ReadFile(filepath.Join(filepath.Dir(pattern), entry.Name())); err == nil && json.Unmarshal(encoded, &stay) == nil && validUID.MatchString(stay.UID) {
			stays = append(stays, stay)
		}
	}
	return stays
}

// Host names the place, for messages.
func (s Stay) Host() string { return cmp.Or(s.SSH.Host, s.Target) }

func (s Stay) visit(launcher Launcher, reporter *progress.Reporter) visit {
	return visit{newLink(s.SSH, false, reporter), launcher, s.UID}
}

// State asks the host.
func (s Stay) State(ctx context.Context, launcher Launcher, reporter *progress.Reporter) (State, error) {
	v := s.visit(launcher, reporter)
	defer v.link.close()
	state, err := v.state(ctx)
	return state, s.orForget(err)
}

func (s Stay) orForget(err error) error {
	if err == nil {
		return nil
	}
	file, _ := ledgerFile(s.UID)
	return fmt.Errorf("%s: %w; if the host is gone for good, delete %s", s.SubmissionID, err, file)
}

// End stops the agent, brings home what it measured, and removes its place. Where the run's folder is gone, that place
// holds the only copy, and stays unless the user has named the run. It refuses a run that is still going.
func (s Stay) End(ctx context.Context, launcher Launcher, reporter *progress.Reporter, named bool) (removed []string, err error) {
	v := s.visit(launcher, reporter)
	defer v.link.close()
	var run *runstore.Run
	if stored, err := results.Open(s.Dir); err == nil && stored.Record.UID == s.UID {
		if run, err = runstore.Lock(stored, reporter); err != nil {
			return nil, err
		}
		defer run.Unlock()
		run.KeepNotes()
	}
	_, stopped, err := v.stop(ctx)
	if stopped && err == nil {
		removed = append(removed, "its job on "+s.Host())
	}
	if err == nil && run == nil && !named {
		reporter.Log.Warn(fmt.Sprintf("%s is gone, so its figures stay on %s; give --out if it has moved, or drop them with: bench teardown %s", s.Dir, s.Host(), s.SubmissionID))
		return removed, nil
	}
	// A run that got through its stages has it all, and may since have been scored or rated.
	if err == nil && run != nil && (run.Record.Outcome == "" || require.Unfinished(&run.Record) != "") {
		err = (&mirror{link: v.link, folder: v.path(copyFolder), run: run}).pull(ctx)
	}
	if err == nil {
		err = v.link.remove(ctx, v.path(""))
	}
	if err != nil {
		return removed, s.orForget(err)
	}
	return append(removed, "its folder on "+s.Host()), forget(s.UID)
}
