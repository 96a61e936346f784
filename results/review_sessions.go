package results

import (
	"fmt"
	"math"
)

// atypicalShare is how far the measured prompts' mean length may be from that of the whole sessions.
const atypicalShare = 0.1

// pause is what a worker's time for each request holds beyond the latency. Sub-agents that run side by side shorten it.
func (p *Point) pause() float64 { return p.ThinkMean - p.OverlapMean }

var atypicalTurns = check{
	code: "atypical_turns",
	find: atPoints(func(r *Record, p *Point) (bool, values) {
		whole := r.Workload.SessionInputMean
		if !p.Valid || whole == 0 || p.InputTokensMean == nil || !r.decides(p) {
			return false, nil
		}
		return math.Abs(*p.InputTokensMean/whole-1) > atypicalShare, values{"measured": *p.InputTokensMean, "whole": whole}
	}),
	word: func(r *Record, w Warning) string {
		return fmt.Sprintf("%s the measured prompts had %.0f tokens on average, and those of the whole sessions have %.0f, so the window did not see a typical part of them. %s.",
			w.point().opening(), w.Values["measured"], w.Values["whole"], r.measureLonger())
	},
}
