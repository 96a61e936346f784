package report

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/servebench/servebench/results"
)

func withTelemetry(r *results.Record) {
	r.Latencies[0].GPU = &results.GPUUsage{
		Cards: 2, Utilization: new(0.975), MemoryBytesMax: new(150.0 * (1 << 30)), PowerWatts: new(780.4), EnergyJoules: new(46824.0),
		JoulesPerRequest: new(1500.2), JoulesPerOutputToken: new(2.93), SMClockMHz: new(1410.0), Throttled: new(0.25),
		ThrottleReasons: []string{"power", "thermal", "hardware"},
	}
	r.Latencies[1].Server = &results.ServerUsage{Replicas: 1, RunningMean: new(23.5), KVUseMax: new(0.81), Preemptions: new(0.0)}
}

func TestTelemetryTables(t *testing.T) {
	text := textOf(t, a100(withTelemetry))
	page, err := Options{}.renderPage(prepared(t, a100(withTelemetry, simulated)), drawings{})
	if err != nil {
		t.Fatal(err)
	}
	cells := regexp.MustCompile(`(<[^>]*>|\s)+`).ReplaceAllString(text+string(page), " ")
	for _, want := range []string{
		" 1 97.5 150.0 780 1500 2.93 1410 25.0 power, thermal", " 3 - - - - - - - - ", "sums over 2 cards",
		"GPU use by batch size (simulated)", " 1 97.5 - 150.0 780 46.82 1500 2.93 1410 - - 25.0 ",
		"Inside the server by batch size (simulated)", " 3 23.50 - - - 81.0 0 - ",
	} {
		if !strings.Contains(cells, want) {
			t.Errorf("%q is missing from\n%s", want, text)
		}
	}
	for line := range strings.Lines(between(text, "GPU use", "Busy is")) {
		if utf8.RuneCountInString(line) > terminalWidth+1 {
			t.Errorf("too wide: %q", line)
		}
	}
	if strings.Contains(text, "Inside the server") {
		t.Error("the server's table is in the terminal")
	}
}

func TestTelemetryWithoutFiguresMakesNoTable(t *testing.T) {
	page, err := Options{}.renderPage(prepared(t, a100(func(r *results.Record) {
		r.Latencies[0].GPU, r.Latencies[0].Server = &results.GPUUsage{Cards: 1}, &results.ServerUsage{Replicas: 1}
	})), drawings{})
	if err != nil || strings.Contains(string(page), "GPU use") || strings.Contains(string(page), "Inside the server") {
		t.Errorf("an empty table, or %v", err)
	}
}
