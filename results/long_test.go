package results_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/montanaflynn/stats"

	"github.com/servebench/servebench/internal/io/spill"
	"github.com/servebench/servebench/results"
)

var limitsOnAll = results.Criteria{Limits: results.Limits{results.MeanLatency: 1, "latency_p90": 1.5, "ttft_p99": 0.6, "tpot_mean": 0.1, "itl_p99": 2}}

// randomSeries returns requests in order of start. Latencies have ties and a tail, and some gaps pass a second.
func randomSeries(random *rand.Rand, open bool) (samples []*results.Sample, window results.Window) {
	count, start := 50+random.IntN(1500), 0.0
	for i := range count {
		start += random.ExpFloat64() / 20
		latency := math.Ceil(100*math.Exp(random.NormFloat64())) / 100
		sample := measured(start, latency)
		sample.TTFT = new(latency * random.Float64())
		sample.TPOT = []float64{random.Float64(), random.Float64()}[:1+random.IntN(2)]
		sample.GapsMicros = []int64{random.Int64N(20_000), random.Int64N(3_000_000)}
		if open && random.IntN(3) == 0 {
			sample.SendLag = random.Float64() / 1000
		}
		if random.IntN(30) == 0 {
			sample.Error = results.ClassServer
		}
		if i < 10 {
			sample.Phase, window.Open = results.WarmUp, start
		}
		samples = append(samples, sample)
	}
	window.Close, window.OpenLoop = start, open
	return samples, window
}

func TestSpillingChangesNoFigure(t *testing.T) {
	usual := spill.HeldBytes
	t.Cleanup(func() { spill.HeldBytes = usual })
	for seed := range uint64(20) {
		var points []results.Point
		var all []*results.Sample
		for _, spill.HeldBytes = range []int{1 << 30, 256 << (seed % 5)} {
			random, tally := rand.New(rand.NewPCG(seed, 1)), results.NewTally(limitsOnAll)
			all = nil
			for range 1 + seed%3 {
				samples, window := randomSeries(random, seed%2 == 0)
				all = append(all, samples...)
				slices.SortFunc(samples, func(a, b *results.Sample) int { return cmp.Compare(a.Start+a.Latency, b.Start+b.Latency) })
				for _, sample := range samples {
					tally.Add(sample)
				}
				tally.Point()
				tally.EndWindow(window)
			}
			points = append(points, tally.Point())
		}
		if diff := gocmp.Diff(points[0], points[1]); diff != "" {
			t.Fatalf("seed %d: -in memory +spilled\n%s", seed, diff)
		}
		checkAgainstLibrary(t, &points[1], all)
	}
}

// checkAgainstLibrary takes the samples in order of start.
func checkAgainstLibrary(t *testing.T, point *results.Point, samples []*results.Sample) {
	t.Helper()
	values := map[string][]float64{}
	add := func(name string, more ...float64) { values[name] = append(values[name], more...) }
	for _, s := range samples {
		if s.Phase != results.Measured {
			continue
		}
		if add("lag", s.SendLag); s.OK() {
			add("latency", s.Latency)
			add("ttft", *s.TTFT)
			add("tpot", s.TPOT...)
			add("itl", float64(s.GapsMicros[0])/1e6, float64(s.GapsMicros[1])/1e6)
		}
	}
	for _, timing := range []string{"latency", "ttft", "tpot", "itl"} {
		for name, p := range map[string]float64{"_p50": 50, "_p90": 90, "_p99": 99} {
			want, _ := stats.Percentile(values[timing], p)
			near(t, timing+name, point.Figure(results.Figure(timing+name)), want, 1e-12)
		}
	}
	if want, _ := stats.Percentile(values["lag"], 99); point.OfferedRate != nil {
		near(t, "send lag", point.SendLagP99, want, 0)
	}
	latencies := values["latency"]
	whole, _ := stats.Mean(latencies)
	first, _ := stats.Mean(latencies[:len(latencies)/2])
	second, _ := stats.Mean(latencies[len(latencies)/2:])
	near(t, "mean", point.LatencyMean, whole, 1e-12)
	near(t, "drift", point.LatencyDrift, second/first-1, 1e-12)
}

func TestALostTemporaryFileGivesNoFigures(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	tally := results.NewTally(results.Criteria{})
	for i := range 10_000 {
		tally.Add(measured(float64(i), 1))
	}
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, path := range descriptors {
		if name, _ := os.Readlink(path); strings.Contains(name, "bench-spill-") {
			_ = os.Truncate(path, 0)
		}
	}
	tally.EndWindow(results.Window{Close: 10_000})
	point := tally.Point()
	if point.Valid || !point.ClientAtFault() || point.LatencyMean != nil || point.Requests != 10_000 || !strings.Contains(point.InvalidReason, "TMPDIR") {
		t.Errorf("point = %+v", point)
	}
}

// peakHeap is the most that the collections found alive during the work, beyond what was there before.
func peakHeap(work func()) uint64 {
	defer debug.SetGCPercent(debug.SetGCPercent(20))
	live := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	runtime.GC()
	before, done := live(), make(chan struct{})
	peak := before
	var watching sync.WaitGroup
	watching.Go(func() {
		for ticks := time.Tick(time.Millisecond); ; {
			select {
			case <-ticks:
				peak = max(peak, live())
			case <-done:
				return
			}
		}
	})
	work()
	close(done)
	watching.Wait()
	return peak - before
}

func TestMillionsOfRequestsTakeLittleMemory(t *testing.T) {
	// One number for each request would take 16 MB.
	const count, mostBytes = 2_000_000, 12e6
	var point results.Point
	peak := peakHeap(func() {
		tally, sample := results.NewTally(results.Criteria{}), measured(0, 0)
		sample.SendLag, sample.TTFT, sample.TPOT = 0.001, new(0.1), []float64{0.01}
		for i := range count {
			// Each whole number of microseconds up to two seconds comes once.
			sample.Start, sample.Latency = float64(i)/100, float64(int64(i)*7919%count+1)/1e6
			tally.Add(sample)
		}
		tally.EndWindow(results.Window{Close: count / 100, OpenLoop: true})
		point = tally.Point()
	})
	if peak > mostBytes {
		t.Errorf("the heap grew by %d bytes", peak)
	}
	t.Logf("the heap grew by %d bytes", peak)
	near(t, "p99", point.Figure("latency_p99"), (0.99*(count-1)+1)/1e6, 1e-12)
	near(t, "throughput", point.Throughput, 100, 0.01)
}
