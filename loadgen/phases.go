package loadgen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/servebench/servebench/results"
)

// Phases sends loads one after another, with no pause and in one window. The phases keep to the clock,
// whatever the server does. The first one's load also runs through the warm-up, and the last one's
// until the last measured request has ended.
type Phases struct {
	Phases results.LoadPhases
	WarmUp time.Duration
	// Arrival, Burstiness and Seed are those of an OpenLoop. Arrival is not Ramp, since any pattern can follow a ramp.
	Arrival    Arrival
	Burstiness float64
	Seed       int64
	// The rest are those of a ClosedLoop.
	Expected           time.Duration
	Turns              int
	Together, Sessions bool
}

// Run returns the window, also with ErrAllFailed.
func (p Phases) Run(ctx context.Context, series Series) (results.Window, error) {
	if len(p.Phases) == 0 || p.Arrival == Ramp || p.Arrival == Gamma && !(p.Burstiness > 0) {
		return results.Window{}, errors.New("phases need at least one load, and Poisson, constant or gamma arrivals")
	}
	if err := series.check(); err != nil {
		return results.Window{}, err
	}
	s := schedule{open: p.WarmUp, close: p.WarmUp + p.Phases.Duration()}
	var workers *closedRun
	batchSize := 0
	add := func(name string, phase results.LoadPhase, from time.Duration) {
		before := batchSize
		batchSize = phase.BatchSize
		arrivals := p.arrivals(series.Name+" "+name, phase, from)
		s.arrivals = append(s.arrivals, func(yield func(time.Duration) bool) {
			if workers.sleepUntil(from, nil) {
				workers.resize(before, phase.BatchSize, p.Expected, phase.Duration/4)
				arrivals(yield)
			}
		})
	}
	first, last, from := p.Phases[0], p.Phases[len(p.Phases)-1], s.open
	if p.WarmUp > 0 {
		add("warm-up", results.LoadPhase{BatchSize: first.BatchSize, From: first.From, Rate: first.From, Duration: p.WarmUp}, 0)
	}
	for i, phase := range p.Phases {
		add(fmt.Sprint(i), phase, from)
		from += phase.Duration
	}
	if last.Rate > 0 {
		s.arrivals = append(s.arrivals, stretch(p.open().pacer(series.Name+" cool-down", last.Rate, 0), math.MaxInt, s.close, math.MaxInt64))
	}

	series.Relay = nil
	run := startSchedule(ctx, series)
	run.fixed = true
	own := run.leg
	run.follow(s, 0)
	workers = newClosedRun(run.load, &window{warmUp: s.open, duration: s.close - s.open, punctual: true, multiple: 1}, p.Turns, p.Sessions)
	workers.stagger.together = p.Together
	stopWatch := run.watchWakeLag()
	run.dispatch(own, s)
	run.sleepUntil(s.close, nil)
	run.mayGoOn(own)
	if run.share.of(last.BatchSize) > 0 {
		<-run.ctx.Done()
	}
	window, err := run.conclude(own, s, stopWatch)
	window.OpenLoop = p.Phases.LargestBatch() == 0
	return window, err
}

func (p Phases) open() OpenLoop {
	return OpenLoop{Arrival: cmp.Or(p.Arrival, Poisson), Burstiness: p.Burstiness, Seed: p.Seed}
}

// arrivals are as many as the phase's rate asks for, and none for a batch size.
func (p Phases) arrivals(name string, phase results.LoadPhase, from time.Duration) iter.Seq[time.Duration] {
	count := int(math.Round(phase.MeanRate() * phase.Duration.Seconds()))
	if count == 0 {
		return func(func(time.Duration) bool) {}
	}
	steady := p.open().pacer(name, float64(count)/phase.Duration.Seconds(), count)
	return stretch(&rampPacer{steady: steady, from: phase.From, to: phase.Rate, length: phase.Duration}, count, from, from+phase.Duration)
}

// resize changes the number of workers. Those that join are spread over a request's time, up to a bound; those at work go on.
func (r *closedRun) resize(before, workers int, expected, longestSpread time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	wanted := r.share.of(workers)
	// joining counts those of all shares, and own picks this one's.
	joining, own := wanted-r.workers, r.share.after(before)
	if joining > 0 {
		if !r.alone {
			joining = max(workers-before, own.nth(joining-1)+1)
		}
		spread := min(cmp.Or(r.streak.usual, expected), longestSpread)
		r.stagger = stagger{workers: joining, share: own, spread: spread, together: r.stagger.together, underLoad: true}
	}
	r.staff(wanted, func(worker int) int { return own.nth(worker) * r.turns / joining })
}
