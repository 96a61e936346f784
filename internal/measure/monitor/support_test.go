package monitor

import (
	"io"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/results"
)

func start(t *testing.T, options Options) *Monitor {
	t.Helper()
	m := Start(t.Context(), options)
	t.Cleanup(m.Stop)
	return m
}

// measure lets a series pass, and returns its window.
func measure(series string, warmUp, seconds float64) results.Window {
	window := results.Window{Series: series, Origin: time.Now(), Open: warmUp, Close: warmUp + seconds}
	time.Sleep(time.Duration((window.Close + 2) * float64(time.Second)))
	return window
}

func described(m *Monitor, windows ...results.Window) *results.Point {
	point := &results.Point{BatchSize: 4, Windows: windows, Throughput: new(2.0), OutputTokensPerSecond: new(500.0)}
	m.Describe(point)
	return point
}

func near(t *testing.T, name string, got *float64, want, tolerance float64) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is null, want %g", name, want)
	} else if math.Abs(*got-want) > tolerance+1e-9*want {
		t.Errorf("%s is %g, want %g", name, *got, want)
	}
}

func null(t *testing.T, name string, figures ...*float64) {
	t.Helper()
	for i, figure := range figures {
		if figure != nil {
			t.Errorf("%s: figure %d is %g, want null", name, i, *figure)
		}
	}
}

// noted checks that the one note holds the text, or for no text that there is none.
func noted(t *testing.T, m *Monitor, text string) {
	t.Helper()
	if notes := m.Notes(); len(notes) != min(len(text), 1) || text != "" && !strings.Contains(notes[0], text) {
		t.Errorf("the notes are %q, want %q", notes, text)
	}
}

// timed serves a page that depends on the seconds since now.
func timed(page func(seconds float64) string) http.HandlerFunc {
	began := time.Now()
	return func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, page(time.Since(began).Seconds()))
	}
}
