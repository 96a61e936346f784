package require

import (
	"strings"
	"testing"

	"github.com/servebench/servebench/results"
)

func TestRequirementsOnPhases(t *testing.T) {
	phased := func(change func(*results.OverTime)) *results.Record {
		r := &results.Record{OverTime: results.OverTime{
			Overall: &results.Point{Arrival: results.ArrivalPhases, Valid: true, Requests: 900, LatencyMean: new(1.0), LongestOutage: new(3.0), RecoverySeconds: new(12.0)},
			Phases: []results.Point{
				{Phase: 1, Start: new(0.0), Seconds: 10, Rate: 2, Valid: true, Requests: 20, LatencyMean: new(0.2), LongestOutage: new(0.0)},
				{Phase: 2, Start: new(10.0), Seconds: 10, Rate: 20, Valid: true, Overloaded: true, Requests: 200, LatencyMean: new(5.0), LongestOutage: new(0.0)},
				{Phase: 3, Start: new(20.0), Seconds: 50, Rate: 2, Requests: 100, Failed: 6, LatencyMean: new(0.4), LongestOutage: new(3.0), RecoverySeconds: new(12.0)},
			},
			Outages: []results.Outage{{Start: 40, Seconds: 3}},
		}}
		change(&r.OverTime)
		return r
	}
	usual := phased(func(*results.OverTime) {})
	for _, c := range []struct {
		record     *results.Record
		text, want string
	}{
		{usual, "latency_mean<=2s", "pass 1 s"},
		{usual, "latency_mean@phase2<=6s", "pass 5 s"},
		{usual, "latency_mean@20<=2s", "fail 5 s"},
		{usual, "latency_mean@2<=2s", "fail phase 3 (2 requests/s) is invalid"},
		{usual, "failure_rate@phase3<=10%", "pass 6 %"},
		{usual, "latency_mean@phase4<=2s", "fail phase 4 was not measured"},
		{usual, "recovery_seconds<=10s", "fail 12 s"},
		{usual, "recovery_seconds@phase1<=10s", "pass 0 s"},
		{usual, "longest_outage_seconds<=5m", "pass"},
		{phased(func(o *results.OverTime) { o.Overall.Unrecovered = true }), "recovery_seconds<=1m", "fail the limits did not hold again"},
		{phased(func(o *results.OverTime) { o.Outages[0].Ongoing = true }), "longest_outage_seconds<=5s", "fail the server was still down"},
		{phased(func(o *results.OverTime) { o.Outages[0].Ongoing = true }), "longest_outage_seconds@phase1<=5s", "pass 0 s"},
		{record(), "longest_outage_seconds<=5s", "fail not measured"},
	} {
		rule, err := Parse(c.text)
		if err != nil {
			t.Fatal(err)
		}
		if got := rule.check(c.record); !strings.HasPrefix(string(got.Result)+" "+got.Detail, c.want) {
			t.Errorf("%s: %s %s, want %s", c.text, got.Result, got.Detail, c.want)
		}
	}
}
