package runstore

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/results"
)

func TestAmendLeavesALockedRunAlone(t *testing.T) {
	run, err := runfile.Create(t.TempDir(), results.Record{ModelRepo: "m", Outcome: results.OutcomePassed})
	if err != nil {
		t.Fatal(err)
	}
	amend := func(wantErr error, wantBattles int) {
		t.Helper()
		if err := Amend(run.Dir, func(r *results.Record) { r.NumBattles++ }); !errors.Is(err, wantErr) {
			t.Fatalf("got %v, want %v", err, wantErr)
		}
		if stored, err := results.Open(run.Dir); err != nil || stored.Record.NumBattles != wantBattles {
			t.Fatalf("got %+v and %v, want %d battles", stored, err, wantBattles)
		}
	}
	held, err := Lock(run, nil)
	if err != nil {
		t.Fatal(err)
	}
	amend(ErrRunNotOver, 0)
	held.Unlock()
	amend(nil, 1)
}

func TestAFolderThatIsNoRunIsNotTidied(t *testing.T) {
	const theirs = "whole\nno line break"
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, logFile), []byte(theirs), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Lock(&results.Run{Dir: dir}, nil); err == nil {
		t.Error("a folder without a record was taken for a run")
	}
	if got, _ := os.ReadFile(filepath.Join(dir, logFile)); string(got) != theirs {
		t.Errorf("the user's file became %q", got)
	}
}
