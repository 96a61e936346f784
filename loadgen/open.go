package loadgen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"iter"
	"math"
	"slices"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/servebench/servebench/results"
)

// OpenLoop sends requests on a schedule, however many are in flight. Each is timed from
// when it was due, so a stall is charged to every request that it delayed. Arrivals go
// on before and after the window, until the last measured request has ended. An arrival
// may start a conversation, whose further turns follow their replies.
type OpenLoop struct {
	// Rate is arrivals a second.
	Rate float64
	// Arrival defaults to Poisson.
	Arrival Arrival
	// Burstiness is the shape of Gamma arrivals: 1 is Poisson, and less is burstier.
	Burstiness float64
	// From is the rate at which a Ramp starts.
	From float64
	// Requests is how many arrivals to measure. If it is zero, those of Duration are.
	Requests int
	Duration time.Duration
	WarmUp   time.Duration
	Seed     int64
	// Unscaled leaves random gaps as they fall, where they are otherwise stretched until the window holds exactly
	// its rate. A row of short, stretched windows would lack the slow swings that fill a queue.
	Unscaled bool
}

// Run returns the window, also with ErrAllFailed.
func (o OpenLoop) Run(ctx context.Context, series Series) (results.Window, error) {
	o.Arrival = cmp.Or(o.Arrival, Poisson)
	switch {
	case !slices.Contains([]Arrival{Poisson, Constant, Gamma, Ramp}, o.Arrival):
		return results.Window{}, fmt.Errorf("unknown arrival pattern %q", o.Arrival)
	case !(o.Rate > 0 && o.Rate <= 1e9) || o.Requests <= 0 && o.Duration <= 0:
		return results.Window{}, errors.New("an open loop needs a rate above zero, and a number of requests or a duration")
	case o.Arrival == Gamma && !(o.Burstiness > 0) || o.Arrival == Ramp && !(o.From >= 0 && o.From <= o.Rate):
		return results.Window{}, errors.New("gamma arrivals need a burstiness above zero, and a ramp must rise")
	}
	return runSchedule(ctx, series, o.Rate, func(warm bool) schedule {
		planned := o
		if warm {
			planned.WarmUp = 0
		}
		return planned.schedule(series.Name)
	})
}

func (o OpenLoop) schedule(name string) schedule {
	startRate, meanRate := o.Rate, o.Rate
	if o.Arrival == Ramp {
		startRate, meanRate = o.From, (o.From+o.Rate)/2
	}
	count := o.Requests
	if count <= 0 {
		count = max(int(math.Round(meanRate*o.Duration.Seconds())), 1)
	}
	measured, length := o.pacer(name, o.Rate, count), o.length(name, meanRate, count)
	if o.Arrival == Ramp {
		measured = &rampPacer{steady: perSecond(meanRate), from: o.From, to: o.Rate, length: length}
	}
	plan := schedule{}
	var warmUp iter.Seq[time.Duration] = func(func(time.Duration) bool) {}
	if before := int(math.Ceil(startRate * o.WarmUp.Seconds())); before > 0 {
		plan.open = o.length(name+" warm-up", startRate, before)
		warmUp = stretch(o.pacer(name+" warm-up", startRate, before), before, 0, plan.open)
	}
	plan.close = plan.open + length
	plan.arrivals = []iter.Seq[time.Duration]{
		warmUp,
		stretch(measured, count, plan.open, plan.close),
		stretch(o.pacer(name+" cool-down", o.Rate, 0), math.MaxInt, plan.close, math.MaxInt64),
	}
	return plan
}

// length is the time that so many arrivals take, with the gap after the last.
func (o OpenLoop) length(purpose string, rate float64, count int) time.Duration {
	if o.Unscaled && o.Arrival != Ramp {
		for offset := range offsets(o.pacer(purpose, rate, 0)) {
			if count--; count < 0 {
				return max(offset, 1)
			}
		}
	}
	return seconds(float64(count) / rate)
}

func (o OpenLoop) pacer(purpose string, rate float64, count int) vegeta.Pacer {
	if o.Unscaled {
		count = 0
	}
	hash := fnv.New64a()
	hash.Write([]byte(purpose))
	seed := [2]uint64{uint64(o.Seed), hash.Sum64()}
	switch o.Arrival {
	case Poisson:
		return newGammaPacer(rate, 1, seed, count)
	case Gamma:
		return newGammaPacer(rate, o.Burstiness, seed, count)
	default:
		return perSecond(rate)
	}
}

// stretch takes count arrivals from a pacer, and keeps them in [from, to) despite rounding.
func stretch(pacer vegeta.Pacer, count int, from, to time.Duration) iter.Seq[time.Duration] {
	return func(yield func(time.Duration) bool) {
		taken := 0
		for offset := range offsets(pacer) {
			if taken++; taken > count || !yield(min(from+offset, to-1)) {
				return
			}
		}
	}
}

// Replay sends request i at Offsets[i], which must not fall. All are measured, with any turns that
// follow from them, and timed as in an OpenLoop.
type Replay struct {
	Offsets []time.Duration
	// Later holds the times at which those turns are expected, in rising order. It only sets the span.
	Later []time.Duration `json:",omitempty"`
}

// Rate is the mean of the requests a second.
func (r Replay) Rate() float64 { return float64(len(r.Offsets)+len(r.Later)) / r.span().Seconds() }

// span is the time that the arrivals take, with one mean gap for the last.
func (r Replay) span() time.Duration {
	count, last := time.Duration(len(r.Offsets)+len(r.Later)), time.Duration(0)
	for _, times := range [][]time.Duration{r.Offsets, r.Later} {
		if len(times) > 0 {
			last = max(last, times[len(times)-1])
		}
	}
	if count < 2 || last == 0 {
		return time.Second
	}
	return last + max(last/(count-1), 1)
}

// Run returns the window, also with ErrAllFailed.
func (r Replay) Run(ctx context.Context, series Series) (results.Window, error) {
	if len(r.Offsets) == 0 || r.Offsets[0] < 0 || !slices.IsSorted(r.Offsets) {
		return results.Window{}, errors.New("a replay needs offsets that start at zero or later and never fall")
	}
	plan := schedule{arrivals: []iter.Seq[time.Duration]{slices.Values(r.Offsets)}, close: max(r.span(), r.Offsets[len(r.Offsets)-1]+1), whole: true}
	series.Relay = nil
	window, err := runSchedule(ctx, series, 0, func(bool) schedule { return plan })
	window.Drains = true
	return window, err
}
