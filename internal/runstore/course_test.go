package runstore_test

import (
	"flag"
	"os"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed/virtual"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

var (
	soak  = flag.Duration("soak", 3*time.Minute, "virtual time of TestSoak")
	slice = flag.Duration("slice", time.Second, "its slices; 0 for the default")
)

func liveMB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / 1e6
}

// What another process reads in mid-run is also what a kill leaves.
func TestSoakKeepsEverySliceOnDiskInFlatMemory(t *testing.T) {
	run, err := runstore.Create(t.TempDir(), results.Record{ModelRepo: "m", SLO: &results.SLO{Limit: 3.7}}, progress.New(progress.Unseen{}, "", secret.Set{}))
	if err != nil {
		t.Fatal(err)
	}
	defer run.Unlock()
	server := virtual.Named("tail-5x10")
	server.IdleLatency, server.Slowdown = 0.05, func(int) float64 { return 1 }
	var heap []float64
	sweep := profiles.Sweep{
		Phases: results.LoadPhases{{From: 100, Rate: 100, Duration: *soak}}, Slice: *slice,
		Criteria: results.Criteria{Limits: results.Limits{"latency_p99_5": 3.7}, MaxFailureRate: 0.01},
		OnCourse: func(course results.Course) error {
			if err := run.AddCourse(course); err != nil {
				return err
			}
			last := run.Record.Slices[len(run.Record.Slices)-1]
			if *last.Start+last.Seconds < soak.Seconds()*float64(len(heap)+1)/12 {
				return nil
			}
			heap = append(heap, liveMB())
			stored, err := results.Open(run.Dir)
			if err != nil {
				return err
			}
			if got := stored.Record.Slices; len(got) != len(run.Record.Slices) || *got[len(got)-1].Figure("latency_p99_5") != *last.Figure("latency_p99_5") {
				t.Errorf("%d of %d slices are on disk, or the last differs", len(got), len(run.Record.Slices))
			}
			return nil
		},
	}
	synctest.Test(t, func(t *testing.T) {
		subject := server.StartOn(loadgen.Clock{Speed: 100, Start: time.Now()}, 1)
		subject.Run = run.Run
		points, err := sweep.Run(t.Context(), subject)
		if err != nil || points[0].Requests != int(100*soak.Seconds()) {
			t.Fatal(points, err)
		}
		run.Record.Overall = &points[0]
	})
	if err := run.Save(); err != nil {
		t.Fatal(err)
	}
	if err := runstore.WriteReport(run.Run); err != nil {
		t.Fatal(err)
	}
	page, _ := os.Stat(run.Path("report.html"))
	record, _ := os.Stat(run.Path("record.json"))
	t.Logf("%d slices; live heap by twelfths %.1f MB; record %d and report %d bytes", len(run.Record.Slices), heap, record.Size(), page.Size())
	// Only the slices themselves stay, at under 2 KB each.
	if grown := heap[len(heap)-2] - heap[0]; grown > 3+0.002*float64(len(run.Record.Slices)) || page.Size() > 10e6 {
		t.Errorf("the heap grew by %.1f MB, and the report has %d bytes", grown, page.Size())
	}
}

func TestResumingSetsTheSlicesOfADroppedPointAside(t *testing.T) {
	began := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	record := results.Record{ModelRepo: "m", Rates: []results.Point{{Rate: 1, Valid: true, Windows: []results.Window{{Series: "rate-1", Origin: began, Open: 2, Close: 22}}}}}
	record.SlicesFrom = began.Add(2 * time.Second)
	for _, start := range []float64{0, 10, 25, 35} {
		record.Slices = append(record.Slices, results.Point{Start: &start, Seconds: 10})
	}
	run, err := runstore.Create(t.TempDir(), record, progress.New(progress.Unseen{}, "", secret.Set{}))
	if err != nil {
		t.Fatal(err)
	}
	defer run.Unlock()
	folder, err := run.SetAside()
	if _, statErr := os.Stat(run.Path(folder + "/timeline.json")); err != nil || statErr != nil || len(run.Record.Slices) != 2 {
		t.Errorf("%d slices are kept; %v, %v", len(run.Record.Slices), err, statErr)
	}
}
