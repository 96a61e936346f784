package monitor

import (
	"context"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/sim"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

func TestEachOfASearchsOverlappingSeriesKeepsItsReadings(t *testing.T) {
	run := &results.Run{Dir: t.TempDir()}
	synctest.Test(t, func(t *testing.T) {
		card, _ := gpu.Lookup("a100")
		server, err := sim.New(sim.Config{Card: card, Parameters: 24e9, Quantization: "fp8", Jitter: 0.1})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(server.Close)
		dial := testbed.Serve(t, server)
		m := start(t, Options{Run: run, dial: dial, MetricsURLs: []string{"http://sim"}})
		subject := trial{}.subject(t, dial)
		subject.Run, subject.Drive = run, m.Around(nil)
		var points []results.Point
		_, err = profiles.Sweep{
			MaxBatchSize: 16, MaxTime: 3 * time.Minute, Criteria: results.Criteria{Limits: results.Limits{results.MeanLatency: 1.5}},
			OnPoint: func(all []results.Point, _ results.Point) error {
				for i := range all {
					m.Describe(&all[i])
				}
				points = all
				return nil
			},
		}.Run(t.Context(), subject)
		if notes := m.Notes(); err != nil || len(notes) > 0 || len(points) < 3 {
			t.Fatal(err, notes, len(points))
		}
		for _, p := range points {
			if p.Server == nil || p.Server.LatencyMean == nil || len(disagreements(p, 1)) > 0 ||
				p.Requests > 100 && math.Abs(*p.Server.LatencyMean / *p.LatencyMean - 1) > 0.02 {
				t.Errorf("%s: ours is %v s, and the engine has %+v", p.Label(), *p.LatencyMean, p.Server)
			}
		}
	})
}

func TestASearchGetsFiguresAroundItsAnswerFromAnExporterAt30s(t *testing.T) {
	for _, arrival := range []loadgen.Arrival{"", loadgen.Poisson} {
		synctest.Test(t, func(t *testing.T) {
			card, _ := gpu.Lookup("a100")
			server, err := sim.New(sim.Config{Card: card, Parameters: 24e9, Quantization: "fp8", Jitter: 0.1})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(server.Close)

			// The card draws 100 W and 10 W more for each unit of the load, and the exporter is a whole refresh behind.
			var load atomic.Int64
			joules, watts := []float64{0}, func(load float64) float64 { return 100 + math.Round(10*load) }
			page := onePage(`a="b"`, map[string]func(float64) any{"GPU_ENERGY_JOULES_TOTAL": func(s float64) any {
				for len(joules) <= int(s) {
					joules = append(joules, joules[len(joules)-1]+float64(load.Load()))
				}
				return joules[max(int(s)/30-1, 0)*30]
			}})
			m := start(t, Options{DCGMURL: "http://node", Search: true, dial: testbed.Serve(t, page)})
			subject := trial{}.subject(t, testbed.Serve(t, server))
			subject.Drive = m.Around(func(ctx context.Context, loop loadgen.Loop, series loadgen.Series) (results.Window, error) {
				if closed, ok := loop.(loadgen.ClosedLoop); ok {
					load.Store(int64(watts(float64(closed.Workers))))
				} else {
					load.Store(int64(watts(loop.(loadgen.OpenLoop).Rate)))
				}
				return loop.Run(ctx, series)
			})
			began, limits := time.Now(), results.Limits{results.MeanLatency: 1.5}
			points, err := profiles.Sweep{
				Arrival: arrival, MaxBatchSize: 64, Criteria: results.Criteria{Limits: limits}, TelemetryWindow: m.LeastWindow,
			}.Run(t.Context(), subject)
			answer := limits.Answer(points)
			if took := time.Since(began); err != nil || answer.Throughput == nil || took > profiles.DefaultMaxTime {
				t.Fatal(err, answer, took)
			}
			above := slices.IndexFunc(points, func(p results.Point) bool { return p.Load() > answer.Load() })
			for i := range points {
				p := &points[i]
				if m.Describe(p); p.GPU.PowerWatts != nil || i == above-1 || i == above && !p.Overloaded {
					near(t, p.Label(), p.GPU.PowerWatts, watts(p.Load()), 0.5)
				}
			}
			noted(t, m, "")
		})
	}
}
