package history

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/servebench/servebench/results"
)

const (
	// LeastRuns is how many values it takes to look for changes.
	LeastRuns = 2 * shortestLevel
	// falseAlarms is shared out among a series' figures and the places where each could change.
	falseAlarms = 0.01
	// A change is marked from leastMarked, and the latest level is worse from leastWorse.
	leastMarked = 0.01
	leastWorse  = 0.02
)

// Course is what a figure did. Its indexes count the series' runs. It is empty with fewer than LeastRuns values.
type Course struct {
	// Noise is the relative standard deviation from run to run.
	Noise     float64   `json:"noise,omitempty"`
	Outliers  []int     `json:"outliers,omitempty"`
	Stretches []Stretch `json:"stretches,omitempty"`
	Changes   []Change  `json:"changes,omitempty"`
	// AgainstBest compares the latest level with the best before it; nil if none was better.
	AgainstBest *Estimate `json:"against_best,omitempty"`
	// Worse says that this is beyond noise and large enough to matter, and that the figure is still measured.
	Worse bool `json:"worse"`
}

// Estimate is a relative change with its 95% interval.
type Estimate struct {
	Change   float64    `json:"change"`
	Interval [2]float64 `json:"interval"`
}

// Stretch covers runs without a step. Its fitted values From and To differ only if it creeps.
type Stretch struct {
	First int     `json:"first"`
	Last  int     `json:"last"`
	From  float64 `json:"from"`
	To    float64 `json:"to"`
	// Trend is the change with each run that has the figure, even where it is within noise.
	Trend Estimate `json:"trend"`
}

// Change is a step between the runs From and To, or creep from one to the other.
type Change struct {
	// Kind is step or creep.
	Kind string `json:"kind"`
	From int    `json:"from"`
	To   int    `json:"to"`
	Estimate
	Worse       bool                 `json:"worse"`
	Differences []results.Difference `json:"differences,omitempty"`
	// around holds the runs whose set-ups are compared.
	around [2]int
}

// fit holds a figure's observations and their noise.
type fit struct {
	kept  []observation
	sigma float64
	// margin and doubt are in standard errors: a 95% interval's half, and what noise passes once in a hundred.
	margin, doubt float64
	// harm is the sign of a change for the worse.
	harm float64
}

// follow finds one figure's course. figures is how many the series has.
func follow(values []*float64, higherIsBetter bool, figures int) (course Course) {
	var all []observation
	for run, value := range values {
		if value != nil {
			all = append(all, observation{run, math.Log(*value)})
		}
	}
	if len(all) < LeastRuns {
		return course
	}
	f := fit{harm: 1}
	if higherIsBetter {
		f.harm = -1
	}
	if f.kept, course.Outliers = withoutOutliers(all); len(f.kept) < shortestLevel {
		return course
	}
	t := distuv.StudentsT{Sigma: 1}
	f.sigma, t.Nu = noiseOf(f.kept)
	f.margin, f.doubt = t.Quantile(0.975), t.Quantile(0.995)
	penalty := f.sigma * t.Quantile(falseAlarms/float64(2*figures*len(f.kept)))
	pieces := partition(f.kept, f.sigma, penalty*penalty)
	course.Noise = f.sigma
	for i, p := range pieces {
		from, _ := p.at(p.first)
		to, _ := p.at(p.end - 1)
		first, last := f.kept[p.first].run, f.kept[p.end-1].run
		course.Stretches = append(course.Stretches, Stretch{first, last, math.Exp(from), math.Exp(to), f.estimate(p.slope, 1/p.spread)})
		if i > 0 {
			course.Changes = append(course.Changes, f.step(pieces[i-1], p)...)
		}
		if length := float64(p.end - 1 - p.first); math.Abs(to-from) >= leastMarked {
			course.Changes = append(course.Changes, Change{
				Kind: "creep", From: first, To: last, Estimate: f.estimate(to-from, length*length/p.spread), Worse: f.harm*(to-from) > 0, around: [2]int{first, last},
			})
		}
	}
	course.AgainstBest, course.Worse = f.againstBest(pieces)
	course.Worse = course.Worse && slices.ContainsFunc(recent(values), func(value *float64) bool { return value != nil })
	return course
}

func (f fit) estimate(change, variance float64) Estimate {
	margin := f.margin * f.sigma * math.Sqrt(variance)
	return Estimate{math.Expm1(change), [2]float64{math.Expm1(change - margin), math.Expm1(change + margin)}}
}

func (f fit) beyondNoise(change, variance float64) bool {
	return math.Abs(change) > f.doubt*f.sigma*math.Sqrt(variance)
}

// step returns none where creep merely starts or ends.
func (f fit) step(before, after piece) []Change {
	from, fromVariance := before.at(after.first)
	to, toVariance := after.at(after.first)
	change, variance := to-from, fromVariance+toVariance
	if math.Abs(change) < leastMarked || !f.beyondNoise(change, variance) {
		return nil
	}
	return []Change{{
		Kind: "step", From: f.kept[before.end-1].run, To: f.kept[after.first].run, Estimate: f.estimate(change, variance), Worse: f.harm*change > 0,
		around: [2]int{f.kept[before.end-shortestLevel].run, f.kept[after.first+shortestLevel-1].run},
	}}
}

// againstBest looks past the previous level, so that small steps add up and a part recovered is not taken for all.
func (f fit) againstBest(pieces []piece) (against *Estimate, worse bool) {
	latest := pieces[len(pieces)-1]
	now, nowVariance := latest.at(latest.end - 1)
	largest := 0.0
	for _, p := range pieces {
		for _, position := range []int{p.first, p.end - 1} {
			then, variance := p.at(position)
			if variance += nowVariance; p == latest {
				length := float64(p.end - 1 - position)
				variance = length * length / p.spread
			}
			loss := f.harm * (now - then)
			matters := loss >= leastWorse && f.beyondNoise(loss, variance)
			if matters && !worse || loss > largest && matters == worse {
				largest, worse, against = loss, matters, new(f.estimate(now-then, variance))
			}
		}
	}
	return against, worse
}

// Level is the fitted value at a run, or nil outside every stretch.
func (c Course) Level(run int) *float64 {
	for _, s := range c.Stretches {
		if s.First <= run && run <= s.Last {
			return new(s.From * math.Pow(s.To/s.From, float64(run-s.First)/float64(max(s.Last-s.First, 1))))
		}
	}
	return nil
}
