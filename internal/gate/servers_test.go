package gate

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/internal/testbed/virtual"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

var trials = flag.Int("trials", 2, "comparisons for each virtual server and way of comparing; the manual's rates take 200")

// virtualSide measures a virtual server as a session measures a real one.
type virtualSide struct {
	t       *testing.T
	subject profiles.Subject
	lone    time.Duration
	record  results.Record
}

func startSide(t *testing.T, server virtual.Server, seed uint64) *virtualSide {
	return &virtualSide{
		t: t, subject: server.Start(seed), lone: time.Duration(server.Lone * float64(time.Second)),
		record: results.Record{SubmissionID: fmt.Sprint(seed), SLO: &results.SLO{Limit: results.HeadlineLatency}},
	}
}

func (v *virtualSide) run(s scenarios.Sweep, seed int64) []results.Point {
	points, err := profiles.Sweep{
		BatchSizes: s.BatchSizes, MaxBatchSize: s.MaxBatchSize, Rates: s.Rates, Arrival: loadgen.Arrival(s.Arrival), Seed: seed,
		Requests: s.Requests, Timeout: s.Timeout, Expected: v.lone,
		Criteria: results.Criteria{Limits: v.record.SLO.All(), MaxFailureRate: s.MaxFailureRate},
	}.Run(context.Background(), v.subject)
	if err != nil {
		v.t.Fatal(err)
	}
	return points
}

func (v *virtualSide) keep(points []results.Point) {
	if points[0].Rate > 0 {
		v.record.Rates = points
	} else {
		v.record.Latencies = points
	}
}

func (v *virtualSide) Scout(s scenarios.Sweep) ([]results.Point, error) { return v.run(s, 0), nil }
func (v *virtualSide) LoneLatency() time.Duration                       { return v.lone }
func (v *virtualSide) Suspend() error                                   { return nil }
func (v *virtualSide) Record() *results.Record                          { return &v.record }

// Measure pools the rounds itself, since a sweep would read them back from disk.
func (v *virtualSide) Measure(s scenarios.Sweep, _ int) error {
	points := v.run(s, int64(s.Repeats))
	for i, round := range points {
		point := &points[i]
		if point.Repeats = []results.Point{round}; s.Repeats > 1 {
			before := v.record.Points()[i]
			point.Repeats, point.Requests, point.Failed = append(before.Repeats, round), before.Requests+round.Requests, before.Failed+round.Failed
			point.LatencyMean = new((*before.LatencyMean*float64(before.Requests) + *round.LatencyMean*float64(round.Requests)) / float64(point.Requests))
		}
		point.Valid, point.Overloaded = float64(point.Failed) <= s.MaxFailureRate*float64(point.Requests), false
	}
	v.keep(points)
	return nil
}

type silentView struct{ pipeline.View }

func (silentView) Handler(string) slog.Handler { return slog.DiscardHandler }

// A way makes a baseline's and a candidate's record.
type way func(t *testing.T, baseline, candidate virtual.Server, trial int) (*results.Record, *results.Record, look)

func live(sweep scenarios.Sweep) way {
	return func(t *testing.T, baseline, candidate virtual.Server, n int) (*results.Record, *results.Record, look) {
		trial := Trial{Rounds: DefaultRounds, Rules: DefaultRules(), Options: pipeline.Options{View: silentView{}}}
		ours := startSide(t, baseline, uint64(2*n))
		round, _, err := trial.planRound(ours, &scenarios.Scenario{Sweep: sweep})
		if err != nil {
			t.Fatal(err)
		}
		theirs := startSide(t, aged(candidate, n), uint64(2*n+1))
		return &ours.record, &theirs.record, trial.takeRounds(ours, theirs, round, false)
	}
}

func stored(sweep scenarios.Sweep) way {
	return func(t *testing.T, baseline, candidate virtual.Server, n int) (*results.Record, *results.Record, look) {
		measure := func(server virtual.Server, seed int) *results.Record {
			side := startSide(t, server, uint64(seed))
			side.keep(side.run(sweep, int64(n)))
			side.record.Setup.Search = len(sweep.BatchSizes)+len(sweep.Rates) == 0
			side.record.Derive()
			return &side.record
		}
		return measure(baseline, 2*n), measure(aged(candidate, n), 2*n+1), onlyLook
	}
}

// aged makes every other candidate as old as the bubble, as on a machine that the baseline has used.
func aged(server virtual.Server, trial int) virtual.Server {
	if speed, age := server.Speed, time.Since(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)); speed != nil && trial%2 == 1 {
		server.Speed = func(second float64) float64 { return speed(second + age.Seconds()) }
	}
	return server
}

func ways() map[string]way {
	sweep := func(batchSizes []int, rates []float64) scenarios.Sweep {
		s := scenarios.Default().Sweep
		if s.BatchSizes, s.Rates = batchSizes, rates; rates != nil {
			s.Arrival = "poisson"
		}
		return s
	}
	return map[string]way{
		"live-batches": live(sweep(nil, nil)), "live-rates": live(sweep(nil, []float64{})),
		"search-batches": stored(sweep(nil, nil)), "search-rates": stored(sweep(nil, []float64{})),
		"listed-batches": stored(sweep([]int{1, 4, 12}, nil)), "listed-rates": stored(sweep(nil, []float64{1, 2})),
		"listed-one": stored(sweep([]int{12}, nil)),
	}
}

// verdicts counts the results of the trials. A comparison that is refused has none.
func verdicts(t *testing.T, compareBy way, baseline, candidate virtual.Server, unexpected results.Result) map[results.Result]int {
	counts := map[results.Result]int{}
	for trial := range *trials {
		synctest.Test(t, func(t *testing.T) {
			ours, theirs, at := compareBy(t, baseline, candidate, trial)
			c, err := compare(ours, theirs, DefaultRules(), at)
			if err != nil {
				c.Result, c.Summary = "", err.Error()
			}
			if counts[c.Result]++; c.Result == unexpected || err != nil && counts[""] == 1 {
				t.Logf("trial %d: %s", trial, c.Summary)
			}
		})
	}
	return counts
}

// atMost allows for chance: it is false for a count that the rate would give less than once in a hundred times.
func atMost(count int, rate float64) bool {
	return count == 0 || distuv.Binomial{N: float64(*trials), P: rate}.Survival(float64(count-1)) > 0.01
}

func TestVirtualServers(t *testing.T) {
	show := func(counts map[results.Result]int) string {
		return fmt.Sprintf("%d pass, %d inconclusive, %d fail, %d refused", counts[results.Pass], counts[results.Inconclusive], counts[results.Fail], counts[""])
	}
	for name, compareBy := range ways() {
		for _, server := range virtual.Servers() {
			t.Run(name+"/"+server.Name, func(t *testing.T) {
				same, slower := verdicts(t, compareBy, server, server, results.Fail), verdicts(t, compareBy, server, server.Slower(1.2), results.Pass)
				t.Logf("unchanged: %s; 20%% slower: %s", show(same), show(slower))
				if !atMost(same[results.Fail], 0.02) || !atMost(slower[results.Pass], 0.01) {
					t.Error("too many wrong verdicts")
				}
				if slices.Contains([]string{"quiet", "spread"}, server.Name) && !(atMost(*trials-same[results.Pass], 0.3) && atMost(*trials-slower[results.Fail], 0.3)) {
					t.Error("too few verdicts")
				}
			})
		}
		t.Run(name+"/gains-a-tail", func(t *testing.T) {
			// Most of its requests take as long as before.
			counts := verdicts(t, compareBy, virtual.Named("spread"), virtual.Named("tail-2x20").Slower(1.38), results.Pass)
			// One point's 200 requests all miss the tail in 1.8% of runs.
			if t.Log(show(counts)); counts[results.Pass] > 0 && (name != "listed-one" || !atMost(counts[results.Pass], 0.018)) {
				t.Error("it passed")
			}
		})
	}
}
