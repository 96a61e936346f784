package profiles_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed/virtual"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

func TestSearchOfRatesUnderACapAndHangUps(t *testing.T) {
	// One slot and 1 s a request make an M/D/1 queue, whose mean latency is 2 s at 2/3 requests/s.
	// If one in two leaves at once, the others' gaps have half the relative variance, and Kingman's formula gives 0.8.
	for share, want := range map[float64]float64{0: 2.0 / 3, 0.5: 0.8} {
		// One answer's own noise is over half as large as the bounds below.
		const trials = 8
		var throughput, rate float64
		for seed := range int64(trials) {
			sweep := profiles.Sweep{
				Arrival: loadgen.Poisson, MaxBatchSize: 64, MaxTime: time.Hour, Criteria: within(results.Limits{results.MeanLatency: 2}),
				MaxInFlight: 1, HangUp: results.HangUp{Share: share, After: time.Millisecond}, Seed: seed,
			}
			synctest.Test(t, func(t *testing.T) {
				points, err := sweep.Run(t.Context(), virtual.Server{IdleLatency: 1, Slowdown: roomy.Slowdown}.StartOn(fast, 1))
				if err != nil {
					t.Fatal(err)
				}
				answer := sweep.Criteria.Limits.Answer(points)
				throughput, rate = throughput+orZero(answer.Throughput)/trials, rate+orZero(answer.Rate)/trials
			})
		}
		near(t, "throughput", &throughput, want, 0.06)
		near(t, "rate", &rate, want/(1-share), 0.06/(1-share))
	}
}

func TestSearchOfBatchSizesWithHangUps(t *testing.T) {
	// The server finishes 4 requests/s, and a latency of 3 s takes 12 workers that wait for their replies.
	for _, after := range []time.Duration{time.Millisecond, 30 * time.Second} {
		_, answer := sweepOf(t, fourAtOnce(t), false, profiles.Sweep{
			MaxBatchSize: 64, Criteria: within(results.Limits{results.MeanLatency: 3}), HangUp: results.HangUp{Share: 0.3, After: after},
		})
		near(t, "throughput", answer.Throughput, 4, 0.12)
		near(t, "batch size", answer.BatchSize, 12, 0.5)
	}
}
