package scenarios

import "github.com/servebench/servebench/results"

// HangUp reads Cancel. It is the zero value unless that is valid.
func (s Sweep) HangUp() results.HangUp {
	hangUp, _ := results.ParseHangUp(s.Cancel)
	return hangUp
}

// clients checks how many requests they have in flight, and when they hang up.
func (c checker) clients() {
	const capKey, cancelKey = "sweep.max_in_flight", "sweep.cancel"
	s := c.Sweep
	if s.MaxInFlight != nil {
		most, workers := *s.MaxInFlight, c.Deploy.Kubernetes.Workers
		c.count(capKey, most, 1, maxRequests)
		c.require(s.OpenLoop() || c.Workload.OnSchedule(), capKey, "needs sweep.rates, a phase with a rate, or a trace; a batch size is already the number in flight")
		c.require(most < 1 || most >= workers, capKey, "is divided among the %d pods of deploy.kubernetes.workers, so it must be at least that, not %d", workers, most)
	}
	if s.Cancel == "" {
		return
	}
	hangUp, err := results.ParseHangUp(s.Cancel)
	if err != nil {
		c.fail(cancelKey, "%v", err)
		return
	}
	c.require(hangUp.After < s.Timeout, cancelKey, "hangs up after %v, when the request has already timed out; keep it below sweep.timeout (%v)", hangUp.After, s.Timeout)
}
