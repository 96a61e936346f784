package gate

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/servebench/servebench/internal/contrast"
	"github.com/servebench/servebench/results"
)

// limitsOf gives the tighter of the runs' limits on each figure.
func limitsOf(records ...*results.Record) results.Limits {
	all := results.Limits{}
	for _, record := range records {
		if record.SLO == nil {
			continue
		}
		for figure, limit := range record.SLO.All() {
			all[figure] = min(cmp.Or(all[figure], limit), limit)
		}
	}
	return all
}

// applyLimit tells a test how its figure stands to its limit, and says so if only the candidate breaks it.
func (c *comparison) applyLimit(t *test, name string, pairs []contrast.Pair) (broken string) {
	figure := results.Figure(name)
	limit, limited := c.limits[figure]
	if !limited {
		return ""
	}
	headroom := math.Inf(1)
	for _, p := range pairs {
		ours, theirs := p.Baseline.Figure(figure), p.Candidate.Figure(figure)
		if ours == nil || theirs == nil {
			return ""
		}
		low, high := p.Candidate.ServerRange(figure)
		// A search dwells on the loads at the limit, and its answer says what was lost there.
		if headroom = min(headroom, math.Log(limit/high)); len(pairs) == 1 && (!c.answered || c.answerLost) && *ours <= limit && low > limit {
			t.breaksLimit, broken = true, fmt.Sprintf("the candidate's %.4g s breaks the limit of %g s, which the baseline keeps", *theirs, limit)
		}
	}
	// A percentile is too noisy to bound within a few percent, and what its limit asks is that it be kept.
	if !slices.Contains(c.rules.gated(), name) {
		t.headroom = headroom
	}
	return broken
}
