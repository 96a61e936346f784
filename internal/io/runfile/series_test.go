package runfile

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/results"
)

func TestSamplesReachTheDiskDuringAPause(t *testing.T) {
	run := &results.Run{Dir: t.TempDir()}
	synctest.Test(t, func(t *testing.T) {
		w, err := NewSeries(run, "batch-1")
		if err != nil {
			t.Fatal(err)
		}
		defer w.Close()
		for written := 3; written <= 6; written += 3 {
			for range 3 {
				if err := w.Write(new(results.Sample)); err != nil {
					t.Fatal(err)
				}
			}
			time.Sleep(1001 * time.Millisecond)
			text, err := os.ReadFile(filepath.Join(run.Dir, "samples", "batch-1.jsonl.partial"))
			if lines := bytes.Count(text, []byte("\n")); lines != written {
				t.Errorf("%d of %d samples are on disk: %v", lines, written, err)
			}
		}
	})
}
