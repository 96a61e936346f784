package formats

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/results"
)

// GoBenchmark writes runs in Go's benchmark format, each under its own value of the key "run".
func GoBenchmark(w io.Writer, records ...*results.Record) error {
	text := goUnits(records...)
	for i, name := range subjects(records) {
		text += fmt.Sprintf("\nimported: %t\nsimulated: %t\nrun: %s\n", records[i].Imported != nil, records[i].Simulated, name) + goLines(records[i])
	}
	_, err := io.WriteString(w, text)
	return err
}

// GoComparison writes two sides for `benchstat -col side`. No other key may differ
// between them, since benchstat would then put them in separate tables.
func GoComparison(w io.Writer, baseline, candidate *results.Record) error {
	_, err := fmt.Fprintf(w, "# Compare with: benchstat -col side FILE\n%simported: %t\nsimulated: %t\n\nside: baseline\n%s\nside: candidate\n%s",
		goUnits(baseline, candidate), baseline.Imported != nil || candidate.Imported != nil, baseline.Simulated || candidate.Simulated, goLines(baseline), goLines(candidate))
	return err
}

func goUnits(records ...*results.Record) (text string) {
	for _, m := range tracked(records...) {
		text += fmt.Sprintf("Unit %s better=%s\n", m.BenchmarkUnit, map[bool]string{true: "higher", false: "lower"}[m.Better == results.Higher])
	}
	return text
}

// goLines gives a line for each point and repeat, whose iterations are its requests.
func goLines(r *results.Record) string {
	var out strings.Builder
	metrics := tracked(r)
	fmt.Fprintf(&out, "# %s\n", oneLine(r.SubmissionID))
	if r.Imported != nil {
		fmt.Fprintf(&out, "# imported from %s\n", oneLine(importedFrom(r)))
	}
	for _, point := range slices.Concat(r.Phases, r.Points()) {
		name := fmt.Sprintf("BenchmarkServe/batch=%d", point.BatchSize)
		switch {
		case point.Phase > 0:
			name = "BenchmarkServe/phase=" + strconv.Itoa(point.Phase)
		case point.Arrival == results.ArrivalPhases:
			name = "BenchmarkServe/phase=all"
		case point.Rate > 0:
			name = "BenchmarkServe/rate=" + strconv.FormatFloat(point.Rate, 'f', -1, 64)
		}
		if !point.Valid {
			fmt.Fprintf(&out, "# %s is invalid: %s\n", point.Label(), oneLine(point.InvalidReason))
			continue
		}
		repeats := point.Repeats
		if len(repeats) == 0 {
			repeats = []results.Point{point}
		}
		for _, repeat := range repeats {
			var values string
			for _, m := range metrics {
				if value := trackedValue(m, &repeat); value != nil {
					values += fmt.Sprintf("\t%.6g %s", *value, m.BenchmarkUnit)
				}
			}
			if values != "" {
				fmt.Fprintf(&out, "%s\t%d%s\n", name, repeat.Requests, values)
			}
		}
	}
	return out.String()
}
