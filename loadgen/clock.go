package loadgen

import (
	"math"
	"time"

	"github.com/servebench/servebench/results"
)

// Clock is the one that a series is planned and measured by. The zero value is the wall clock.
// For a simulated server it may run Speed times as fast, parting from the wall clock at Start.
type Clock struct {
	Speed float64
	Start time.Time
}

func (c Clock) fast() bool { return c.Speed > 1 }

// Wall is how long a duration on this clock really takes. It rounds up, so that no wait ends early.
func (c Clock) Wall(d time.Duration) time.Duration {
	if !c.fast() {
		return d
	}
	return time.Duration(math.Ceil(float64(d) / c.Speed))
}

// Of is what a real duration counts as.
func (c Clock) Of(wall time.Duration) time.Duration {
	if !c.fast() {
		return wall
	}
	return time.Duration(float64(wall) * c.Speed)
}

// At is what this clock shows at a real moment.
func (c Clock) At(wall time.Time) time.Time {
	if !c.fast() {
		return wall
	}
	return c.Start.Add(c.Of(wall.Sub(c.Start)))
}

// Convert puts the timings of a sample, as a Sender returns it, on this clock.
func (c Clock) Convert(s *results.Sample) {
	if !c.fast() {
		return
	}
	for _, timing := range []*float64{&s.Latency, &s.ReadLag, &s.Connect, s.Ranking, s.TTFT} {
		if timing != nil {
			*timing *= c.Speed
		}
	}
	for i := range s.TPOT {
		s.TPOT[i] *= c.Speed
	}
	for i, gap := range s.GapsMicros {
		s.GapsMicros[i] = int64(float64(gap) * c.Speed)
	}
}
