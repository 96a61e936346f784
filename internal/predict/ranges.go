package predict

import (
	"math"
	"slices"

	"github.com/servebench/servebench/internal/predict/cost"
	"github.com/servebench/servebench/results"
)

// factors are those by which the latency may lie below and above its prediction, with that many requests in flight.
func (s *setUp) factors(requests float64) (below, above float64) {
	l := s.at(requests)
	if c := s.calibration; c != nil {
		width := widen(nearSweep, slices.Concat(s.doubts, c.doubts(s, l), c.distances(s, l)))
		return math.Exp(-width), math.Exp(width)
	}
	below, above = fitted.Range(&s.deployment, l)
	return math.Exp(-widen(math.Log(below), s.doubts)), math.Exp(widen(math.Log(above), s.doubts))
}

func widen(width float64, doubts []cost.Doubt) float64 {
	for _, doubt := range doubts {
		width = math.Hypot(width, doubt.Error)
	}
	return math.Abs(width)
}

// ttftError is what TTFT's range has beyond that of the latency.
func (s *setUp) ttftError() float64 {
	if s.calibration != nil && s.calibration.sawTTFT {
		return (fitted.TTFTError - fitted.DenseError) / 2
	}
	return fitted.TTFTError - fitted.DenseError
}

// explain says why the ranges are as wide as they are, at the loads that were asked about.
func (s *setUp) explain(p *results.Prediction, inFlight []float64) {
	add := func(reasons *[]string, doubts []cost.Doubt) {
		for _, doubt := range doubts {
			if !slices.Contains(*reasons, doubt.Reason) {
				*reasons = append(*reasons, doubt.Reason)
			}
		}
	}
	for _, requests := range []float64{inFlight[0], inFlight[len(inFlight)-1]} {
		if l, c := s.at(requests), s.calibration; c != nil {
			add(&p.Doubts, c.doubts(s, l))
			add(&p.Distances, c.distances(s, l))
		} else {
			add(&p.Doubts, fitted.Doubts(&s.deployment, l))
		}
	}
	add(&p.Doubts, s.doubts)
	p.Doubts = append(p.Doubts, s.assumedTails()...)
}
