package profiles_test

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/servebench/servebench/internal/dev/testbed/virtual"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

var (
	trials = flag.Int("trials", 2, "seeded searches of each server")
	show   = flag.Bool("points", false, "log the points of each search")
)

type searched struct {
	points []results.Point
	answer results.SLO
	took   time.Duration
}

func searchOf(t *testing.T, server virtual.Server, sweep profiles.Sweep) (s searched) {
	t.Helper()
	if sweep.MaxBatchSize == 0 {
		sweep.MaxBatchSize = 64
	}
	sweep.Timeout, sweep.Expected = 2*time.Minute, time.Duration(server.IdleLatency*float64(time.Second))
	synctest.Test(t, func(t *testing.T) {
		clock := loadgen.Clock{Speed: 100, Start: time.Now()}
		var err error
		if s.points, err = sweep.Run(t.Context(), server.StartOn(clock, uint64(sweep.Seed))); err != nil {
			t.Fatal(err)
		}
		s.took = clock.Of(time.Since(clock.Start))
	})
	s.answer = sweep.Criteria.Limits.Answer(s.points)
	if logPoints(t, s.points); *show {
		t.Logf("seed %d: %.3f in %.4v, steady %v, %s, %v", sweep.Seed, orZero(s.answer.Throughput), s.answer.Interval, !s.unsteady(), s.answer.Binding, s.took)
	}
	return s
}

func logPoints(t *testing.T, points []results.Point) {
	if !*show {
		return
	}
	for _, p := range points {
		t.Logf("%v: %d windows, %d of %d counted, %d failed, overloaded %v, %.3f requests/s, mean %.3f, p90 %.3f, error %.3f", p.Label(), len(p.Windows), p.Requests,
			p.Sent, p.Failed, p.Overloaded, orZero(p.Throughput), orZero(p.LatencyMean), orZero(p.LatencyP90), p.StdErr[results.MeanLatency])
	}
}

func orZero(value *float64) float64 {
	if value == nil {
		return 0
	}
	return *value
}

func (s searched) unsteady() bool { return s.answer.Steady != nil && !*s.answer.Steady }

func (s searched) covers(truth, slack float64) bool {
	return s.answer.Interval != nil && s.answer.Interval[0] <= truth*(1+slack) && truth*(1-slack) <= s.answer.Interval[1]
}

// checkSupported holds the answer against the points alone.
func (s searched) checkSupported(t *testing.T, figure results.Figure, limit float64) {
	t.Helper()
	most := 0.0
	for _, p := range s.points {
		if !p.Valid {
			continue
		}
		most = max(most, *p.Throughput)
		if !p.Overloaded && *p.Figure(figure) <= limit && orZero(s.answer.Throughput)+orZero(s.answer.AtLeast) < p.Served() {
			t.Errorf("the answer is below the %v that %s served within the limit", p.Served(), p.Label())
		}
	}
	if orZero(s.answer.Throughput) > most {
		t.Errorf("the answer is %v, and no point served over %v", *s.answer.Throughput, most)
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// tooOften reports more misses than a rate allows: outright from 200 trials on, and beyond chance with fewer.
func tooOften(misses, trials int, rate float64) bool {
	if trials >= 200 {
		return float64(misses) > rate*float64(trials)
	}
	return distuv.Binomial{N: float64(trials), P: rate}.Survival(float64(misses-1)) < 1e-4
}

// The p90 limits are met at about the load of the mean's.
var p90Limits = map[string]float64{"tail-5x10": 3.2, "tail-2x20": 3.2, "log-normal": 8, "pauses": 10}

// The bounds are on the median error, and on the requests of 19 searches in 20. A queue's own noise makes those for rates wider.
var closedLoopBounds, openLoopBounds = map[string]struct{ error, requests float64 }{
	"spread": {0.015, 1200}, "tail-5x10": {error: 0.06}, "tail-2x20": {error: 0.06}, "log-normal": {error: 0.06},
}, map[string]struct{ error, requests float64 }{
	"spread": {0.035, 2500}, "tail-5x10": {error: 0.1}, "tail-2x20": {error: 0.1}, "log-normal": {error: 0.1},
}

func countOver(values []float64, bound float64) int {
	return len(slices.DeleteFunc(slices.Clone(values), func(value float64) bool { return value <= bound }))
}

func TestSearchOnServersAsTheyAre(t *testing.T) {
	// A few trials of one server prove nothing, but those of all servers together do.
	var missed, searches atomic.Int64
	t.Cleanup(func() {
		if tooOften(int(missed.Load()), int(searches.Load()), 0.04) {
			t.Errorf("%d of %d intervals miss the truth", missed.Load(), searches.Load())
		}
	})
	for _, server := range virtual.Servers() {
		for _, arrival := range []loadgen.Arrival{"", loadgen.Poisson} {
			for _, figure := range []results.Figure{results.MeanLatency, "latency_p90"} {
				loads := map[loadgen.Arrival]string{"": "batches", loadgen.Poisson: "rates"}[arrival]
				t.Run(fmt.Sprintf("%s/%s/%s", server.Name, loads, figure), func(t *testing.T) {
					t.Parallel()
					missed.Add(int64(checkSearches(t, server, arrival, figure)))
					searches.Add(int64(*trials))
				})
			}
		}
	}
}

func checkSearches(t *testing.T, server virtual.Server, arrival loadgen.Arrival, figure results.Figure) (missed int) {
	known := virtual.Truth{Server: server, Limit: 3.7, Requests: min(max(8000**trials, 20_000), 400_000)}
	if figure != results.MeanLatency {
		if known.Percentile, known.Limit = 90, 4.2; p90Limits[server.Name] > 0 {
			known.Limit = p90Limits[server.Name]
		}
	}
	// A server that changes has no one truth. Its answer must be the settled server's, or be marked.
	changes := server.Speed != nil
	if server.Name != "pauses" {
		known.Server.Speed = nil
	}
	truth := known.OverBatchSizes
	if arrival != "" {
		truth = known.OverRates
	}
	want := truth()
	var errs, signed, requests, counted, widths, times []float64
	var marked, above int
	for seed := range int64(*trials) {
		s := searchOf(t, server, profiles.Sweep{Arrival: arrival, Seed: seed + 1, Criteria: within(results.Limits{figure: known.Limit})})
		s.checkSupported(t, figure, known.Limit)
		// The truth is itself simulated, and so is off by a little.
		if !s.covers(want, 0.5/math.Sqrt(float64(known.Requests))) && (!changes || !s.unsteady()) {
			if missed++; orZero(s.answer.Throughput) > want {
				above++
			}
		}
		if s.unsteady() {
			marked++
		}
		measured := 0
		for _, p := range s.points {
			measured += p.Requests - p.Failed
		}
		signed = append(signed, orZero(s.answer.Throughput)/want-1)
		errs, times = append(errs, math.Abs(orZero(s.answer.Throughput)/want-1)), append(times, s.took.Seconds())
		requests, counted = append(requests, float64(served(s.points))), append(counted, float64(measured)/float64(served(s.points)))
		if ends := s.answer.Interval; ends != nil {
			widths = append(widths, (ends[1]-ends[0])/2/want)
		}
	}
	t.Logf("truth %.3f: covered or marked %d of %d (%d above), marked %d, median error %.1f%%, bias %+.1f%%, half-width %.1f%%, requests %.0f (most %.0f), counted %.0f%%, %.0f s (most %.0f)",
		want, *trials-missed, *trials, above, marked, 100*median(errs), 100*median(signed), 100*median(append(widths, 0)), median(requests), slices.Max(requests), 100*median(counted), median(times), slices.Max(times))
	if tooOften(missed, *trials, 0.08) {
		t.Errorf("%d of %d intervals miss the truth", missed, *trials)
	}
	if !changes && tooOften(marked, *trials, 0.05) {
		t.Errorf("a steady server was marked in %d of %d searches", marked, *trials)
	}
	bounds := closedLoopBounds[server.Name]
	if arrival != "" {
		bounds = openLoopBounds[server.Name]
	}
	if bounds.error > 0 && tooOften(countOver(errs, bounds.error), *trials, 0.5) {
		t.Errorf("the median error is %.1f%%", 100*median(errs))
	}
	if bounds.requests > 0 && tooOften(countOver(requests, bounds.requests), *trials, 0.05) {
		t.Errorf("%d searches took over %v requests", countOver(requests, bounds.requests), bounds.requests)
	}
	return missed
}

// served counts what the server worked on, with warm-up and cool-down.
func served(points []results.Point) (requests int) {
	for _, point := range points {
		requests += point.Sent * (point.Requests - point.Failed) / max(point.Requests, 1)
	}
	return requests
}
