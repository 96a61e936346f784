package results

import (
	"fmt"
	"slices"
)

var syntheticSpeculation = check{
	code: "synthetic_speculation",
	find: func(r *Record) []Warning {
		i := slices.IndexFunc(r.Points(), func(p Point) bool { return p.Server != nil && p.Server.AcceptanceLength != nil })
		if i < 0 || r.Workload.Source != "synthetic" && !r.Workload.SyntheticText {
			return nil
		}
		p := &r.Points()[i]
		return []Warning{warningAt(p, values{"acceptance_length": *p.Server.AcceptanceLength})}
	},
	word: func(r *Record, w Warning) string {
		cause, remedy := "random words", "--dataset (workload.dataset)"
		if r.Workload.Output == "forced" {
			cause, remedy = cause+", and replies forced past their end,", remedy+" and --output natural"
		}
		return fmt.Sprintf("The server uses speculative decoding, with an acceptance length of %.2f at %s. Drafts for %s are accepted "+
			"more or less often than for real text, so its speed here may be far from that on your traffic. Measure with %s.",
			w.Values["acceptance_length"], w.label(), cause, remedy)
	},
}
