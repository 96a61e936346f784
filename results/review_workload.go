package results

import (
	"fmt"
	"slices"
)

var unseenClass = check{
	code: "unseen_class",
	find: func(r *Record) (warnings []Warning) {
		points := r.Points()
		for _, class := range r.Mix {
			i := slices.IndexFunc(points, func(p Point) bool {
				part := p.Class(class.Name)
				return p.Valid && part != nil && part.Requests == 0 && r.decides(&p)
			})
			if i >= 0 {
				w := warningAt(&points[i], nil)
				w.Detail = class.Name
				warnings = append(warnings, w)
			}
		}
		return warnings
	},
	word: func(r *Record, w Warning) string {
		return fmt.Sprintf("%s no request of the class %s was measured, so the figures there are those of a mix without it. %s.", w.point().opening(), w.Detail, r.measureLonger())
	},
}

// coldPrefixes finds a pool that was still being sent for the first time. Later points then find more of it cached than earlier ones.
var coldPrefixes = check{
	code: "cold_prefixes",
	find: atPoints(func(r *Record, p *Point) (bool, values) {
		if !p.Valid || !r.decides(p) {
			return false, nil
		}
		for _, class := range r.Mix {
			if part := p.Class(class.Name); part != nil {
				if found, v := part.missesPrefixes(class.Workload); found {
					return true, v
				}
			}
		}
		if len(r.Mix) > 0 {
			return false, nil
		}
		return p.missesPrefixes(r.Workload)
	}),
	word: func(r *Record, w Warning) string {
		return fmt.Sprintf("%s about %.0f%% of the prompts had a shared prefix that had not been sent before, so the cache was colder than under lasting traffic. "+
			"%s, or lower --prefixes (workload.prefixes).", w.point().opening(), 100*w.Values["share"], r.measureLonger())
	},
}

// missesPrefixes leaves out conversations, whose earlier turns are reusable too, and requests of several texts.
func (p *Point) missesPrefixes(w Workload) (bool, values) {
	const allowed = 0.1
	if w.Prefixes < 2 || w.Turns > 1 || w.Inputs > 0 || w.ReusePrompts || p.InputTokensMean == nil {
		return false, nil
	}
	share := 1 - *orBlank(p.IdealCacheHitRate)**p.InputTokensMean/float64(w.SharedPrefix)
	return share > allowed, values{"share": share}
}
