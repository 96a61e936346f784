package gate

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/servebench/servebench/results"
)

// calling has so many valid calls among each point's replies, and none in its first round.
func calling(valid, replies int) *results.Record {
	record := everyPoint(noisy(rand.New(rand.NewPCG(1, 2)), 10, 0.001, 0), func(p *results.Point) {
		share := float64(valid+2) / float64(replies+4)
		p.Forms = map[results.Form]int{results.ValidCall: valid, results.MalformedCall: replies - valid}
		p.StdErr = map[results.Figure]float64{"valid_call_rate": math.Sqrt(share * (1 - share) / float64(replies+4))}
	})
	record.Latencies[0].Repeats[0].Forms = map[results.Form]int{results.MalformedCall: 4}
	return record
}

func TestSharesAreComparedInPercentagePoints(t *testing.T) {
	rules := DefaultRules()
	rules.Gated = []string{"valid_call_rate"}
	for _, want := range []struct {
		baseline, candidate, replies int
		result                       results.Result
		summary                      string
	}{
		{160, 80, 200, results.Fail, "valid_call_rate changed by -40.0 percentage points"},
		{200, 0, 200, results.Fail, "valid_call_rate changed by -100.0 percentage points"},
		{0, 100, 200, results.Pass, ""},
		{199, 199, 200, results.Pass, ""},
		{10, 10, 10, results.Inconclusive, "valid_call_rate"},
	} {
		c, err := compare(calling(want.baseline, want.replies), calling(want.candidate, want.replies), rules, look{10, 1})
		if err != nil {
			t.Fatalf("%+v: %v", want, err)
		}
		if c.Result != want.result || !strings.Contains(c.Summary, want.summary) {
			t.Errorf("%+v: %s: %s", want, c.Result, c.Summary)
		}
	}
}
