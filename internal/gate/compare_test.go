package gate

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/results"
)

// noisy makes a side with batch sizes 1 and 8. Half of each cell's variance is shared by its round.
func noisy(random *rand.Rand, rounds int, noise, slowdown float64) *results.Record {
	record := &results.Record{Latencies: []results.Point{{BatchSize: 1}, {BatchSize: 8}}}
	for range rounds {
		shared := random.NormFloat64()
		factor := func() float64 { return (1 + slowdown) * math.Exp(noise*(shared+random.NormFloat64())/math.Sqrt2) }
		for i := range record.Latencies {
			point := &record.Latencies[i]
			round := results.Point{
				BatchSize: point.BatchSize, Valid: true, Requests: 20, OutputTokensMean: new(64.0),
				LatencyMean: new(2 * factor()), Throughput: new(point.Load() / 2 / factor()),
			}
			repeats := append(point.Repeats, round)
			*point = round
			point.Repeats, point.Requests = repeats, 20*len(repeats)
		}
	}
	return record
}

func TestErrorRates(t *testing.T) {
	comparisons := 100
	if *trials > 0 {
		comparisons = *trials
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, noise := range []float64{0.02, 0.03, 0.05} {
		rates := map[float64]map[results.Result]float64{}
		for _, slowdown := range []float64{0, 0.05, -0.03} {
			rates[slowdown] = map[results.Result]float64{}
			for range comparisons {
				c, err := compare(noisy(random, 10, noise, 0), noisy(random, 10, noise, slowdown), DefaultRules(), look{10, 1})
				if err != nil {
					t.Fatal(err)
				}
				rates[slowdown][c.Result] += 100 / float64(comparisons)
			}
			t.Logf("noise %v, slowdown %+v: %.2f", noise, slowdown, []float64{rates[slowdown][results.Pass], rates[slowdown][results.Inconclusive], rates[slowdown][results.Fail]})
		}
		if noise == 0.02 && (rates[0][results.Fail] > 1 || rates[0][results.Pass] < 95 || rates[0.05][results.Fail] < 95 || rates[-0.03][results.Fail] > 0) {
			t.Errorf("%v", rates)
		}
		// Whatever the noise, false alarms and false passes stay within the budget.
		if rates[0][results.Fail] > 2 || rates[0.05][results.Pass] > 5 {
			t.Errorf("noise %v: %v", noise, rates)
		}
	}
}

func TestFailuresFallOnEitherSideLikeCoins(t *testing.T) {
	if got := chanceOfFailures(0, 100, 6, 100); math.Abs(got-1.0/64) > 1e-4 {
		t.Errorf("got %v, want 1/64", got)
	}
}

func everyPoint(record *results.Record, change func(*results.Point)) *results.Record {
	for i := range record.Latencies {
		change(&record.Latencies[i])
		for j := range record.Latencies[i].Repeats {
			change(&record.Latencies[i].Repeats[j])
		}
	}
	return record
}

func TestVerdicts(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	quiet := func(rounds int, slowdown float64) *results.Record { return noisy(random, rounds, 0.001, slowdown) }
	searched := func(slowdown float64) *results.Record {
		record := quiet(1, slowdown)
		record.Setup.Search, record.SLO = true, &results.SLO{Limit: 3}
		*record.Latencies[1].LatencyMean *= 2
		*record.Latencies[1].Throughput /= 2
		record.Derive()
		return record
	}
	for want, sides := range map[string][2]*results.Record{
		"pass unpaired less than 5% slower":                       {quiet(3, 0), quiet(5, 0.02)},
		"fail unpaired throughput changed by -3.":                 {quiet(3, 0), quiet(3, 0.04)},
		"pass tolerance no significance is claimed":               {quiet(1, 0), quiet(3, 0.04)},
		"fail tolerance throughput changed by -5.":                {quiet(1, 0), quiet(1, 0.06)},
		"fail tolerance slo.throughput changed by -":              {searched(0), searched(0.04)},
		"fail tolerance slo.throughput is missing (the mean":      {searched(0), searched(1)},
		"inconclusive unpaired repeats of this size would decide": {noisy(random, 3, 0.05, 0), noisy(random, 3, 0.05, 0.02)},
		"fail unpaired output_tokens_mean changed by -50.0%": {
			quiet(3, 0), everyPoint(quiet(3, -0.4), func(p *results.Point) { p.OutputTokensMean = new(32.0) }),
		},
		"fail unpaired replies were empty":                          {quiet(3, 0), everyPoint(quiet(3, -0.9), func(p *results.Point) { p.OutputTokensMean = new(0.0) })},
		"fail unpaired were not counted":                            {quiet(3, 0), everyPoint(quiet(3, -0.9), func(p *results.Point) { p.OutputTokensMean = nil })},
		"fail unpaired 10 of 400 requests failed, against 0 of 400": {quiet(10, 0), everyPoint(quiet(10, -0.1), func(p *results.Point) { p.Failed = 5 })},
		"inconclusive unpaired measure with more requests":          {quiet(10, 0), everyPoint(quiet(10, 0), func(p *results.Point) { p.Failed = 2 })},
		"fail  fails at batch size 1":                               {quiet(3, 0), everyPoint(quiet(3, -0.5), func(p *results.Point) { p.Valid = false })},
	} {
		verdict, err := compareStored(sides[0], sides[1], DefaultRules())
		words := strings.SplitN(want, " ", 3)
		if err != nil || string(verdict.Result) != words[0] || verdict.Method != words[1] || !strings.Contains(verdict.Summary, words[2]) {
			t.Errorf("want %s\ngot %s %s %s, %v", want, verdict.Result, verdict.Method, verdict.Summary, err)
		}
	}
}

func TestPartOfASweepNeverPasses(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	for _, search := range []bool{false, true} {
		baseline, same, slower := noisy(random, 1, 0, 0), noisy(random, 1, 0, 0), noisy(random, 1, 0, 0.2)
		baseline.Setup.Search, baseline.SLO = search, &results.SLO{Limit: 3}
		*baseline.Latencies[1].LatencyMean *= 2
		baseline.Derive()
		same.Latencies, slower.Latencies = same.Latencies[:1], slower.Latencies[:1]
		if _, err := compareStored(baseline, same, DefaultRules()); !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), "no point at batch size 8") {
			t.Errorf("search %v: %v", search, err)
		}
		if verdict, err := compareStored(baseline, slower, DefaultRules()); err != nil || verdict.Result != results.Fail {
			t.Errorf("search %v: %s, %v", search, verdict.Summary, err)
		}
	}
}

func TestSearchesOfRatesCompareByTheirAnswers(t *testing.T) {
	search := func(scale float64) *results.Record {
		record := &results.Record{Setup: results.Setup{Search: true}, SLO: &results.SLO{Limit: 3}}
		for _, latency := range []float64{2, 4} {
			rate := scale * latency
			record.Rates = append(record.Rates, results.Point{Rate: rate, Arrival: "poisson", Valid: true, Requests: 20, Throughput: &rate, LatencyMean: &latency})
		}
		record.Derive()
		return record
	}
	for scale, want := range map[float64]results.Result{0.99: results.Pass, 0.9: results.Fail} {
		if verdict, err := compareStored(search(1), search(scale), DefaultRules()); err != nil || verdict.Result != want || !strings.Contains(verdict.Summary, "slo.throughput") {
			t.Errorf("%v: %s, %v", scale, verdict.Summary, err)
		}
	}
}

func TestGoodputNeedsTheSameLimits(t *testing.T) {
	random, rules := rand.New(rand.NewPCG(11, 12)), DefaultRules()
	baseline, candidate := noisy(random, 1, 0, 0), noisy(random, 1, 0, 0)
	baseline.SLO, candidate.SLO, rules.Gated = &results.SLO{Limits: results.Limits{"ttft_p99": 0.5}}, &results.SLO{Limit: 3.7}, []string{"goodput"}
	if _, err := compareStored(baseline, candidate, rules); !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), "limits differ") {
		t.Error(err)
	}
}

func TestACandidateThatBrokeEarly(t *testing.T) {
	random := rand.New(rand.NewPCG(13, 14))
	candidate := &results.Record{Outcome: results.OutcomeModelFailed, Stages: []results.Stage{{Name: "stress", Status: results.StageFailed}}}
	if _, err := compareStored(noisy(random, 1, 0, 0), candidate, DefaultRules()); err == nil || !strings.Contains(err.Error(), "not measured") {
		t.Errorf("with no stress attempt: %v", err)
	}
	invalid := everyPoint(noisy(random, 1, 0, 0), func(p *results.Point) { p.Valid = false })
	if c, err := compare(invalid, invalid, DefaultRules(), look{10, 1}); err != nil || c.Result != results.Fail {
		t.Errorf("beside a baseline cut short: %s, %v", c.Summary, err)
	}
}

func TestRunsThatDifferAreRefusedUnlessAllowed(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for want, change := range map[string]func(*results.Record){
		"simulated (false against true)":     func(r *results.Record) { r.Simulated = true },
		"GPU (none against 2 x H)":           func(r *results.Record) { r.GPUCounts = map[string]int{"H": 2} },
		"max_output_tokens (0 against 32)":   func(r *results.Record) { r.GenerationParams.MaxOutputTokens = 32 },
		"shared_prefix (none against 9)":     func(r *results.Record) { r.Workload.SharedPrefix = 9 },
		"prompts, formatter or extra body (": func(r *results.Record) { r.Environment.WorkloadHash = "b" },
	} {
		baseline, candidate, rules := noisy(random, 1, 0, 0), noisy(random, 1, 0, 0), DefaultRules()
		baseline.Environment = results.Environment{WorkloadHash: "a", ServerCommand: []string{"serve", "--threads", "2", "-x"}}
		candidate.Environment = results.Environment{WorkloadHash: "a", ServerCommand: []string{"serve", "-x", "--threads", "1"}}
		change(candidate)
		if _, err := compareStored(baseline, candidate, rules); !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
		rules.Allowed = allowable
		verdict, err := compareStored(baseline, candidate, rules)
		if err != nil || len(verdict.Differences) != 2 || verdict.Differences[1] != (results.Difference{Name: "arguments", Baseline: "--threads 2", Candidate: "--threads 1"}) {
			t.Errorf("%s: %+v, %v", want, verdict.Differences, err)
		}
	}
}

func TestCalibrationKeepsItsPromise(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	c, _ := compare(noisy(random, 400, 0.05, 0), noisy(random, 400, 0.05, 0), DefaultRules(), look{10, 1})
	c.calibrate()
	// The mean of two cells keeps the shared half of the variance and half of the rest.
	if found := c.Calibration; math.Abs(found.Noise/(0.05*math.Sqrt(0.75))-1) > 0.1 {
		t.Fatalf("%+v", found)
	}
	caught, rounds := 0, c.Calibration.RoundsNeeded
	for range 200 {
		if later, _ := compare(noisy(random, rounds, 0.05, 0), noisy(random, rounds, 0.05, 0.05), DefaultRules(), look{10, 1}); later.Result == results.Fail {
			caught++
		}
	}
	if caught < 190 || rounds > 45 {
		t.Errorf("%d rounds caught %d of 200", rounds, caught)
	}
}

func compareStored(baseline, candidate *results.Record, rules Rules) (results.Verdict, error) {
	c, err := compare(baseline, candidate, rules, onlyLook)
	return c.Verdict, err
}

func TestAnUnsteadySearchDecidesOnlyAGreatDifference(t *testing.T) {
	search := func(slowdown float64, drifting bool) *results.Record {
		record := &results.Record{Setup: results.Setup{Search: true}, SLO: &results.SLO{Limit: 3}}
		for _, size := range []int{1, 2, 4, 8, 16, 32} {
			latency := slowdown * (1 + float64(size)/8)
			record.Latencies = append(record.Latencies, results.Point{
				BatchSize: size, Valid: true, Requests: 300, LatencyMean: &latency, Throughput: new(float64(size) / latency),
				StdErr: map[results.Figure]float64{results.MeanLatency: latency / 500}, LatencyDrift: new(0.1), Drifting: drifting,
			})
		}
		record.Derive()
		return record
	}
	for slowdown, want := range map[float64]results.Result{1: results.Inconclusive, 1.2: results.Inconclusive, 2.3: results.Fail} {
		verdict, err := compareStored(search(1, false), search(slowdown, true), DefaultRules())
		if err != nil || verdict.Result != want || !strings.Contains(strings.Join(verdict.Warnings, " "), "candidate's speed changed") {
			t.Errorf("%v times as slow: %s, %v", slowdown, verdict.Summary, err)
		}
	}
}

func TestTimeoutsOnAMachineThatSlowsDecideNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(15, 16))
	candidate := everyPoint(noisy(random, 2, 0, 0), func(p *results.Point) {
		p.Valid, p.Failed, p.Errors = false, 9, map[results.ErrorClass]int{results.ClassTimeout: 9}
	})
	for slowdown, want := range map[float64]results.Result{1: results.Fail, 3: results.Inconclusive} {
		baseline := noisy(random, 2, 0, 0)
		rounds := baseline.Latencies[0].Repeats
		rounds[0].LatencyP50, rounds[1].LatencyP50 = new(1.0), &slowdown
		if c, err := compare(baseline, candidate, DefaultRules(), look{10, 1}); err != nil || c.Result != want {
			t.Errorf("%v: %s, %v", slowdown, c.Summary, err)
		}
	}
}

func TestAPercentileOfTooFewRequestsFailsOnlyIfItDoubles(t *testing.T) {
	run := func(requests int, p99 float64) *results.Record {
		return &results.Record{Latencies: []results.Point{{
			BatchSize: 1, Valid: true, Requests: requests, LatencyMean: new(1.0), Throughput: new(1.0), LatencyP99: &p99,
			StdErr: map[results.Figure]float64{results.MeanLatency: 0.001, results.Throughput: 0.001},
		}}}
	}
	rules := DefaultRules()
	rules.Gated = []string{"latency_p99"}
	for _, c := range []struct {
		requests int
		p99      float64
		want     results.Result
	}{{50, 2.2, results.Inconclusive}, {50, 4.2, results.Fail}, {500, 2.2, results.Fail}} {
		if verdict, err := compareStored(run(c.requests, 2), run(c.requests, c.p99), rules); err != nil || verdict.Result != c.want {
			t.Errorf("%+v: %s, %v", c, verdict.Summary, err)
		}
	}
}
