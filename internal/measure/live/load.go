package live

import (
	"fmt"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// load is what is being offered at a moment.
type load struct {
	label string
	// rate is nil unless the load is a known rate.
	rate      *float64
	batchSize int
	// timed is set among phases, of which phase counts from 1, and is 0 in the warm-up. left is the time until the last one ends.
	timed bool
	phase int
	left  time.Duration
}

func (l load) level() float64 {
	if l.rate != nil {
		return *l.rate
	}
	return float64(l.batchSize)
}

// loadOf goes by the clock, so that it is right also while no request ends.
func loadOf(loop loadgen.Loop, label string, origin, now time.Time) load {
	switch loop := loop.(type) {
	case loadgen.ClosedLoop:
		return load{label: label, batchSize: loop.Workers}
	case loadgen.OpenLoop:
		if loop.Arrival != loadgen.Ramp {
			return load{label: label, rate: &loop.Rate}
		}
	case loadgen.Phases:
		if !origin.IsZero() {
			return phaseAt(loop, now.Sub(origin)-loop.WarmUp)
		}
	}
	return load{label: label}
}

// phaseAt takes the time since the first phase began.
func phaseAt(loop loadgen.Phases, elapsed time.Duration) load {
	l, at, into := load{timed: true, left: max(loop.Phases.Duration()-elapsed, 0)}, 0, max(elapsed, 0)
	for ; at+1 < len(loop.Phases) && into >= loop.Phases[at].Duration; at++ {
		into -= loop.Phases[at].Duration
	}
	phase := loop.Phases[at]
	rate := phase.From + (phase.Rate-phase.From)*min(into.Seconds()/phase.Duration.Seconds(), 1)
	if l.batchSize = phase.BatchSize; phase.BatchSize == 0 {
		l.rate = &rate
	}
	level := results.Point{BatchSize: phase.BatchSize, Sessions: loop.Sessions, Rate: phase.Rate}
	l.label = level.LoadLabel()
	if phase.From != phase.Rate {
		l.label = fmt.Sprintf("%s on the way to %s", threeDigits(rate), l.label)
	}
	switch {
	case elapsed < 0:
		l.label = "warming up, " + l.label
	case l.left == 0:
		l.phase, l.label = at+1, "awaiting the last replies, "+l.label
	default:
		l.phase, l.label = at+1, fmt.Sprintf("phase %d of %d, %s", at+1, len(loop.Phases), l.label)
	}
	return l
}
