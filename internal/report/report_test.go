package report

import (
	"encoding/xml"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/servebench/servebench/results"
)

// written writes a report and returns its page.
func written(t *testing.T, dir string, runs ...*results.Run) string {
	t.Helper()
	if err := Write(dir, runs...); err != nil {
		t.Fatal(err)
	}
	html, err := os.ReadFile(filepath.Join(dir, "report.html"))
	if err != nil {
		t.Fatal(err)
	}
	return string(html)
}

// pageOf skips the PNGs, which are slow under the race detector.
func pageOf(t *testing.T, stored ...*results.Run) string {
	t.Helper()
	runs := prepared(t, stored...)
	html, err := Options{}.renderPage(runs, drawAll(runs))
	if err != nil {
		t.Fatal(err)
	}
	return string(html)
}

func filesIn(t *testing.T, dir string) []string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestWriteDrawsTheChartsThatHaveData(t *testing.T) {
	allFailed := func(r *results.Record) {
		r.Latencies = []results.Point{{BatchSize: 1, Throughput: new(0.0), Requests: 9, Failed: 9}}
	}
	for name, c := range map[string]struct {
		run    *results.Run
		charts []string
	}{
		"one point":  {sweepRun("a100", a100Rows[:1]), []string{"latency", "stages", "stress", "throughput", "tradeoff"}},
		"all failed": {a100(allFailed), []string{"stages", "stress"}},
		"no point":   {a100(nothing), nil},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "new", "folder")
			html := written(t, dir, c.run)
			files := []string{"report.html"}
			for _, name := range c.charts {
				files = append(files, name+".png", name+".svg")
			}
			slices.Sort(files)
			if got := filesIn(t, dir); !slices.Equal(got, files) {
				t.Fatalf("wrote %v, want %v", got, files)
			}
			if got := strings.Count(html, "<figure"); got != len(c.charts) {
				t.Errorf("the page has %d charts", got)
			}
			for _, name := range c.charts {
				file, err := os.Open(filepath.Join(dir, name+".png"))
				if err != nil {
					t.Fatal(err)
				}
				if _, err := png.Decode(file); err != nil {
					t.Errorf("%s: %v", name, err)
				}
				file.Close()
			}
		})
	}
}

func TestWriteRemovesOnlyItsOwnStaleCharts(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "mine.png"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	written(t, dir, a100())
	written(t, dir, a100(nothing))
	if got, want := filesIn(t, dir), []string{"mine.png", "report.html"}; !slices.Equal(got, want) {
		t.Errorf("left %v, want %v", got, want)
	}
}

func TestFailedWriteNamesTheFileAndLeavesNoPart(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "report.html"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := Write(dir, a100(nothing)); err == nil || !strings.Contains(err.Error(), "report.html") {
		t.Errorf("got %v", err)
	}
	if got := filesIn(t, dir); len(got) != 1 {
		t.Errorf("left %v", got)
	}
}

func TestMissingRunsAreRefused(t *testing.T) {
	if Write(t.TempDir()) == nil || Text(io.Discard) == nil || Text(io.Discard, a100(), nil) == nil {
		t.Error("a report was made of no run")
	}
}

func TestRecordsAreLeftAsTheyWere(t *testing.T) {
	unsorted := func() *results.Run {
		r := a100()
		r.Record.SLO = nil
		slices.Reverse(r.Record.Latencies)
		return r
	}
	r := unsorted()
	textOf(t, r)
	if diff := cmp.Diff(unsorted().Record, r.Record); diff != "" {
		t.Error(diff)
	}
}

func TestPageKeepsItsOrder(t *testing.T) {
	warned := func(r *results.Record) { r.Warnings = []string{"Latency drifted."} }
	rest := pageOf(t, a100(invalid(4), warned), a6000())
	for _, part := range []string{
		"A100 serves the most", "Latency drifted. [A100]", "Throughput within the limits", "<svg", "serves 1.34",
		"Latency and throughput by batch size", "Errors by class", "http_5xx", "HTTP 500: out of memory",
		"Stress check", "Stages", "Set-up", "Environment",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing or out of order", part)
		}
	}
}

func TestEveryTableOfASimulatedRunSaysSo(t *testing.T) {
	html := pageOf(t, a100(simulated, invalid(4)), a6000())
	if title := between(html, "<title>", "</title>"); !strings.HasPrefix(title, "Partly simulated") {
		t.Errorf("title %q", title)
	}
	sections := strings.Split(html, `<details class="run"`)[1:]
	for i, want := range []struct {
		tables    int
		simulated bool
	}{{6, true}, {5, false}} {
		captions := regexp.MustCompile(`class="caption">[^<]*`).FindAllString(sections[i], -1)
		if len(captions) != want.tables {
			t.Errorf("run %d has tables %q", i, captions)
		}
		for _, caption := range captions {
			if strings.HasSuffix(caption, "(simulated)") != want.simulated {
				t.Errorf("run %d has the caption %q", i, caption)
			}
		}
	}
}

func TestNamesAndErrorsStayTextInThePage(t *testing.T) {
	const name = `"></text></svg></title><blink>style="#1F2328"`
	html := pageOf(t, a100(invalid(1), textEverywhere(name)), a6000())
	if strings.Contains(strings.ToLower(html), "<blink") {
		t.Error("a name became markup")
	}
	for file, c := range chartsOf(prepared(t, a100(invalid(1), textEverywhere(name+"\x00\uffff")), a6000())) {
		svg, err := c.svg()
		if err != nil {
			t.Fatal(err)
		}
		var picture struct {
			Texts []string `xml:"g>text"`
		}
		if err := xml.Unmarshal(svg, &picture); err != nil || !strings.Contains(strings.ToLower(strings.Join(picture.Texts, "")), "<blink>") {
			t.Errorf("%s.svg does not show the name as it was typed (error %v)", file, err)
		}
	}
}
