package report

import (
	"encoding/xml"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/servebench/servebench/results"
)

func TestVerdictTextFitsAndLeadsWithGatedRows(t *testing.T) {
	change := func(figure, at string, result results.Result) results.Change {
		return results.Change{Figure: figure, At: at, Unit: "s", Baseline: new(0.5), Candidate: new(0.9), Change: new(0.8), Interval: &[2]float64{-0.105, 1.705}, Result: result}
	}
	long := strings.Repeat("--argument=\x1b[2J", 20)
	var out strings.Builder
	err := VerdictText(&out, results.Verdict{
		Result: results.Inconclusive, Summary: "Unsure.", Simulated: true, Baseline: long, Candidate: long,
		Changes: []results.Change{
			change("ttft_mean", "", ""), change("ttft_mean", "batch size 7", ""), change("gpu.joules_per_output_token", "batch size 128", results.Inconclusive),
		},
		Differences: []results.Difference{{Name: "arguments", Baseline: long, Candidate: long}},
	})
	text := out.String()
	for line := range strings.SplitSeq(text, "\n") {
		if utf8.RuneCountInString(line) > 100 {
			t.Errorf("too wide: %s", line)
		}
	}
	if err != nil || strings.Contains(text, "\x1b") || strings.Contains(text, "batch 7") || strings.Index(text, "ttft_mean") < strings.Index(text, "gpu.") ||
		!strings.Contains(text, "500.0 ms   900.0 ms  +80.0%  -10.5% to +170.5%") || !strings.HasSuffix(text, "\nINCONCLUSIVE (simulated): Unsure.\n") {
		t.Errorf("%v\n%s", err, text)
	}
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	for text, want := range map[string]string{
		"latency_p90@5 rose: 1.5 s (+2.0%).": "latency_p90@5 rose: 1.5 s (+2.0%).",
		"<img src=x> [a](b) *c* _d_ `e` f|g": "\\<img src=x\\> \\[a\\](b) \\*c\\* \\_d\\_ \\`e\\` f\\|g",
		"# a\n\nb":                           `\# a  b`,
		"1. a":                               `1\. a`,
		"/merge":                             `\/merge`,
		"ask @team of #12 at http://a":       "ask @&#8288;team of #&#8288;12 at http:&#8288;//a",
	} {
		if got := escapeMarkdown(text); got != want {
			t.Errorf("%q gives %q, not %q", text, got, want)
		}
	}
	var out strings.Builder
	err := VerdictMarkdown(&out, results.Verdict{Differences: []results.Difference{{Name: "arguments", Baseline: "<b>", Candidate: "`a|b"}}})
	if err != nil || !strings.Contains(out.String(), "| arguments | `<b>` | \\`a\\|b |") {
		t.Errorf("%v\n%s", err, &out)
	}
}

func TestJUnitHidesNoVerdict(t *testing.T) {
	const summary = `It said "</failure>]]>&".`
	for _, c := range []struct {
		result, inconclusiveAs results.Result
		element                string
	}{
		{results.Pass, "", "system-out"}, {results.Fail, results.Pass, "failure"}, {results.Inconclusive, "", "error"},
		{results.Inconclusive, results.Pass, "skipped"}, {results.Inconclusive, results.Fail, "failure"},
	} {
		var out strings.Builder
		var got struct {
			Cases []struct {
				Time  string `xml:"time,attr"`
				Child struct {
					XMLName xml.Name
					Text    string `xml:",chardata"`
				} `xml:",any"`
			} `xml:"testsuite>testcase"`
		}
		err := VerdictJUnit(&out, c.inconclusiveAs, results.Verdict{Result: c.result, Summary: summary, Candidate: "\x00\xff\ufffe"})
		if err != nil || xml.Unmarshal([]byte(out.String()), &got) != nil || len(got.Cases) != 1 || got.Cases[0].Time != "0" ||
			got.Cases[0].Child.XMLName.Local != c.element || !strings.HasSuffix(got.Cases[0].Child.Text, summary) {
			t.Errorf("%v: %v\n%s", c, err, &out)
		}
	}
}

func TestNoBaselineIsNeitherPassNorFail(t *testing.T) {
	none := results.Verdict{Result: results.NoBaseline, Summary: "Nothing was compared."}
	var text, markdown strings.Builder
	if VerdictText(&text, none) != nil || VerdictMarkdown(&markdown, none) != nil ||
		text.String() != "NO BASELINE: Nothing was compared.\n" || !strings.Contains(markdown.String(), "Performance gate: no baseline\n") {
		t.Errorf("%s%s", &text, &markdown)
	}
	for treatAs, want := range map[results.Result]string{
		"": `failures="0" errors="0" skipped="1"`, results.Pass: `failures="0" errors="0" skipped="0"`, results.Fail: `failures="1" errors="0" skipped="0"`,
	} {
		var out strings.Builder
		if err := VerdictJUnit(&out, treatAs, none); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("as %q: %v\n%s", treatAs, err, &out)
		}
	}
}

func TestAComparisonNamesBothRuns(t *testing.T) {
	decided := results.Verdict{
		Result: results.Pass, Baseline: "m_v1", Candidate: "m_v1",
		BaselineRun:  &results.Provenance{RunID: "20260301-020000-aaaaaaaa", Name: "serving", Commit: strings.Repeat("1a", 20), Branch: "main"},
		CandidateRun: &results.Provenance{RunID: "20260302-020000-bbbbbbbb", Commit: "v2\x1b", Branch: "`<b>|@team"},
	}
	var text, markdown, junit strings.Builder
	if VerdictText(&text, decided) != nil || VerdictMarkdown(&markdown, decided) != nil || VerdictJUnit(&junit, "", decided) != nil {
		t.Fatal("cannot write")
	}
	for _, out := range []string{text.String(), markdown.String(), junit.String()} {
		for _, want := range []string{"serving", "1a1a1a1", "main", "20260301-020000-aaaaaaaa", "m_v1", "v2", "team", "20260302-020000-bbbbbbbb"} {
			if !strings.Contains(out, want) || strings.Contains(out, "\x1b") || strings.Contains(out, "1a1a1a1a") {
				t.Errorf("want %s in\n%s", want, out)
			}
		}
	}
	if !strings.Contains(markdown.String(), "| \\`\\<b\\>\\|@&#8288;team |") {
		t.Errorf("the branch is markup in\n%s", &markdown)
	}
	decided.Method, decided.CandidateRun.Commit = "paired", decided.BaselineRun.Commit
	if subject := (verdict{&decided}).subject(); !strings.HasSuffix(subject, " against serving (20260301-020000-aaaaaaaa)") {
		t.Errorf("a live baseline bears its job's commit: %s", subject)
	}
}
