package sim

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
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
	square := func(v float64) float64 { return v * v }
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
			sum := pull * (square(x[0]-usualCompute) + square(x[1]-usualMemory))
			for _, row := range page.rows {
				mean := scheduledMean(prices, row.batchSize, seconds(row.mean))
				sum += square(mean/row.mean - 1)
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
		fitted := tuningAt(best)
		t.Logf("%s: compute %g, memory %g, step %s, sequence %s", page.card,
			fitted.computeEfficiency, fitted.memoryEfficiency, fitted.stepOverhead, fitted.sequenceOverhead)
		if tuningFor(page.card) != fitted {
			t.Errorf("%s: cost.go has other constants", page.card)
		}
	}
}

// servedMean is the mean latency of the pages' closed loop through HTTP, on virtual
// time. Each worker's first request warms up, and its last keeps the load on.
func servedMean(t *testing.T, config Config, workers, rounds int) (mean float64) {
	synctest.Test(t, func(t *testing.T) {
		c, body := start(t, config), forced(1024, 64, 8, true)
		alone := c.complete(body).elapsed
		var total atomic.Int64
		var group sync.WaitGroup
		for worker := range workers {
			group.Go(func() {
				time.Sleep(alone * time.Duration(worker) / time.Duration(workers))
				for round := range rounds + 2 {
					e := c.complete(body)
					if len(e.lines) != 8*64+1 {
						t.Errorf("got %d events, status %d, error %v", len(e.lines), e.status, e.err)
						return
					}
					if round > 0 && round <= rounds {
						total.Add(int64(e.times[8*64-1]))
					}
				}
			})
		}
		group.Wait()
		mean = time.Duration(total.Load()).Seconds() / float64(workers*rounds)
	})
	return mean
}

func batchSizeAt(limit float64, rows []pageRow) float64 {
	for i := 1; i < len(rows); i++ {
		if low, high := rows[i-1], rows[i]; high.mean >= limit {
			return float64(low.batchSize) + float64(high.batchSize-low.batchSize)*(limit-low.mean)/(high.mean-low.mean)
		}
	}
	return math.NaN()
}

func TestPagesAreReproduced(t *testing.T) {
	for _, page := range pages {
		var rows []pageRow
		for _, row := range page.rows {
			mean := servedMean(t, pageConfig(t, page.card), row.batchSize, 4)
			rows = append(rows, pageRow{row.batchSize, mean})
			t.Logf("%s at %d: %.3f s against %.3f s, %+.1f%%", page.card, row.batchSize, mean, row.mean, 100*(mean/row.mean-1))
			near(t, page.card+" latency", mean, row.mean, 0.03)
		}
		throughput := batchSizeAt(3.7, rows) / 3.7
		t.Logf("%s: %.3f requests/s at 3.7 s", page.card, throughput)
		near(t, page.card+" throughput at 3.7 s", throughput, page.throughputAt3p7, 0.03)
	}
}

func TestH100CarriesMoreThanA100(t *testing.T) {
	var rows []pageRow
	for _, workers := range []int{1, 11, 12, 13, 14} {
		rows = append(rows, pageRow{workers, servedMean(t, pageConfig(t, "h100"), workers, 2)})
	}
	batchSize := batchSizeAt(3.7, rows)
	t.Logf("h100: batch size %.1f at 3.7 s, from %v", batchSize, rows)
	if !(batchSize > 5) {
		t.Errorf("batch size %g at 3.7 s; the A100's page has 5", batchSize)
	}
}

func TestJitterKeepsTheMeanUnderLoad(t *testing.T) {
	config := pageConfig(t, "a100")
	config.Jitter = 0.1
	near(t, "latency", servedMean(t, config, 5, 20), 3.71, 0.03)
}
