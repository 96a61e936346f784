// Package report turns stored runs into terminal tables, charts and one offline
// HTML page. It measures nothing: every figure comes from a run's record.
//
// A figure that is null is shown as a dash, a simulated run says so wherever it
// appears, and text from a record is never taken for markup or an escape code.
package report

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/servebench/servebench/results"
)

const pageFile = "report.html"

// chartKinds lists every chart, in the page's order. Write owns these file names.
var chartKinds = []struct {
	file  string
	build func([]*run) *chart
}{
	{"latency.png", latency.chart(byBatch)},
	{"throughput.png", throughputChart(byBatch)},
	{"ttft.png", ttft.chart(byBatch)},
	{"tpot.png", tpot.chart(byBatch)},
	{"rate-latency.png", latency.chart(byRate)},
	{"rate-throughput.png", throughputChart(byRate)},
	{"rate-ttft.png", ttft.chart(byRate)},
	{"rate-tpot.png", tpot.chart(byRate)},
	{"rate-send-lag.png", sendLagChart},
}

// Write puts report.html and the PNG charts of one or more runs into dir, which
// it creates if need be. Each file is written whole or not at all. A chart with
// nothing to show is left out, and an earlier report's copy of it is removed.
func Write(dir string, runs ...*results.Run) error {
	shown, err := prepare(runs)
	if err != nil {
		return err
	}

	// Everything is drawn before anything is written, so a failure leaves an earlier report as it was.
	var charts []*chart
	images := map[string][]byte{}
	for _, kind := range chartKinds {
		c := kind.build(shown)
		if c.empty() {
			continue
		}
		charts = append(charts, c)
		if images[kind.file], err = c.png(); err != nil {
			return fmt.Errorf("draw %s: %w", kind.file, err)
		}
	}
	html, err := renderPage(shown, charts)
	if err != nil {
		return fmt.Errorf("make %s: %w", pageFile, err)
	}

	if err := os.MkdirAll(dir, 0o777); err != nil {
		return fmt.Errorf("create the report's folder: %w", err)
	}
	for _, kind := range chartKinds {
		path := filepath.Join(dir, kind.file)
		if image, drawn := images[kind.file]; drawn {
			if err := writeWhole(path, image); err != nil {
				return err
			}
		} else if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("remove an earlier report's chart: %w", err)
		}
	}
	return writeWhole(filepath.Join(dir, pageFile), html)
}

// Text prints runs for a terminal, without colour. For one run it prints the
// stress attempts, the points and the answer in a sentence. For several it prints
// each run's points and answer, and ends with a table that compares them.
func Text(w io.Writer, runs ...*results.Run) error {
	shown, err := prepare(runs)
	if err != nil {
		return err
	}
	text, err := renderText(shown)
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, text)
	return err
}

func writeWhole(path string, data []byte) error {
	if err := renameio.WriteFile(path, data, 0o666, renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}
