package results

import (
	"strconv"
)

var stressPercentiles = []int{5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 99}

// NewStressAttempt summarises one round of the stress check. The round passes with
// at most maxFailures failed requests, however slow it was. The samples are in order of their ends.
func NewStressAttempt(samples []Sample, maxFailures int) StressAttempt {
	var failures failureCount
	times := make([]float64, len(samples))
	for i := range samples {
		failures.add(&samples[i])
		times[i] = samples[i].Latency
	}
	statistic := statisticsOf(times)
	attempt := StressAttempt{
		Requests: len(samples), Failed: failures.total, Mean: statistic(0),
		Percentiles: map[string]float64{}, Passed: len(samples) > 0 && failures.total <= maxFailures,
	}
	attempt.SlowStart = slowStart(samples)
	attempt.Errors, attempt.ErrorExamples = failures.snapshot()
	for _, p := range stressPercentiles {
		if value := statistic(float64(p)); value != nil {
			attempt.Percentiles[strconv.Itoa(p)] = *value
		}
	}
	return attempt
}

// Failures says in words how many requests failed, and in which ways.
func (a *StressAttempt) Failures() string {
	return describeFailures(a.Failed, a.Requests, a.Errors, a.ErrorExamples)
}
