package results

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
)

var chatAndEmbed = []Class{
	{Name: "chat", Weight: 0.9, Workload: Workload{Stream: true}},
	{Name: "embed", Weight: 0.1, Workload: Workload{Inputs: 4}},
}

// mixedPoint has 1,000 requests in 100 s. Every tenth embeds, in 0.05 s; the others write 20 tokens in 0.1 s.
func mixedPoint(criteria Criteria, change func(i int, sample *Sample)) Point {
	criteria.Mix, criteria.MaxFailureRate = chatAndEmbed, 0.01
	tally := NewTally(criteria)
	for i := range 1000 {
		sample := Sample{Class: "chat", Latency: 0.1, TTFT: new(0.02), TPOT: []float64{0.004}, OutputTokens: new(20)}
		if i%10 == 0 {
			sample = Sample{Class: "embed", Latency: 0.05, Inputs: 4}
		}
		sample.Phase, sample.Start = Measured, float64(i)/10
		change(i, &sample)
		tally.Add(&sample)
	}
	tally.EndWindow(Window{Close: 100})
	point := tally.Point()
	point.BatchSize = 1
	return point
}

func TestEachClassHasItsOwnFiguresAndThePointPoolsThoseThatHaveThem(t *testing.T) {
	limits := Limits{"ttft_p95": 0.03, "embed.latency_p99_5": 0.06, "chat.latency_mean": 0.2}
	measured := mixedPoint(Criteria{Limits: limits}, func(i int, sample *Sample) {
		if i%100 == 0 {
			sample.Latency = 0.07
		}
	})
	encoded, _ := json.Marshal(Record{Latencies: []Point{measured}})
	var record Record
	if err := json.Unmarshal(encoded, &record); err != nil {
		t.Fatal(err)
	}
	point := &record.Latencies[0]
	for name, want := range map[Figure]float64{
		"throughput": 10, "chat.throughput": 9, "embed.throughput": 1, "embed.inputs_per_second": 4, "embed.requests": 100,
		"ttft_p95": 0.02, "tpot_mean": 0.004, "output_tokens_per_second": 180, "output_tokens_mean": 18, "chat.output_tokens_mean": 20,
		"embed.latency_mean": 0.052, "embed.latency_p99_5": 0.07, "embed.attainment": 0.9, "chat.attainment": 1, "attainment": 0.99,
	} {
		if got := point.Figure(name); got == nil || math.Abs(*got-want) > 1e-6 {
			t.Errorf("%s is %v, want %g", name, orBlank(got), want)
		}
	}
	for _, name := range []Figure{"embed.ttft_p95", "embed.output_tokens_per_second", "other.throughput", "chat.gpu.power_watts"} {
		if got := point.Figure(name); got != nil {
			t.Errorf("%s is %g, and was not measured", name, *got)
		}
	}
	if !point.TooFewFor("embed.latency_p99") || point.TooFewFor("chat.latency_p99") {
		t.Error("p99 needs 299 requests, of which embed has 100 and chat 900")
	}
}

func TestFailuresOfOneClassAreNotThinnedByTheOthers(t *testing.T) {
	point := mixedPoint(Criteria{}, func(i int, sample *Sample) {
		if i%120 == 0 {
			sample.Error = ClassServer
		}
	})
	if point.Valid || !point.SurelyFails() || !strings.HasPrefix(point.InvalidReason, "in the class embed, 9 of 100 requests failed") {
		t.Errorf("with 0.9%% of all requests failed, and 9%% of one class: valid is %t, for %q", point.Valid, point.InvalidReason)
	}
}

func TestTheClientsLagIsJudgedByEachClassesOwnLimit(t *testing.T) {
	late := func(_ int, sample *Sample) {
		if sample.Class == "embed" {
			sample.SendLag, sample.Latency = 0.02, 0.07
		}
	}
	if point := mixedPoint(Criteria{Limits: Limits{"embed.latency_mean": 0.06}}, late); !point.ClientTooSlow {
		t.Errorf("the server took 50 ms of 70, under a limit of 60, and the point stands: %q", point.InvalidReason)
	}
	if point := mixedPoint(Criteria{Limits: Limits{"chat.latency_mean": 0.099}}, late); !point.Valid || point.ClientMoved("chat.latency_mean") {
		t.Errorf("no chat was sent late, and the point is in doubt: %q", point.InvalidReason)
	}
}

func TestASearchWarnsOfAClassTooRareForItsPercentile(t *testing.T) {
	limits := Limits{"embed.latency_p99": 1, "chat.latency_p99": 1}
	record := Record{Setup: Setup{Search: true}, Latencies: []Point{mixedPoint(Criteria{Limits: limits}, func(int, *Sample) {})}}
	record.SLO = new(limits.Answer(record.Latencies))
	found := thinPercentiles.find(&record)
	if len(found) != 1 || found[0].Detail != "embed.latency_p99" || found[0].Values["requests"] != 100 {
		t.Errorf("p99 needs 299 requests, of which embed has 100 and chat 900; the warnings are %+v", found)
	}
}

func TestARareClassNeedsMoreRequests(t *testing.T) {
	criteria := Criteria{Mix: chatAndEmbed, Limits: Limits{"embed.latency_p95": 1, "chat.ttft_p95": 1}}
	if got := criteria.LeastRequests(); got != 590 {
		t.Errorf("59 requests of a tenth take %d in all", got)
	}
}
