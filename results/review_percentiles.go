package results

import "fmt"

// thinPercentiles applies 1 - p^n >= 95%: the count at which the slowest request
// is likely to lie beyond percentile p.
var thinPercentiles = check{
	code: "thin_percentile",
	find: func(r *Record) []Warning {
		for _, point := range r.Points() {
			if point.Valid && r.decides(&point) && point.Requests > 0 && point.Requests-point.Failed < 299 {
				return []Warning{{}}
			}
		}
		return nil
	},
	word: func(r *Record, _ Warning) string {
		return fmt.Sprintf("Too few requests to bound p99: p90 needs 29 and p99 299. %s.", r.measureLonger())
	},
}
