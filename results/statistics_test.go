package results_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/servebench/servebench/results"
)

func near(t *testing.T, what string, got *float64, want, tolerance float64) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is null, want %v", what, want)
	} else if !(math.Abs(*got-want) <= tolerance) {
		t.Errorf("%s = %v, want %v ± %v", what, *got, want, tolerance)
	}
}

func TestStressReproducesThePages(t *testing.T) {
	for _, page := range pageStress {
		t.Run(page.name, func(t *testing.T) {
			var samples []results.Sample
			for _, seconds := range page.healthy {
				samples = append(samples, results.Sample{Latency: seconds})
			}
			for range page.timedOut {
				samples = append(samples, results.Sample{Latency: 20.13, Error: results.ClassTimeout})
			}
			attempt := results.NewStressAttempt(samples, 0)
			tolerance := func(want float64) float64 {
				if want > 20 {
					return 0.01
				}
				return 1e-12
			}
			for i, key := range strings.Fields("5 10 20 30 40 50 60 70 80 90 95 99") {
				near(t, "p"+key, new(attempt.Percentiles[key]), page.percentiles[i], tolerance(page.percentiles[i]))
			}
			near(t, "mean", attempt.Mean, page.mean, 1e-12+0.001*float64(page.timedOut))
			if attempt.Failed != page.timedOut || attempt.Passed != (page.timedOut == 0) || attempt.Requests != len(samples) {
				t.Errorf("attempt = %+v", attempt)
			}
		})
	}
}

func measured(start, latency float64) *results.Sample {
	return &results.Sample{Phase: results.Measured, Start: start, Latency: latency, OutputTokens: new(10)}
}

func fold(criteria results.Criteria, window results.Window, samples ...*results.Sample) results.Point {
	tally := results.NewTally(criteria)
	for _, sample := range samples {
		tally.Add(sample)
	}
	tally.EndWindow(window)
	return tally.Point()
}

func TestStraddlingRequestsCountByTheirShareInside(t *testing.T) {
	warmUp := measured(8, 4) // half inside
	warmUp.Phase = results.WarmUp
	coolDown := measured(21, 1)
	coolDown.Phase = results.CoolDown
	failed := &results.Sample{Phase: results.Measured, Start: 11, Latency: 7, Error: results.ClassServer, Detail: "boom"}
	point := fold(results.Criteria{Limits: results.Limits{results.MeanLatency: 3}, MaxFailureRate: 0.5}, results.Window{Open: 10, Close: 20},
		warmUp, measured(12, 2), measured(19, 4), failed, coolDown)

	near(t, "throughput", point.Throughput, (0.5+1+0.25)/10, 1e-12)
	near(t, "tokens a second", point.OutputTokensPerSecond, 17.5/10, 1e-12)
	near(t, "goodput", point.Goodput, 0.1, 1e-12)
	near(t, "attainment", point.Attainment, 1.0/3, 1e-12)
	near(t, "mean latency", point.LatencyMean, 3, 1e-12)
	near(t, "p90", point.LatencyP90, 3.8, 1e-12)
	if point.Requests != 3 || point.Failed != 1 || point.Sent != 5 || point.Errors[results.ClassServer] != 1 || !point.Valid {
		t.Errorf("point = %+v", point)
	}
	if point.TTFTMean != nil || point.ITLMean != nil || point.TPOTMean != nil || point.InputTokensMean != nil {
		t.Error("figures that were not measured must be null")
	}
}

func TestValidity(t *testing.T) {
	for _, c := range []struct {
		name   string
		failed int
		class  results.ErrorClass
		limit  float64
		want   string
	}{
		{"exactly 1%", 2, results.ClassServer, 0.01, ""},
		{"over 1%", 3, results.ClassServer, 0.01, "3 of 200 requests failed, 3 as http_5xx"},
		{"allowed", 3, results.ClassServer, 0.05, ""},
		{"nothing succeeded", 200, results.ClassTimeout, 1, "200 of 200"},
		{"the client's own fault", 1, results.ClassClient, 0.5, "this machine"},
	} {
		var samples []*results.Sample
		for i := range 200 {
			samples = append(samples, measured(float64(i), 1))
			if i < c.failed {
				samples[i].Error = c.class
			}
		}
		point := fold(results.Criteria{MaxFailureRate: c.limit}, results.Window{Close: 200}, samples...)
		if point.Valid != (c.want == "") || !strings.Contains(point.InvalidReason, c.want) {
			t.Errorf("%s: valid %v, reason %q", c.name, point.Valid, point.InvalidReason)
		}
	}
}

func TestUnknownTokensGiveNoTokenRate(t *testing.T) {
	unknown := measured(1, 1)
	unknown.OutputTokens = nil
	if point := fold(results.Criteria{}, results.Window{Close: 2}, measured(0, 1), unknown); point.OutputTokensPerSecond != nil {
		t.Errorf("tokens a second = %v", *point.OutputTokensPerSecond)
	}
}

func TestGapsGiveExactPercentiles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{1, 2, 7, 5000} {
		sample := measured(0, 1)
		for range count {
			// About one in thirty is longer than a second.
			sample.GapsMicros = append(sample.GapsMicros, int64(2000+random.ExpFloat64()*300_000))
		}
		sorted := slices.Sorted(slices.Values(sample.GapsMicros))
		point := fold(results.Criteria{}, results.Window{Close: 1}, sample)
		for p, got := range map[float64]*float64{0.5: point.ITLP50, 0.9: point.ITLP90, 0.99: point.ITLP99} {
			rank := p * float64(count-1)
			low, high := float64(sorted[int(rank)]), float64(sorted[int(math.Ceil(rank))])
			want := (low + (high-low)*(rank-math.Floor(rank))) / 1e6
			near(t, "ITL", got, want, 1e-12)
		}
	}
}

func TestDriftNeedsMoreThanNoise(t *testing.T) {
	series := func(latencies ...float64) results.Point {
		var samples []*results.Sample
		for i, latency := range slices.Backward(latencies) { // order of arrival must not matter
			samples = append(samples, measured(float64(i), latency))
		}
		return fold(results.Criteria{}, results.Window{Close: 6}, samples...)
	}
	slowing := series(1, 1.01, 0.99, 1.1, 1.11, 1.09)
	near(t, "drift", slowing.LatencyDrift, 0.1, 1e-9)
	if noisy := series(0.5, 1, 1.5, 0.6, 1.1, 1.6); !slowing.Drifting || noisy.Drifting {
		t.Errorf("drifting: steady change %v, noise %v", slowing.Drifting, noisy.Drifting)
	}
}
