package gate

import (
	"fmt"
	"slices"

	"github.com/servebench/servebench/internal/contrast"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
)

func checkBaseline(record *results.Record) error {
	if point := record.Faulty(); point != nil {
		return failure.Input("the baseline's point at %s is invalid (%s); measure the baseline again", point.Label(), point.InvalidReason)
	}
	if stage := require.Unfinished(record); stage != "" && record.Setup.Side != "" {
		return failure.Input("the baseline stopped in its stage %s, in a comparison that did not end; measure it again", stage)
	} else if stage != "" {
		return failure.Input("the baseline stopped in its stage %s; resume it, or measure it again", stage)
	}
	return nil
}

// judgeFault gives the verdict on a candidate that broke. One that was not measured is an error, and never a pass.
func (c *comparison) judgeFault() (broke bool, err error) {
	record := c.candidate
	switch point, stage := record.Faulty(), require.Unfinished(record); {
	case point != nil && (point.ClientAtFault() || record.Outcome == results.OutcomeNotMeasured):
		return true, fmt.Errorf("the candidate was not measured at %s: %s", point.Label(), point.InvalidReason)
	case point != nil && c.baselineFailsAlike(point) && c.Result != results.Fail:
		c.Result, c.Summary = results.Inconclusive, fmt.Sprintf(
			"The comparison is inconclusive: the candidate's point at %s is invalid (%s), and the baseline fails about as often there, or has slowed down too; lower the load.", point.Label(), point.InvalidReason)
	case point != nil:
		c.Result, c.Summary = results.Fail, fmt.Sprintf("The candidate fails at %s: %s.", point.Label(), point.InvalidReason)
	case stage == "stress" && record.Outcome == results.OutcomeModelFailed && len(record.Stress) > 0:
		c.Result, c.Summary = results.Fail, "The candidate fails its stress check: "+record.Stress[len(record.Stress)-1].Failures()+"."
	case stage != "":
		return true, fmt.Errorf("the candidate stopped in its stage %s, so it was not measured", stage)
	default:
		return false, nil
	}
	return true, nil
}

// baselineFailsAlike says that chance may have put only the candidate past the allowed share of failures,
// or that its requests time out on a machine that is slowing the baseline too.
func (c *comparison) baselineFailsAlike(theirs *results.Point) bool {
	i := slices.IndexFunc(c.baseline.Points(), func(p results.Point) bool { return p.Label() == theirs.Label() })
	if i < 0 {
		return false
	}
	ours := &c.baseline.Points()[i]
	if theirs.Failed > 0 && theirs.Errors[results.ClassTimeout] == theirs.Failed && slowedDown(ours) {
		return true
	}
	return ours.Failed > 0 && theirs.Failed < theirs.Requests && !countFailures(contrast.Pair{Baseline: ours, Candidate: theirs}).roseBeyond(guardBudget)
}

// slowedDown compares a point's last round with its first, by their medians, which a few slow requests do not move.
func slowedDown(point *results.Point) bool {
	if len(point.Repeats) < 2 {
		return false
	}
	first, last := point.Repeats[0].LatencyP50, point.Repeats[len(point.Repeats)-1].LatencyP50
	return first != nil && last != nil && *last > contrast.UnsteadySpeed**first
}
