package results

import (
	"fmt"
	"slices"
)

func (w Workload) randomWords() bool { return w.Source == "synthetic" || w.SyntheticText }

var syntheticSpeculation = check{
	code: "synthetic_speculation",
	find: func(r *Record) []Warning {
		i := slices.IndexFunc(r.Points(), func(p Point) bool { return p.Server != nil && p.Server.Speculates })
		if i < 0 || !r.Workload.randomWords() && !slices.ContainsFunc(r.Mix, func(c Class) bool { return c.Workload.randomWords() }) {
			return nil
		}
		p, found := &r.Points()[i], values{}
		if length := p.Server.AcceptanceLength; length != nil {
			found["acceptance_length"] = *length
		}
		return []Warning{warningAt(p, found)}
	},
	word: func(r *Record, w Warning) string {
		seen, cause, remedy := "but made no drafts", "random words", "--dataset (workload.dataset)"
		if length, drafted := w.Values["acceptance_length"]; drafted {
			seen = fmt.Sprintf("with an acceptance length of %.2f", length)
		}
		if r.Workload.Output == "forced" {
			cause, remedy = cause+", and replies forced past their end,", remedy+" and --output natural"
		}
		return fmt.Sprintf("The server uses speculative decoding, %s %s. With %s drafts succeed more or less often than with real text, "+
			"so its speed here may be far from that on your traffic. Measure with %s.", seen, w.point().Place(), cause, remedy)
	},
}
