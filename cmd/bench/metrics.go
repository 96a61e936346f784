package main

import (
	"fmt"
	"strings"

	"github.com/servebench/servebench/results"
)

// metricHelp lists what --metric takes, of the metrics that suit the command.
func metricHelp(suits func(results.Metric) bool) string {
	var text strings.Builder
	line := func(name results.Figure, meaning string) { fmt.Fprintf(&text, "\n  %-34s %s", name, meaning) }
	text.WriteString("Metrics for --metric:")
	for _, m := range results.Metrics() {
		switch {
		case !suits(m):
		case m.Timing == nil:
			line(m.Name, m.Label+", in "+string(m.Unit))
		case m.Percentile == 0:
			line(m.Name+", "+m.Timing.Figure(95)+", ...", "mean or any percentile of "+m.Timing.Label+"; write 99.9 as p99_9")
		}
	}
	return text.String()
}
