package loadgen

import (
	"iter"
	"math"
	"math/rand/v2"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"
	"gonum.org/v1/gonum/stat/distuv"
)

// Arrival is a pattern of arrivals.
type Arrival string

// The patterns of an OpenLoop.
const (
	Poisson  Arrival = "poisson"
	Constant Arrival = "constant"
	// Gamma is Poisson with its burstiness set apart.
	Gamma Arrival = "gamma"
	// Ramp raises the rate evenly through the window.
	Ramp Arrival = "ramp"
)

// offsets reads a pacer's schedule without a clock: each hit is taken to happen exactly
// when it is due. The first is at zero, where a pacer's own would come one interval late.
func offsets(pacer vegeta.Pacer) iter.Seq[time.Duration] {
	return func(yield func(time.Duration) bool) {
		var at time.Duration
		for hits := uint64(0); yield(at); hits++ {
			wait, stop := pacer.Pace(at, hits)
			if stop {
				return
			}
			at += max(wait, 0)
		}
	}
}

// gammaPacer draws its gaps from a gamma distribution; a shape of 1 is a Poisson process.
// It must be asked for the hits in order.
type gammaPacer struct {
	rate float64
	gaps distuv.Gamma
	// scale stretches the gaps, and due is their sum so far in seconds.
	scale, due float64
}

// newGammaPacer scales the first count gaps to last exactly count/rate. That is the same
// process given its number of arrivals, and spares a short point the chance of a rate
// that is off: one standard deviation is 7% at 200 requests.
func newGammaPacer(rate, shape float64, seed [2]uint64, count int) *gammaPacer {
	gaps := func() distuv.Gamma {
		return distuv.Gamma{Alpha: shape, Beta: shape * rate, Src: rand.NewPCG(seed[0], seed[1])}
	}
	pacer := &gammaPacer{rate: rate, gaps: gaps(), scale: 1}
	rehearsal, total := gaps(), 0.0
	for range count {
		total += rehearsal.Rand()
	}
	if total > 0 {
		pacer.scale = float64(count) / rate / total
	}
	return pacer
}

func (p *gammaPacer) Pace(elapsed time.Duration, _ uint64) (time.Duration, bool) {
	p.due += p.gaps.Rand() * p.scale
	return seconds(p.due) - elapsed, false
}

func (p *gammaPacer) Rate(time.Duration) float64 { return p.rate }

func perSecond(rate float64) vegeta.Rate { return vegeta.Rate{Freq: 1, Per: seconds(1 / rate)} }

// rampPacer bends a steady schedule's time, so that its rate moves evenly through a length. The linear pacer
// of vegeta steps by the current rate, which is far off while that is low, and it cannot start from zero.
// It must be asked for the hits in order.
type rampPacer struct {
	steady   vegeta.Pacer
	from, to float64
	length   time.Duration
	// due is the steady schedule's time.
	due time.Duration
}

func (p *rampPacer) Pace(elapsed time.Duration, hits uint64) (time.Duration, bool) {
	wait, stop := p.steady.Pace(p.due, hits)
	p.due += max(wait, 0)
	// Solves from·x + (to-from)·x²/2 = area for the share x of the length, in the form that also holds for equal rates.
	area := min(p.due.Seconds()/p.length.Seconds(), 1) * (p.from + p.to) / 2
	share := 2 * area / max(p.from+math.Sqrt(max(p.from*p.from+2*(p.to-p.from)*area, 0)), math.SmallestNonzeroFloat64)
	return seconds(share*p.length.Seconds()) - elapsed, stop
}

func (p *rampPacer) Rate(elapsed time.Duration) float64 {
	return p.from + (p.to-p.from)*elapsed.Seconds()/p.length.Seconds()
}
