package contrast

import (
	"math"

	"github.com/servebench/servebench/results"
)

// UnsteadySpeed is the factor by which the answer of a server whose speed changed may be off.
const UnsteadySpeed = 2

// Reach is a throughput at the limits, with its standard errors below and above as log ratios.
// Where the sweep never reached the limits, nothing bounds it from above.
type Reach struct {
	results.SLO
	// Value is zero if no load kept the limits.
	Value        float64
	below, above float64
	known        bool
	slack        slack
}

// ReachOf judges a run by the given limits, which need not be its own.
func ReachOf(record *results.Record, limits results.Limits) Reach {
	answer := limits.Answer(record.Points())
	r := reachOf(answer, record.Points())
	if r.SLO = answer; r.Value > 0 {
		low, high := record.AnswerRange(limits, r.Value)
		r.slack = slackAround(r.Value, low, high)
	}
	return r
}

func reachOf(answer results.SLO, points []results.Point) (r Reach) {
	const standardErrors = 1.96
	switch {
	case answer.Throughput != nil && answer.Interval != nil:
		value, ends := *answer.Throughput, answer.Interval
		return Reach{Value: value, below: max(math.Log(value/ends[0]), 0) / standardErrors, above: max(math.Log(ends[1]/value), 0) / standardErrors, known: true}
	case answer.Throughput != nil:
		return Reach{Value: *answer.Throughput}
	case answer.AtLeast == nil:
		return r
	}
	r = Reach{Value: *answer.AtLeast, above: math.Inf(1)}
	for _, point := range points {
		if stdErr, known := point.StdErr[results.MeanLatency]; known && point.Valid && point.LatencyMean != nil && point.Throughput != nil && point.Served() == r.Value {
			r.below, r.known = max(stdErr / *point.LatencyMean, point.StdErr[results.Throughput]/r.Value, results.LeastDoubt/standardErrors), true
		}
	}
	return r
}

// Drift is how far a search's figures may be off because its server changed speed, as a log ratio.
func (r Reach) Drift() float64 {
	if r.Steady != nil && !*r.Steady {
		return math.Log(UnsteadySpeed)
	}
	return 0
}

// Against compares two throughputs at the limits, which must both be above zero.
func (r Reach) Against(baseline Reach, drift float64) Estimate {
	e := Estimate{Worse: math.Log(baseline.Value / r.Value), Drift: drift, rounds: 1}
	if baseline.known && r.known {
		// The intervals have their own allowance for few samples; this is for their being estimates.
		e.Freedom = 30
	}
	e.StdErr, e.stdErrUp = math.Hypot(baseline.below, r.above), math.Hypot(baseline.above, r.below)
	e.allowForClient(baseline.slack, r.slack, true, 1)
	return e
}
