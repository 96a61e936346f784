package monitor

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/sim"
	"github.com/servebench/servebench/internal/testbed"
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
