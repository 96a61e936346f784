package sim

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/optimize"
)

var refit = flag.Bool("refit", false, "fit the cards' constants again and print them")

// pageRow is a row of a sweep on the Chaiverse submission pages.
type pageRow struct {
	batchSize int
	mean      float64
}

var pages = []struct {
	card            string
	throughputAt3p7 float64
	rows            []pageRow
}{
	{"a6000", 0.64, []pageRow{{1, 2.7057}, {2, 3.4640}, {3, 4.0932}, {4, 4.7241}, {5, 5.3376}}},
	{"a100", 1.35, []pageRow{{1, 1.9221}, {3, 2.8535}, {5, 3.7100}, {6, 4.1368}, {8, 5.0426}, {10, 5.9562}}},
}

// scheduledMean is the mean latency of the pages' closed loop on the bare scheduler.
func scheduledMean(prices costs, workers int, stagger time.Duration) float64 {
	const rounds = 6
	pageJob := newJob(1024, slices.Repeat([]int{64}, 8), 0, rand.New(rand.NewPCG(0, 0)))
	s := scheduler{costs: prices}
	var now, total time.Duration
	started, finished := 0, 0
	for finished < workers*(1+rounds) {
		for ; started < workers; started++ {
			arrival := stagger * time.Duration(started) / time.Duration(workers)
			if arrival > now && !s.idle() {
				break
			}
			s.add(&task{job: pageJob, arrival: arrival})
		}
		now = s.plan(now)
		s.commit(func(t *task) {
			if !t.done() {
				return
			}
			if finished++; finished > workers {
				total += now - t.arrival
			}
			s.add(&task{job: pageJob, arrival: now + 1})
		})
	}
	return total.Seconds() / float64(finished-workers)
}

// TestRefit searches for the constants in cost.go. A page's rows lie near a line,
// which settles only two of the four, so the efficiencies are pulled lightly
// towards usual values.
func TestRefit(t *testing.T) {
	if !*refit {
		t.Skip("run with -v -refit to fit the constants again")
	}
	const usualCompute, usualMemory, pull = 0.6, 0.85, 0.002
	tuningAt := func(x []float64) tuning {
		share := func(v float64) float64 { return math.Round(min(max(v, 0.05), 1)*1000) / 1000 }
		micros := func(v float64) time.Duration { return time.Duration(math.Abs(v)) * time.Microsecond }
		return tuning{share(x[0]), share(x[1]), micros(x[2] * 1e4), micros(x[3] * 1e3)}
	}
	for _, page := range pages {
		loss := func(x []float64) float64 {
			prices, err := newCosts(pageConfig(t, page.card), tuningAt(x))
			if err != nil {
				return math.Inf(1)
			}
			sum := pull * (math.Pow(x[0]-usualCompute, 2) + math.Pow(x[1]-usualMemory, 2))
			for _, row := range page.rows {
				mean := scheduledMean(prices, row.batchSize, seconds(row.mean))
				sum += math.Pow(mean/row.mean-1, 2)
			}
			return sum
		}
		// The search is restarted because the rounding leaves flat spots.
		best := []float64{usualCompute, usualMemory, 0.3, 0.1}
		for range 5 {
			result, err := optimize.Minimize(optimize.Problem{Func: loss}, best, nil, &optimize.NelderMead{})
			if err != nil {
				t.Fatal(err)
			}
			best = result.X
		}
		t.Logf("%s: %+v", page.card, struct{ Compute, Memory, Step, Sequence any }{
			tuningAt(best).computeEfficiency, tuningAt(best).memoryEfficiency, tuningAt(best).stepOverhead, tuningAt(best).sequenceOverhead,
		})
		if got, want := tuningFor(page.card), tuningAt(best); got != want {
			t.Errorf("%s: cost.go has %v; the fit gives %v", page.card, got, want)
		}
	}
}
