package require_test

import (
	"testing"

	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
)

func TestARequirementWithinTheClientsReachIsLeftOpen(t *testing.T) {
	record := &results.Record{SLO: &results.SLO{Limit: 3.7}, Latencies: []results.Point{{
		BatchSize: 1, Valid: true, Requests: 100, Throughput: new(10.0), LatencyMean: new(0.08), TTFTMean: new(0.06),
		ClientError: &results.ClientError{Idle: 0.25, Delays: map[string]results.Delay{"ttft": {Mean: 0.03, Longest: 0.03}}},
	}}}
	record.Derive()
	for text, want := range map[string]results.Result{
		"ttft_mean<70ms": results.Pass, "ttft_mean<50ms": results.Inconclusive, "ttft_mean<20ms": results.Fail,
		"throughput>9": results.Pass, "throughput>12": results.Inconclusive, "throughput>13": results.Fail,
		"slo.throughput>9": results.Pass, "slo.throughput>12": results.Inconclusive, "slo.throughput>13": results.Fail,
		"latency_mean<81ms": results.Pass,
	} {
		rules, err := require.ParseAll([]string{text})
		if err != nil {
			t.Fatal(err)
		}
		if got := require.Judge(record, rules); got.Result != want {
			t.Errorf("%s: %s: %s", text, got.Result, got.Summary)
		}
	}
}
