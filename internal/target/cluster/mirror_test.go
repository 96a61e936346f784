package cluster

import (
	"context"
	"os"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/servebench/servebench/internal/runstore"
)

func TestAPushThatFailsLeavesItsFilesForTheNext(t *testing.T) {
	const name = "samples/batch-1.jsonl"
	m := &mirror{dir: t.TempDir()}
	if err := os.CopyFS(m.dir, fstest.MapFS{name: {Data: []byte("{}\n")}}); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := m.push(ctx, runstore.SamplesFolder); err == nil || len(m.files) > 0 {
		t.Fatalf("got %v, and the other side is said to have %v", err, m.files)
	}
	if got := m.changed(runstore.SamplesFolder); !slices.Equal(got, []string{name}) {
		t.Errorf("the next push would send %q", got)
	}
}
