package gate

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/servebench/servebench/internal/dev/testbed/virtual"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

var (
	trials = flag.Int("trials", 0, "comparisons of every virtual server in every way; by default each is compared once, in some of the ways")
	first  = flag.Int("first-trial", 0, "the seed of the first comparison")
)

const clockSpeed = 100

// virtualSide measures a virtual server as a session measures a real one.
type virtualSide struct {
	t       *testing.T
	subject profiles.Subject
	lone    time.Duration
	record  results.Record
}

func startSide(t *testing.T, server virtual.Server, seed uint64) *virtualSide {
	return &virtualSide{
		t: t, subject: server.StartOn(loadgen.Clock{Speed: clockSpeed, Start: time.Now()}, seed), lone: time.Duration(server.IdleLatency * float64(time.Second)),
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

func (v *virtualSide) IdleLatency() time.Duration { return v.lone }
func (v *virtualSide) Suspend() error             { return nil }
func (v *virtualSide) Record() *results.Record    { return &v.record }

func (v *virtualSide) Scout(s scenarios.Sweep) ([]results.Point, error) {
	return slices.DeleteFunc(v.run(s, 0), func(p results.Point) bool { return !p.Valid || p.Overloaded }), nil
}

// Measure pools the rounds itself, since a sweep would read them back from disk.
func (v *virtualSide) Measure(s scenarios.Sweep, rounds int) (err error) {
	points := v.run(s, int64(s.Repeats))
	for i, round := range points {
		point := &points[i]
		if round.LatencyMean == nil || round.EndedSweep {
			v.keep(points)
			return errors.New("the sweep ended")
		}
		if point.Repeats = []results.Point{round}; s.Repeats > 1 {
			before := v.record.Points()[i]
			point.Repeats, point.Requests, point.Failed = append(before.Repeats, round), before.Requests+round.Requests, before.Failed+round.Failed
			point.Errors = maps.Clone(round.Errors)
			for class, count := range before.Errors {
				point.Errors[class] += count
			}
			point.LatencyMean = new((*before.LatencyMean*float64(before.Requests) + *round.LatencyMean*float64(round.Requests)) / float64(point.Requests))
		}
		allowed := s.MaxFailureRate * float64(point.Requests)
		if point.Valid, point.Overloaded = float64(point.Failed) <= allowed, false; float64(point.Failed*s.Repeats) > allowed*float64(rounds) {
			err = errors.New("no further round can make the point valid")
		}
	}
	v.keep(points)
	return err
}

type silentView struct{ progress.View }

func (silentView) Handler(string) slog.Handler { return slog.DiscardHandler }

// A way compares a baseline with each of some candidates.
type way func(t *testing.T, trial int, baseline virtual.Server, candidates ...virtual.Server) []results.Verdict

// verdictOn has no result for a comparison that is refused.
func verdictOn(baseline, candidate *results.Record, at look) results.Verdict {
	c, err := compare(baseline, candidate, DefaultRules(), at)
	if err != nil {
		return results.Verdict{Summary: err.Error()}
	}
	return c.Verdict
}

func live(sweep scenarios.Sweep) way {
	return func(t *testing.T, n int, baseline virtual.Server, candidates ...virtual.Server) (verdicts []results.Verdict) {
		trial := Trial{Rounds: DefaultRounds, Rules: DefaultRules(), Options: pipeline.Options{View: silentView{}}}
		for _, candidate := range candidates {
			synctest.Test(t, func(t *testing.T) {
				ours := startSide(t, baseline, uint64(2*n))
				round, _, err := trial.planRound(ours, &scenarios.Scenario{Sweep: sweep})
				if err != nil {
					t.Fatal(err)
				}
				theirs := startSide(t, aged(candidate, n), uint64(2*n+1))
				verdicts = append(verdicts, verdictOn(&ours.record, &theirs.record, trial.takeRounds(t.Context(), ours, theirs, round, false)))
			})
		}
		return verdicts
	}
}

func stored(sweep scenarios.Sweep) way {
	return func(t *testing.T, n int, baseline virtual.Server, candidates ...virtual.Server) (verdicts []results.Verdict) {
		synctest.Test(t, func(t *testing.T) {
			measure := func(server virtual.Server, seed int) *results.Record {
				side := startSide(t, server, uint64(seed))
				side.keep(side.run(sweep, int64(n)))
				side.record.Setup.Search = len(sweep.BatchSizes)+len(sweep.Rates) == 0
				side.record.Derive()
				return &side.record
			}
			ours, later := measure(baseline, 2*n), slices.Clone(candidates)
			for i := range later {
				later[i] = aged(later[i], n)
			}
			for _, candidate := range later {
				verdicts = append(verdicts, verdictOn(ours, measure(candidate, 2*n+1), onlyLook))
			}
		})
		return verdicts
	}
}

// aged makes every other candidate as old as the bubble, as on a machine that the baseline has used. Speed takes whole seconds.
func aged(server virtual.Server, trial int) virtual.Server {
	if speed, age := server.Speed, time.Since(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)); speed != nil && trial%2 == 1 {
		server.Speed = func(second float64) float64 { return speed(second + math.Floor(clockSpeed*age.Seconds())) }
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

// counts holds the verdicts on one candidate.
type counts map[results.Result]int

func (c counts) String() string {
	return fmt.Sprintf("%d pass, %d fail, %d inconclusive, %d refused", c[results.Pass], c[results.Fail], c[results.Inconclusive], c[""])
}

// atMost allows for chance: it is false for a count that the rate would give less than once in a hundred times.
func atMost(count int, rate float64) bool {
	return count == 0 || distuv.Binomial{N: float64(max(*trials, 1)), P: rate}.Survival(float64(count-1)) > 0.01
}

func checkVerdicts(t *testing.T, name string, compareBy way, server virtual.Server) {
	candidates := []virtual.Server{server, server.Slower(1.2)}
	if server.Name == "spread" {
		// It gains a tail, and most of its requests take as long as before.
		candidates = append(candidates, virtual.Named("tail-2x20").Slower(1.38))
	}
	same, slower, tailed, total := counts{}, counts{}, counts{}, max(*trials, 1)
	for trial := *first; trial < *first+total; trial++ {
		for i, verdict := range compareBy(t, trial, server, candidates...) {
			[]counts{same, slower, tailed}[i][verdict.Result]++
			if verdict.Result == "" || verdict.Result == []results.Result{results.Fail, results.Pass}[min(i, 1)] {
				t.Logf("trial %d, candidate %d: %s", trial, i, verdict.Summary)
			}
		}
	}
	if t.Logf("unchanged: %s; 20%% slower: %s", same, slower); len(tailed) > 0 {
		t.Logf("gains a tail: %s", tailed)
	}
	if !atMost(same[results.Fail], 0.02) || !atMost(slower[results.Pass], 0.01) {
		t.Error("too many wrong verdicts")
	}
	if slices.Contains([]string{"quiet", "spread"}, server.Name) && name != "search-rates" && !(atMost(total-same[results.Pass], 0.3) && atMost(total-slower[results.Fail], 0.3)) {
		t.Error("too few verdicts")
	}
	// One point's 200 requests all miss the tail in 1.8% of runs.
	if tailed[results.Pass] > 0 && (name != "listed-one" || !atMost(tailed[results.Pass], 0.018)) {
		t.Error("a candidate passed with its new tail")
	}
}

// underLimit has 15% spread, and keeps the limit at the largest batch size, so its searches give only a bound.
func underLimit() virtual.Server {
	server := virtual.Named("spread")
	server.Name, server.IdleLatency, server.Work = "under-limit", 0.4, func(r *rand.Rand) float64 { return max(1+0.15*r.NormFloat64(), 0.1) }
	return server
}

func TestVirtualServers(t *testing.T) {
	for name, compareBy := range ways() {
		for _, server := range append(virtual.Servers(), underLimit()) {
			if *trials > 0 || name == "live-batches" || name == "search-batches" || slices.Contains([]string{"spread", "slow-start", "http-429"}, server.Name) {
				t.Run(name+"/"+server.Name, func(t *testing.T) { checkVerdicts(t, name, compareBy, server) })
			}
		}
	}
}
