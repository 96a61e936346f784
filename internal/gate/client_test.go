package gate

import (
	"strings"
	"testing"

	"github.com/servebench/servebench/results"
)

func TestAChangeWithinTheClientsReachDecidesNothing(t *testing.T) {
	run := func(latency, lag float64) *results.Record {
		return &results.Record{Rates: []results.Point{{
			Rate: 1, Arrival: "poisson", Valid: true, Requests: 500, Throughput: new(1.0), LatencyMean: new(latency + lag),
			StdErr:      map[results.Figure]float64{results.MeanLatency: latency / 1000, results.Throughput: 0.001},
			ClientError: &results.ClientError{Delays: map[string]results.Delay{"latency": {Mean: lag, Longest: lag}}},
		}}}
	}
	for name, c := range map[string]struct {
		baseline, candidate *results.Record
		want                results.Result
	}{
		"a small lag":                 {run(2, 0.02), run(2, 0.02), results.Pass},
		"a slowdown far past the lag": {run(0.1, 0.02), run(0.3, 0.02), results.Fail},
		"a lag that looks like one":   {run(0.1, 0), run(0.1, 0.02), results.Inconclusive},
		"a lag that hides a true one": {run(0.1, 0.02), run(0.12, 0), results.Inconclusive},
	} {
		got, err := compare(c.baseline, c.candidate, DefaultRules(), look{share: 1})
		if err != nil || got.Result != c.want || strings.Contains(got.Summary, "ran late") != (c.want == results.Inconclusive) {
			t.Errorf("%s: %s, %v", name, got.Summary, err)
		}
	}
}
