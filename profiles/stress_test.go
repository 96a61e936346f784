package profiles_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

var check = profiles.Stress{Requests: 30, Timeout: 20 * time.Second, Attempts: 3, RetryDelay: 5 * time.Second}

func TestRoundWithFailuresIsRepeatedWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := time.Now()
		attempts, err := check.Run(t.Context(), simulated(t, fixedServer(t, "hang:first=8"), true))
		if err != nil || len(attempts) != 2 {
			t.Fatal(attempts, err)
		}
		first, second := attempts[0], attempts[1]
		if first.Passed || first.Errors[results.ClassTimeout] != 8 || !second.Passed || second.Requests != 30 {
			t.Errorf("attempts = %+v", attempts)
		}
		near(t, "mean with the timeouts", first.Mean, (8*20+22)/30.0, 1e-9)
		near(t, "p80", new(first.Percentiles["80"]), 20, 1e-9)
		near(t, "p70", new(first.Percentiles["70"]), 1, 1e-9)
		near(t, "time in all", new(time.Since(started).Seconds()), 160+22+5+30, 1e-9)
	})
}

func TestStressVerdicts(t *testing.T) {
	for _, c := range []struct {
		fault                 string
		maxFailures, attempts int
		passed                bool
	}{{"slow:delay=15s", 0, 1, true}, {"error:every=10", 0, 3, false}, {"error:every=10", 3, 1, true}, {"error:every=10", 2, 3, false}} {
		synctest.Test(t, func(t *testing.T) {
			lenient := check
			lenient.MaxFailures, lenient.Concurrency = c.maxFailures, 4
			attempts, err := lenient.Run(t.Context(), simulated(t, fixedServer(t, c.fault), false))
			if err != nil || len(attempts) != c.attempts || attempts[c.attempts-1].Passed != c.passed {
				t.Errorf("%+v: %+v, %v", c, attempts, err)
			}
		})
	}
}

func TestRefusedFirstRequestEndsTheCheck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := fixedServer(t)
		config.APIKey = "secret"
		attempts, err := check.Run(t.Context(), simulated(t, config, true))
		if refusal, ok := errors.AsType[*loadgen.Failure](err); !ok || refusal.Class != results.ClassAuth || len(attempts) > 0 {
			t.Error(attempts, err)
		}
	})
}
