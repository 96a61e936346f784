// Package report turns stored runs into charts and one offline HTML page, as `bench report` does.
// It measures nothing: every figure comes from a run's folder.
package report

import (
	"github.com/servebench/servebench/internal/report"
	"github.com/servebench/servebench/results"
)

// Options hold what a report needs and the runs do not say. The zero value is ready to use.
type Options struct {
	// HourlyPrices replaces the prices in the records. A key is a GPU's name, with the price
	// of one GPU, or a run's id, with that of its whole deployment.
	HourlyPrices map[string]float64
	// WantedRate is the requests a second for which replicas, GPUs and costs are planned.
	WantedRate float64
	// Headroom is the share of each replica's throughput that a plan leaves unused, from 0 to under 1; nil means 0.2.
	Headroom *float64
	// Spares is the replicas that it adds; nil means 1.
	Spares *int
}

// Write puts report.html and the charts of one or more runs, as PNG and SVG, into dir, which
// it creates if need be. Each file is written whole or not at all. A chart with
// nothing to show is left out, and an earlier report's copy of it is removed. If a file
// that no report put there is in the way, nothing is written.
func (o Options) Write(dir string, runs ...*results.Run) error {
	return report.Options{HourlyPrices: o.HourlyPrices, WantedRate: o.WantedRate, Headroom: o.Headroom, Spares: o.Spares}.Write(dir, runs...)
}
