package profiles_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

func TestSweepOfTheSimulatorMatchesThePages(t *testing.T) {
	for card, page := range map[string]struct {
		batchSizes []int
		means      []float64
		headline   float64
	}{
		"a6000": {[]int{1, 2, 3, 4, 5}, []float64{2.706, 3.464, 4.093, 4.724, 5.338}, 0.64},
		"a100":  {[]int{1, 3, 5, 6, 8, 10}, []float64{1.922, 2.853, 3.710, 4.137, 5.043, 5.956}, 1.35},
	} {
		synctest.Test(t, func(t *testing.T) {
			sweep := profiles.Sweep{BatchSizes: page.batchSizes, Requests: 20, Criteria: criteria}
			points, err := sweep.Run(t.Context(), simulated(t, pageServer(card), true))
			if err != nil || len(points) != len(page.means) {
				t.Fatal(points, err)
			}
			for i, point := range points {
				near(t, card+" mean", point.LatencyMean, page.means[i], 0.05*page.means[i])
				near(t, "Little's law", new(*point.Throughput**point.LatencyMean), float64(point.BatchSize), 0.01*float64(point.BatchSize))
				near(t, "tokens", point.OutputTokensMean, 512, 0)
			}
			record := results.Record{Latencies: points}
			record.Derive()
			near(t, card, record.Throughput3p7s, page.headline, 0.03)
		})
	}
}

func TestSweepEndsAtAServerThatFailsEverything(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sweep := profiles.Sweep{BatchSizes: []int{1, 2, 4}, Requests: 50, Criteria: criteria}
		points, err := sweep.Run(t.Context(), simulated(t, fixedServer(t, "error:after=51"), true))
		if err != nil || len(points) != 2 || !points[0].Valid || !strings.Contains(points[1].InvalidReason, "ended early") {
			t.Errorf("%+v, %v", points, err)
		}
	})
}

func TestInterruptedSweepContinuesFromItsSamples(t *testing.T) {
	run, err := runfile.Create(t.TempDir(), results.Record{ModelRepo: "m"})
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		subject := simulated(t, fixedServer(t), true)
		subject.Run = run
		ctx, cancel := context.WithCancel(t.Context())
		measured := 0
		sweep := profiles.Sweep{BatchSizes: []int{2, 1}, Requests: 6, Repeats: 2, Criteria: criteria}
		sweep.OnPoint = func([]results.Point, results.Point) error {
			if measured++; measured == 3 {
				time.AfterFunc(3*time.Second, cancel)
			}
			return nil
		}
		if sweep.Earlier, err = sweep.Run(ctx, subject); !errors.Is(err, context.Canceled) || sweep.Earlier[1].Requests != 6 {
			t.Fatal(sweep.Earlier, err)
		}
		points, err := sweep.Run(t.Context(), subject)
		if err != nil || measured != 5 { // four repeats, and the one that was cut short
			t.Fatal(measured, err)
		}
		for _, point := range points {
			if point.Requests != 12 || len(point.Repeats) != 2 || point.Repeats[1].Requests != 6 {
				t.Errorf("point = %+v", point)
			}
			again := refold(t, run, point.Windows)
			again.BatchSize, again.Repeats = point.BatchSize, point.Repeats
			if diff := cmp.Diff(point, again); diff != "" {
				t.Errorf("the saved samples give other figures:\n%s", diff)
			}
		}
	})
}

func refold(t *testing.T, run *results.Run, windows []results.Window) results.Point {
	tally := results.NewTally(criteria)
	for _, window := range windows {
		for sample, err := range run.Samples(window.Series) {
			if err != nil {
				t.Fatal(err)
			}
			tally.Add(sample)
		}
		tally.EndWindow(window)
	}
	return tally.Point()
}

func TestTimeRemainingIsNearTheTruth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		subject := simulated(t, fixedServer(t), false)
		var ends []time.Time
		subject.Watch = func(progress profiles.Progress) { ends = append(ends, time.Now().Add(progress.Remaining)) }
		sweep := profiles.Sweep{BatchSizes: []int{1, 4, 8}, Requests: 80, Expected: time.Second}
		if _, err := sweep.Run(t.Context(), subject); err != nil || len(ends) < 240 {
			t.Fatal(len(ends), err)
		}
		for _, end := range ends {
			near(t, "error of the estimate", new(time.Until(end).Seconds()), 0, 3)
		}
	})
}

func TestLoadsThatContradictEachOtherAreRefused(t *testing.T) {
	trace := []time.Duration{0, time.Second}
	for _, c := range []struct {
		sweep profiles.Sweep
		want  string
	}{
		{profiles.Sweep{BatchSizes: []int{1}, Rates: []float64{2}}, "only one of"},
		{profiles.Sweep{BatchSizes: []int{1}, Trace: trace}, "only one of"},
		{profiles.Sweep{Rates: []float64{2}, Trace: trace}, "only one of"},
		{profiles.Sweep{BatchSizes: []int{2, 1, 2}}, "twice"},
		{profiles.Sweep{}, "needs its loads"},
	} {
		if _, err := c.sweep.Run(t.Context(), profiles.Subject{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v gave %v, want %q", c.sweep, err, c.want)
		}
	}
}

func TestARequiredBatchSizeIsNeverTakenForARate(t *testing.T) {
	for arrival, want := range map[loadgen.Arrival]bool{"": true, loadgen.Constant: false} {
		synctest.Test(t, func(t *testing.T) {
			sweep := profiles.Sweep{Arrival: arrival, RequiredBatchSizes: []int{7}, MaxBatchSize: 2, Requests: 8, Criteria: criteria}
			points, err := sweep.Run(t.Context(), simulated(t, fixedServer(t), false))
			if got := slices.ContainsFunc(points, func(p results.Point) bool { return p.Load() == 7 }); err != nil || got != want {
				t.Errorf("arrival %q: load 7 was measured: %v, error %v", arrival, got, err)
			}
		})
	}
}
