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
	// sureAt is the log-likelihood ratio from which a run is surely on its side of a step.
	sureAt = 5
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
	// strays are the outliers, each with how much worse it was than its neighbours.
	strays []observation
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
	// Trend is the change with each run that has the figure, even where it is within noise. It is zero for fewer than three runs.
	Trend Estimate `json:"trend"`
}

// Change is a step between the runs From and To, or creep from one to the other.
type Change struct {
	// Kind is step or creep.
	Kind string `json:"kind"`
	From int    `json:"from"`
	To   int    `json:"to"`
	Estimate
	Worse bool `json:"worse"`
	// Unconfirmed marks a step that fewer than three runs show. It goes if the next is back at the old level.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// Around holds the last run that is surely before the change and the first that is surely after it.
	// They lie beyond From and To where noise may have moved a step.
	Around [2]int `json:"around"`
	// Commits is their range for git, if their commits are known and differ.
	Commits string `json:"commits,omitempty"`
	// Differences are what their set-ups did not share. NoScenario says that only their records could be compared.
	Differences []results.Difference `json:"differences,omitempty"`
	NoScenario  bool                 `json:"no_scenario,omitempty"`
}

// fit holds a figure's observations and their noise.
type fit struct {
	kept, outliers []observation
	pieces         []piece
	// sigma is estimated with this many degrees of freedom.
	sigma, degrees float64
	// margin and doubt are in standard errors: a 95% interval's half, and what noise passes once in a hundred.
	margin, doubt float64
	// harm is the sign of a change for the worse.
	harm float64
}

// follow finds the course that three or more runs bear out. figures is how many the series has.
func follow(values []*float64, higherIsBetter bool, figures int) Course {
	all := observe(values)
	if len(all) < LeastRuns {
		return Course{}
	}
	return newFit(all, higherIsBetter, figures).course(values)
}

func observe(values []*float64) (all []observation) {
	for run, value := range values {
		if value != nil {
			all = append(all, observation{run, math.Log(*value)})
		}
	}
	return all
}

// newFit has no pieces if too few observations are left.
func newFit(all []observation, higherIsBetter bool, figures int) fit {
	f := fit{harm: 1}
	if higherIsBetter {
		f.harm = -1
	}
	if f.kept, f.outliers = withoutOutliers(all); len(f.kept) < shortestLevel {
		return f
	}
	f.sigma, f.degrees = noiseOf(f.kept)
	t := distuv.StudentsT{Sigma: 1, Nu: f.degrees}
	penalty := f.sigma * t.Quantile(falseAlarms/float64(2*figures*len(f.kept)))
	f.pieces = partition(f.kept, f.sigma, penalty*penalty)
	return f
}

func (f fit) course(values []*float64) (course Course) {
	for _, o := range f.outliers {
		course.Outliers = append(course.Outliers, o.run)
		course.strays = append(course.strays, observation{o.run, f.harm * o.y})
	}
	pieces := f.pieces
	if len(pieces) == 0 {
		return course
	}
	t := distuv.StudentsT{Sigma: 1, Nu: f.degrees}
	f.margin, f.doubt = t.Quantile(0.975), t.Quantile(0.995)
	course.Noise = f.sigma
	for i, p := range pieces {
		from, _ := p.at(p.first)
		to, _ := p.at(p.end - 1)
		first, last := f.kept[p.first].run, f.kept[p.end-1].run
		stretch := Stretch{First: first, Last: last, From: math.Exp(from), To: math.Exp(to)}
		if p.end-p.first >= shortestLevel {
			stretch.Trend = f.estimate(p.slope, 1/p.spread)
		}
		course.Stretches = append(course.Stretches, stretch)
		if i > 0 {
			course.Changes = append(course.Changes, f.step(pieces[i-1], p)...)
		}
		if length := float64(p.end - 1 - p.first); math.Abs(to-from) >= leastMarked {
			course.Changes = append(course.Changes, Change{
				Kind: "creep", From: first, To: last, Estimate: f.estimate(to-from, length*length/p.spread), Worse: f.harm*(to-from) > 0, Around: [2]int{first, last},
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
		Unconfirmed: after.end-after.first < shortestLevel,
		Around:      [2]int{f.firstSure(before, after, before.end-1, -1), f.firstSure(after, before, after.first, 1)},
	}}
}

// firstSure walks from a step into one of its pieces, until the runs so far could hardly belong to the other.
func (f fit) firstSure(own, other piece, position, direction int) (run int) {
	for evidence := 0.0; evidence < sureAt && own.first <= position && position < own.end; position += direction {
		here, _ := own.at(position)
		there, _ := other.at(position)
		o := f.kept[position]
		evidence += ((o.y-there)*(o.y-there) - (o.y-here)*(o.y-here)) / (2 * f.sigma * f.sigma)
		run = o.run
	}
	return run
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
