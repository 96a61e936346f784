package monitor

import (
	"io"
	"math"
	"net/http"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/results"
)

func part(origin time.Time, from, to float64) results.Point {
	return results.Point{Windows: []results.Window{{Series: "phases", Origin: origin, Open: from, Close: to}}}
}

// sliceUp lets so many slices pass, and describes each as it ends.
func sliceUp(m *Monitor, count int, seconds float64) (all []results.Point) {
	origin := time.Now()
	for i := range count {
		time.Sleep(time.Duration(seconds * float64(time.Second)))
		course := results.Course{Slices: []results.Point{part(origin, float64(i)*seconds, float64(i+1)*seconds)}}
		m.DescribeCourse(course)
		all = append(all, course.Slices...)
	}
	return all
}

func TestEachSecondHasItsTelemetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Everything steps up at 30 s. A preemption comes each second.
		level := func(s float64) float64 { return 1 + math.Floor(min(s, 30)/30) }
		options := cardsThat(nil, func(_ string, s float64) results.GPUReading {
			return results.GPUReading{Utilization: new(level(s) / 2), MemoryBytes: new(level(s) * 1e9), PowerWatts: new(level(s) * 100)}
		})
		options.MetricsURLs = []string{"http://engine"}
		options.dial = testbed.Serve(t, timed(func(s float64) string { return vllm(4*level(s), s, s) }))
		m, origin, preemptions := start(t, options), time.Now(), 0.0
		for i, slice := range sliceUp(m, 60, 1) {
			if slice.GPU == nil || slice.Server == nil {
				t.Fatalf("slice %d has %v and %v", i, slice.GPU, slice.Server)
			}
			if counted := slice.Server.Preemptions; counted != nil {
				preemptions += *counted
			}
			if want := level(float64(i)); i != 30 {
				near(t, "running", slice.Server.RunningMean, 4*want, 0)
				near(t, "utilization", slice.GPU.Utilization, want/2, 0)
				near(t, "memory", slice.GPU.MemoryBytesMax, 2e9*want, 0)
				near(t, "power", slice.GPU.PowerWatts, 200*want, 0)
			}
		}
		near(t, "the slices' preemptions, none of them twice", &preemptions, 59, 1)
		near(t, "the latest batch", m.Latest().RunningMean, 8, 0)

		// A phase that comes again keeps its figures, and is not read again.
		m.DescribeCourse(results.Course{Phases: []results.Point{part(origin, 0, 30)}})
		phases := []results.Point{{}, part(origin, 30, 35)}
		m.DescribeCourse(results.Course{Phases: phases})
		near(t, "phase 1", phases[0].Server.RunningMean, 4, 0)
		near(t, "phase 2", phases[1].GPU.Utilization, 1, 0)
		noted(t, m, "")
	})
}

func TestASlowExporterGivesBriefSlicesOnlyMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := start(t, Options{DCGMURL: "http://node:9400#0", dial: testbed.Serve(t, exporter(30, 0))})
		time.Sleep(65 * time.Second)
		withMemory := 0
		for _, slice := range sliceUp(m, 30, 10) {
			if slice.GPU != nil {
				withMemory++
				near(t, "memory", slice.GPU.MemoryBytesMax, 1<<30, 0)
				null(t, "figures of 30 s ago", slice.GPU.Utilization, slice.GPU.PowerWatts)
			}
		}
		if withMemory != 10 {
			t.Errorf("%d slices have the memory of 10 refreshes", withMemory)
		}
		for _, slice := range sliceUp(m, 3, 60) {
			near(t, "a minute's power", slice.GPU.PowerWatts, 400, 0)
		}
		noted(t, m, "")
	})
}

func TestAnEngineThatRestartsIsOneEngine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Of each 300 s it is away for the last 200. Its second life counts faster than any reading can show a fall.
		began := time.Now()
		m := watching(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			life, share := math.Modf(time.Since(began).Seconds() / 300)
			if share > 1.0/3 {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			count := 300*share + map[float64]float64{1: 1000}[life]
			_, _ = io.WriteString(w, vllm(4, count, count))
		}), "http://engine")
		for i, slice := range sliceUp(m, 100, 10) {
			switch at := i % 30; {
			case at < 10:
				near(t, "running", slice.Server.RunningMean, 4, 0)
				near(t, "preemptions", slice.Server.Preemptions, 10, 3)
			case slice.Server != nil:
				t.Errorf("slice %d has figures of an engine that was away: %+v", i, slice.Server)
			}
		}
		for _, seconds := range []float64{390, 1000} {
			whole := described(m, results.Window{Series: time.Duration(seconds).String(), Origin: began, Close: seconds}).Server
			if whole == nil || m.Balanced() {
				t.Fatal("restarts were taken for several engines")
			}
			null(t, "preemptions over a restart", whole.Preemptions)
		}
	})
}

func TestFallsThatRestartsExplain(t *testing.T) {
	for name, c := range map[string]struct {
		tokens   func(i int) int
		balanced bool
	}{
		"a quick restart every 20 readings":   {func(i int) int { return 100 * (i % 20) }, false},
		"an old and a new engine in turn":     {func(i int) int { return 100*i + i%2*1e6 }, true},
		"like engines, one every 20 readings": {func(i int) int { return 1e6 + i - i/20%2*1000 }, true},
	} {
		var seen falls
		for i := range 100 {
			seen.add(&results.ServerReading{OutputTokens: new(float64(c.tokens(i)))})
		}
		if seen.balanced() != c.balanced {
			t.Errorf("%s: balanced is %v", name, seen.balanced())
		}
	}
}

func TestADaysLastSliceCostsWhatItsFirstDid(t *testing.T) {
	m, origin := start(t, Options{}), time.Now()
	allocated := func(second int) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		course := results.Course{Slices: []results.Point{part(origin, float64(second-10), float64(second))}}
		m.DescribeCourse(course)
		runtime.ReadMemStats(&after)
		near(t, "running", course.Slices[0].Server.RunningMax, float64(second), 0)
		return after.TotalAlloc - before.TotalAlloc
	}
	for second := range 86400 {
		m.add(results.Reading{Time: origin.Add(time.Duration(second) * time.Second), Source: "vllm", Server: &results.ServerReading{Running: new(float64(second))}})
	}
	// The day's readings are 20 MB.
	for _, second := range []int{10, 43200, 86399} {
		if bytes := allocated(second); bytes > 200<<10 {
			t.Errorf("the slice at %d s took %d bytes", second, bytes)
		}
	}
}
