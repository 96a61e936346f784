package main

import (
	"log/slog"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/gate"
	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/internal/store"
	"github.com/servebench/servebench/results"
)

func TestAnInconclusiveCandidateIsABaselineOnlyIfThatCountsAsAPass(t *testing.T) {
	for treatedAs, isBaseline := range map[string]bool{"": false, "fail": false, "pass": true} {
		shared, _ := store.Open(t.TempDir(), slog.Default())
		run, err := runfile.Create(t.TempDir(), results.Record{
			ModelRepo: "model", Timestamp: time.Now(), Outcome: results.OutcomePassed,
			Latencies: []results.Point{{BatchSize: 4, Valid: true, Requests: 100, Throughput: new(2.0), LatencyMean: new(2.0)}},
		})
		if err != nil {
			t.Fatal(err)
		}
		cmd, flags := new(cobra.Command), gateFlags{inconclusive: treatedAs, trial: gate.Trial{Candidate: "serving.yaml"}}
		cmd.SetContext(t.Context())
		cmd.SetErr(t.Output())
		flags.keepRuns(cmd, shared, results.Verdict{Result: results.Inconclusive}, []*results.Run{nil, run})
		stored, _ := shared.Runs(t.Context(), nil, 0)
		if found, err := shared.Latest(t.Context(), store.Query{}); err != nil || len(stored) != 1 || (found != nil) != isBaseline {
			t.Errorf("--inconclusive=%s: %d stored, a baseline: %t; %v", treatedAs, len(stored), found != nil, err)
		}
	}
}
