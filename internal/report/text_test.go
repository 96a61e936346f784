package report

import (
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/servebench/servebench/results"
)

func textOf(t *testing.T, runs ...*results.Run) string {
	t.Helper()
	var out strings.Builder
	if err := Text(&out, runs...); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func prepared(t *testing.T, stored ...*results.Run) []*run {
	t.Helper()
	runs, err := Options{}.prepare(stored)
	if err != nil {
		t.Fatal(err)
	}
	return runs
}

func TestAnswerIsInTheTerminalAndLeadsThePage(t *testing.T) {
	withInterval := a100()
	withInterval.Record.SLO.Interval = &[2]float64{1.312, 1.388}
	ended := func(outcome results.Outcome, stage results.Stage) edit {
		return func(r *results.Record) { r.Outcome, r.Stages = outcome, append(r.Stages, stage) }
	}
	noStress := func(r *results.Record) { r.Stress = nil }
	for name, c := range map[string]struct {
		run  *results.Run
		want string
	}{
		"A100 page":  {a100(), "acme/chat-24b serves 1.34 requests/s within 3.7 s on one A100, at batch size 5.0."},
		"A6000 page": {a6000(), "serves 0.64 requests/s within 3.7 s on one A6000, at batch size 2.4."},
		"no slo key": {a100(func(r *results.Record) { r.SLO = nil }), "serves 1.34 requests/s within 3.7 s"},
		// 1 + 2 (2.5 - 1.922) / (2.853 - 1.922) = 2.24 requests in flight, over 2.5 s, less the 0.2% by which the rows fall short of that rule.
		"own limit":      {a100(func(r *results.Record) { r.SLO.Limit = 2.5 }), "serves 0.89 requests/s within 2.5 s"},
		"interval":       {withInterval, "(95% interval: 1.31 to 1.39 requests/s)."},
		"one point":      {sweepRun("a100", a100Rows[:1]), "serves at least 0.52 requests/s within 3.7 s"},
		"too slow":       {sweepRun("a100", a100Rows[3:]), "has no throughput figure within 3.7 s on one A100: the mean latency is already 4.14 s"},
		"no valid point": {a100(invalid(0, 1, 2, 3, 4, 5)), "has no throughput figure within 3.7 s"},
		"invalid point":  {a100(invalid(4)), "The answer leaves out 1 invalid point, at batch size 8."},
		"simulated":      {a100(simulated), "Simulated: acme/chat-24b serves 1.34"},
		"two cards":      {a100(func(r *results.Record) { r.GPUCounts["NVIDIA A100"] = 2 }), "on 2 × A100,"},
		"unknown card":   {sweepRun("", a100Rows, func(r *results.Record) { r.GPUCounts = nil }), "within 3.7 s, at batch size 5.0."},
		"only stress":    {a100(noPoints), "passed the stress check on one A100: 0 of 30 requests failed, and the mean latency was 1.93 s."},
		"failed stress":  {a100(failedStress), "failed the stress check on one A100: 4 of 30 requests failed in the last of 2 attempts (timeout: no reply in 20s)."},
		"stopped stress": {a100(failedStress, ended(results.OutcomeInterrupted, results.Stage{})), "did not finish the stress check"},
		"failed stage": {
			a100(noPoints, noStress, ended(results.OutcomeNotMeasured, results.Stage{Name: "deploy", Status: results.StageFailed, Reason: "out of memory"})),
			"The deploy stage failed: out of memory.",
		},
		"interrupted":  {a100(ended(results.OutcomeInterrupted, results.Stage{})), "The run was interrupted"},
		"killed":       {a100(ended("", results.Stage{Name: "profile", Status: results.StageRunning})), "The profile stage has not ended"},
		"empty record": {&results.Run{}, "The model was not measured."},
	} {
		t.Run(name, func(t *testing.T) {
			if text := textOf(t, c.run); !strings.Contains(text, c.want) {
				t.Errorf("no %q in:\n%s", c.want, text)
			}
			html, err := Options{}.renderPage(prepared(t, c.run), drawings{})
			if err != nil {
				t.Fatal(err)
			}
			if header := between(string(html), "<header>", "</header>"); !strings.Contains(header, c.want) {
				t.Errorf("no %q in:\n%s", c.want, header)
			}
		})
	}
}

func TestNullIsADashAndZeroIsZero(t *testing.T) {
	text := textOf(t, sweepRun("a100", a100Rows[:1], func(r *results.Record) {
		r.Latencies[0].TPOTP50, r.Latencies[0].OutputTokensPerSecond = new(0.0251), new(0.0)
	}))
	want := strings.Fields("1 0.52 1.92 1.93 2.12 - - 25.10 0.00 200 0")
	if !slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool { return slices.Equal(strings.Fields(line), want) }) {
		t.Errorf("no row %v in:\n%s", want, text)
	}
}

func TestSmallFiguresNeverReadAsZero(t *testing.T) {
	for value, want := range map[float64]string{0.00042: "0.00042", 0.0567: "0.057", 1.346: "1.35", 131.24: "131.2", 25000.4: "25000", math.Inf(1): "-"} {
		if got := figure(&value); got != want {
			t.Errorf("figure(%v) = %q, want %q", value, got, want)
		}
	}
}

func TestSeveralRunsEndWithTheComparison(t *testing.T) {
	want := `
Simulated and measured runs are mixed here; choose hardware by the measured ones.

Measured: Throughput within the limits
 Run    Throughput  95% interval  Load       Limits              Result
        requests/s    requests/s
-------------------------------------------------------------------------------------
 A6000        0.64             -  batch 2.4  mean latency 3.7 s  ok
 H100            -             -  -          -                   stress check failed

Simulated: Throughput within the limits
 Run   Throughput  95% interval  Load       Limits              Result
       requests/s    requests/s
-----------------------------------------------------------------------
 A100        1.34             -  batch 5.0  mean latency 3.7 s  ok
`
	if text := textOf(t, a6000(), a100(simulated), sweepRun("h100", nil, failedStress)); !strings.HasSuffix(text, want) {
		t.Errorf("got:\n%s\nwant it to end with:\n%s", text, want)
	}
}

func TestUnlikeRunsGetACaveat(t *testing.T) {
	for want, change := range map[string]edit{
		"different latency limits": func(r *results.Record) { r.SLO.Limit = 5 },
		"use one workload":         func(r *results.Record) { r.GenerationParams.BestOf, r.BestOf = 1, 1 },
	} {
		if strings.Contains(textOf(t, a6000(), a100()), want) || !strings.Contains(textOf(t, a6000(), a100(change)), want) {
			t.Errorf("%q must be said of unlike runs, and only of them", want)
		}
	}
}

func TestLabelsNameWhatDiffers(t *testing.T) {
	variant := func(name string) edit { return func(r *results.Record) { r.Setup.Variant = name } }
	scenario := func(name string) edit { return func(r *results.Record) { r.Setup.Scenario = name } }
	cards := func(n int) edit { return func(r *results.Record) { r.GPUCounts, r.Setup.Cards = nil, n } }
	in := func(dir string) *results.Run { return &results.Run{Dir: dir, Record: a100().Record} }
	for _, c := range []struct {
		runs []*results.Run
		want []string
	}{
		{[]*results.Run{a6000(variant("fp8")), a100(variant("fp8"))}, []string{"A6000", "A100"}},
		{[]*results.Run{a100(variant("bf16")), a100(variant("fp8"), simulated)}, []string{"bf16", "fp8 (simulated)"}},
		{[]*results.Run{a6000(variant("bf16")), a100(variant("fp8"))}, []string{"A6000, bf16", "A100, fp8"}},
		{[]*results.Run{a100(), a100(func(r *results.Record) { r.ModelRepo = "acme/tiny" })}, []string{"acme/chat-24b", "acme/tiny"}},
		{[]*results.Run{a100(), a100(func(r *results.Record) { r.SubmissionID = "b_v2" })}, []string{"acme-chat-24b_v1", "b_v2"}},
		{[]*results.Run{in("runs/monday"), in("runs/friday"), a6000()}, []string{"A100, monday", "A100, friday", "A6000"}},
		{[]*results.Run{in("monday/v1"), in("friday/v1")}, []string{"monday", "friday"}},
		{[]*results.Run{a100(), a100(atRates("gamma"))}, []string{"closed loop", "gamma arrivals"}},
		{[]*results.Run{nightly(1, "aaa", "main"), nightly(2, "bbb", "main")}, []string{"aaa", "bbb"}},
		{[]*results.Run{nightly(1, "aaa", "main"), nightly(2, "bbb", "fix")}, []string{"aaa, main", "bbb, fix"}},
		{[]*results.Run{nightly(1, "aaa", "main"), nightly(2, "bbb", "main"), nightly(3, "bbb", "main")}, []string{"aaa", "bbb, 2026-03-02", "bbb, 2026-03-03"}},
		{[]*results.Run{a100(), a100(simulated), a6000()}, []string{"A100", "A100 (simulated)", "A6000"}},
		{[]*results.Run{a100(scenario("chat")), a100(scenario("rag"))}, []string{"chat", "rag"}},
		{[]*results.Run{a100(cards(1)), a100(cards(2))}, []string{"A100", "2 × A100"}},
		{[]*results.Run{a100(), a100()}, []string{"acme-chat-24b_v1 #1", "acme-chat-24b_v1 #2"}},
	} {
		var got []string
		for _, r := range prepared(t, c.runs...) {
			got = append(got, r.label)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestTablesFitTheTerminal(t *testing.T) {
	runs := append(crowd(Crowd-2), a100(failedStress), a100(invalid(1), func(r *results.Record) {
		p := &r.Latencies[1]
		p.LatencyP99, p.TTFTP50, p.TPOTP50, p.OutputTokensPerSecond = new(119.5), new(12.345), new(0.1234), new(25000.0)
		p.BatchSize, p.Requests, p.Failed = 1024, 1000000, 100000
	}))
	for line := range strings.Lines(textOf(t, runs...) + textOf(t, crowd(30)...)) {
		inTable := strings.HasPrefix(line, " ") || strings.HasPrefix(line, "-")
		if inTable && utf8.RuneCountInString(strings.TrimSuffix(line, "\n")) > 100 {
			t.Errorf("too wide: %q", line)
		}
	}
}

func TestLongNameWrapsAfterAnUnderscore(t *testing.T) {
	got := wrap("output_tokens_per_second_per_user", func(line string) bool { return len(line) <= 31 })
	if want := []string{"output_tokens_per_second_per_", "user"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestThinITLHasOneNote(t *testing.T) {
	var limits table
	for _, gaps := range []float64{10, 20} {
		p := results.Point{Requests: 5, TTFTMean: new(1.0), ITLMean: new(1.0), LatencyMean: new(1 + gaps)}
		if got := limits.markThin(&p, "itl_p99", "1"); got != "1?" {
			t.Errorf("with %v gaps a reply, the cell is %q", gaps, got)
		}
	}
	// A p99 needs 299 values, which 30 replies of 10 gaps have.
	if want := []string{"? Too few requests to bound the p99 ITL: it needs about 30."}; !slices.Equal(limits.Notes, want) {
		t.Errorf("got %q, want %q", limits.Notes, want)
	}
}

func TestTerminalGetsNoControlCharacters(t *testing.T) {
	const awkward = "red\x1b[31m\u009b\a\r\u202e\xff"
	for _, runs := range [][]*results.Run{
		{a100(invalid(1), textEverywhere(awkward))},
		{a100(failedStress, textEverywhere(awkward))},
		{a100(invalid(1), textEverywhere(awkward)), a6000()},
	} {
		text := textOf(t, runs...)
		if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("unprintable output: %q", text)
		}
		if !strings.Contains(text, `red\x1b[31m`) {
			t.Errorf("the name is not spelled out in:\n%s", text)
		}
	}
}

func TestTextReturnsTheWritersError(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	if err := Text(writer, a100()); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}
