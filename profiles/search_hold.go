package profiles

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/servebench/servebench/results"
)

// mostHolds allows for both loads around the answer, and for one more if those move it.
const mostHolds = 3

func (s *search) telemetryWindow() time.Duration {
	if s.sweep.TelemetryWindow == nil || s.sweep.sized() {
		return 0
	}
	return s.sweep.TelemetryWindow()
}

func (s *search) holdTakes(load float64, window time.Duration) time.Duration {
	return s.takes(load, windowSize{duration: window}, s.expected(load))
}

// holdReserve is the time for two holds, or for one, as fits in half of the search's.
func (s *search) holdReserve(load float64) time.Duration {
	window := s.telemetryWindow()
	if window == 0 {
		return 0
	}
	each := s.holdTakes(load, window)
	return min(s.maxTime()/2/each, 2) * each
}

// holdForTelemetry gives the loads around the answer one long visit each, which counts like any other.
func (s *search) holdForTelemetry(ctx context.Context) error {
	for range mostHolds {
		window := s.telemetryWindow()
		if window == 0 {
			return nil
		}
		load, found := s.survey().unheld(window)
		if !found || s.holdTakes(load, window) > s.timeLeft() {
			return nil
		}
		if err := s.measure(ctx, step{load: load, size: windowSize{duration: window}}); err != nil {
			return err
		}
	}
	return nil
}

// unheld is the load nearest to the answer, of the two around it, that has had no window of about that length.
func (s survey) unheld(window time.Duration) (load float64, found bool) {
	if s.answer.Throughput == nil && s.answer.AtLeast == nil {
		return 0, false
	}
	loads := slices.DeleteFunc(s.around(), func(load float64) bool {
		point := s.points[slices.IndexFunc(s.points, func(p results.Point) bool { return p.Load() == load })]
		return point.Overloaded || slices.ContainsFunc(point.Windows, func(w results.Window) bool { return w.Close-w.Open >= 0.96*window.Seconds() })
	})
	if len(loads) == 0 {
		return 0, false
	}
	distance := func(load float64) float64 { return math.Abs(load - s.answer.Load()) }
	return slices.MinFunc(loads, func(a, b float64) int { return cmp.Compare(distance(a), distance(b)) }), true
}
