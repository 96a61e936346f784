package sim

import (
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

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
	for _, workers := range []int{1, 25, 40} {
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
