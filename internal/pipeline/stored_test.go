package pipeline

import (
	"errors"
	"testing"

	"github.com/servebench/servebench/results"
)

func TestAmendLeavesALockedRunAlone(t *testing.T) {
	run, err := results.Create(t.TempDir(), results.Record{ModelRepo: "m", Outcome: results.OutcomePassed})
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
	unlock, err := lockRun(run.Dir)
	if err != nil {
		t.Fatal(err)
	}
	amend(ErrRunNotOver, 0)
	unlock()
	amend(nil, 1)
}
