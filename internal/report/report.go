// Package report turns stored runs, verdicts and trends into terminal tables, charts and offline
// HTML pages. It measures nothing: every figure comes from a run's folder.
//
// A figure that is null is shown as a dash, a simulated, imported or predicted run says so wherever
// it appears, and text from a record is never taken for markup or an escape code.
package report

import (
	"fmt"
	"io"

	"github.com/servebench/servebench/internal/io/outfile"
	"github.com/servebench/servebench/results"
)

const pageFile = "report.html"

// Options hold what a report needs and the runs do not say. The zero value is ready to use.
type Options struct {
	// HourlyPrices replaces the prices in the records. A key is a card's name, with the price
	// of one card, or a run's id, with that of its whole deployment.
	HourlyPrices map[string]float64
	// WantedRate is the requests a second for which replicas, GPUs and costs are planned.
	WantedRate float64
	// Headroom is the share of each replica's throughput that a plan leaves unused, from 0 to under 1; nil means 0.2.
	Headroom *float64
	// Spares is the replicas that it adds; nil means 1.
	Spares *int
	// Slices adds a table of them to Text.
	Slices bool
	// State, if set, tells of a run without an outcome whether it is "running" or was "killed".
	State func(*results.Run) string
}

// Write is Options.Write without options.
func Write(dir string, runs ...*results.Run) error { return Options{}.Write(dir, runs...) }

// Text is Options.Text without options.
func Text(w io.Writer, runs ...*results.Run) error { return Options{}.Text(w, runs...) }

// Write puts report.html and the charts of one or more runs, as PNG and SVG, into dir, which
// it creates if need be. Each file is written whole or not at all. A chart with
// nothing to show is left out, and an earlier report's copy of it is removed. If a file
// that no report put there is in the way, nothing is written.
func (o Options) Write(dir string, runs ...*results.Run) error {
	shown, err := o.prepare(runs)
	if err != nil {
		return err
	}
	drawn := drawAll(shown)
	html, err := o.renderPage(shown, drawn)
	if err != nil {
		return fmt.Errorf("make %s: %w", pageFile, err)
	}
	pictures := drawn.shared
	if len(shown) == 1 {
		pictures = append(pictures, drawn.own[shown[0]]...)
	}
	return writeFolder(dir, outfile.Page{Name: pageFile, HTML: html, IsChart: isChartFile}, pictures)
}

// Text prints runs for a terminal, without colour. For one run it prints the
// stress attempts, the points and the answer in a sentence. For several it prints
// each run's points and answer, and ends with a table that compares them. For a Crowd it prints only the best.
// Predictions follow, by themselves.
func (o Options) Text(w io.Writer, runs ...*results.Run) error {
	shown, err := o.prepare(runs)
	if err != nil {
		return err
	}
	render := o.renderText
	if isCrowd(shown) {
		render = crowdText
	}
	var text string
	if others := withoutPredictions(shown); len(others) > 0 {
		if text, err = render(others); err != nil {
			return err
		}
	}
	if all := predictions(shown); len(all) > 0 {
		predicted, err := predictionText(all, twinTables(shown))
		if err != nil {
			return err
		}
		text = joinPresent("\n", text, predicted+"\n")
	}
	_, err = io.WriteString(w, text)
	return err
}
