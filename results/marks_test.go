package results_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/servebench/servebench/results"
)

// mixedPoint has 20 replies of 16 tokens with TTFT 0.1 s and TPOT 20 ms, of which change alters some.
func mixedPoint(limits results.Limits, changed int, change func(*results.Sample)) results.Point {
	tally := results.NewTally(results.Criteria{Limits: limits})
	for i := range 20 {
		sample := results.Sample{
			Phase: results.Measured, Start: float64(i), Latency: 1, TTFT: new(0.1), TPOT: []float64{0.02}, GapsMicros: []int64{20000},
			InputTokens: new(100), OutputTokens: new(16), TokenSource: results.TokensFromUsage,
		}
		if i < changed {
			change(&sample)
		}
		tally.Add(&sample)
	}
	tally.EndWindow(results.Window{Close: 20})
	point := tally.Point()
	point.BatchSize = 1
	return point
}

func TestAFewRepliesDoNotStandForAll(t *testing.T) {
	for figure, hide := range map[results.Figure]func(*results.Sample){
		"tpot_mean": func(s *results.Sample) { s.TPOT = nil },
		"ttft_p90":  func(s *results.Sample) { s.TTFT, s.TPOT = nil, nil },
	} {
		limits := results.Limits{figure: 0.5}
		if p := mixedPoint(limits, 1, hide); p.Figure(figure) == nil || *p.Attainment != 0.95 {
			t.Errorf("%s with one reply hidden: %+v", figure, p)
		}
		p := mixedPoint(limits, 15, hide)
		answer := limits.Answer([]results.Point{p})
		if p.Figure(figure) != nil || p.Goodput != nil || p.Attainment != nil || answer.AtLeast != nil || answer.Throughput != nil {
			t.Errorf("%s with most replies hidden: %+v and %+v", figure, p, answer)
		}
	}
	oneToken := mixedPoint(results.Limits{"tpot_mean": 0.5}, 15, func(s *results.Sample) { s.TPOT, s.OutputTokens = nil, new(1) })
	if oneToken.TPOTMean == nil || *oneToken.Attainment != 1 {
		t.Errorf("replies of one token hid TPOT: %+v", oneToken)
	}
}

func TestOddRepliesEarnTheirWarning(t *testing.T) {
	marked := func(mark results.Mark) func(*results.Sample) { return func(s *results.Sample) { s.Mark(mark) } }
	for words, change := range map[string]func(*results.Sample){
		"TPOT is an estimate":                        marked(results.MarkEstimatedTPOT),
		"arrived together":                           marked(results.MarkHeld),
		"10 of 20 replies at batch size 1 had more":  marked(results.MarkTooLong),
		"had no output":                              marked(results.MarkNoOutput),
		"had no text for the next turn":              marked(results.MarkNoAnswer),
		"did not show their TPOT":                    func(s *results.Sample) { s.TPOT = nil },
		"a mean of 30 ms for opening connections":    func(s *results.Sample) { s.Connect = 0.06 },
		"100.0 tokens a prompt where 900 were asked": func(s *results.Sample) { s.SentTokens = 900; s.Mark(results.MarkPromptCut) },
	} {
		for changed, want := range map[int]bool{0: false, 10: true} {
			record := results.Record{Workload: results.Workload{Stream: true, Source: "rows.csv"}, Latencies: []results.Point{mixedPoint(nil, changed, change)}}
			record.SetWarnings(nil)
			if slices.ContainsFunc(record.Warnings, func(w string) bool { return strings.Contains(w, words) }) != want {
				t.Errorf("%q with %d such replies: %q", words, changed, record.Warnings)
			}
		}
	}
}
