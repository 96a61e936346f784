package results

import (
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

const (
	// falseAlarm is the chance that one of the tests for a change marks a steady server.
	falseAlarm = 0.002
	// usualWander is how much the visits to one load differ on any real machine.
	usualWander = 0.015
)

// visit is one window's typical latency, as a logarithm, against that of its point.
type visit struct {
	at                  time.Time
	point               int
	value, rate, weight float64
	// ownError rests on the window's own requests alone.
	ownError float64
}

// steadiness compares the windows of each load with each other. It is nil if that shows nothing either way.
func steadiness(points []Point) *bool {
	// Windows of agent sessions differ in their requests, far more than a server does in its speed.
	if len(points) > 0 && points[0].Sessions {
		return nil
	}
	points = withoutOverloaded(points)
	visits, open := revisits(points), wanders(points)
	if len(visits) == 0 {
		if open || !slices.ContainsFunc(points, func(p Point) bool { return p.LatencyDrift != nil }) {
			return nil
		}
		return new(!slices.ContainsFunc(points, func(p Point) bool { return p.Drifting }))
	}
	if open && changedWithoutQueue(visits, mostServed(points)) {
		return new(false)
	}
	if open {
		// Near its capacity a queue wanders by itself for minutes, which its point's error shows.
		visits = slices.DeleteFunc(visits, func(v visit) bool { return points[v.point].StdErr[MeanLatency] > *points[v.point].LatencyMean/10 })
	}
	_, changed := changeOver(visits, open)
	return new(!changed)
}

// wanders reports a load whose number in flight moves by itself, as with arrivals or with users who think.
func wanders(points []Point) bool {
	return slices.ContainsFunc(points, func(p Point) bool { return p.BatchSize == 0 || p.ThinkMean > 0 || p.Sessions })
}

// changedWithoutQueue compares the visits to the first rate, if that is so far below what was served that no queue can be to blame.
func changedWithoutQueue(visits []visit, served float64) bool {
	const fewestForError = 8
	quiet := slices.DeleteFunc(slices.Clone(visits), func(v visit) bool { return v.point != visits[0].point || v.rate > math.Log(0.4*served) })
	if len(quiet) < 2 {
		return false
	}
	first, last := quiet[0], quiet[len(quiet)-1]
	score := math.Abs(last.value-first.value) / math.Hypot(first.ownError, last.ownError)
	return 2*distuv.StudentsT{Sigma: 1.3, Nu: 2 * (fewestForError - 1)}.Survival(score) < falseAlarm
}

// revisits lists the windows of the points that have several. Each is given at least the
// noise that the requests of all show, since a small one may have missed the slow ones.
func revisits(points []Point) (visits []visit) {
	var variance, requests float64
	for _, p := range points {
		for _, w := range p.Windows {
			variance, requests = variance+square(w.TypicalError*float64(w.Successes)), requests+float64(w.Successes)
		}
	}
	for i, p := range points {
		windows := slices.DeleteFunc(slices.Clone(p.Windows), func(w Window) bool { return w.Typical <= 0 || w.Close <= w.Open })
		for _, w := range windows {
			if len(windows) > 1 {
				own := max(square(w.TypicalError), variance/requests/float64(w.Successes))
				visits = append(visits, visit{
					at: w.Origin.Add(time.Duration((w.Open + w.Close) / 2 * float64(time.Second))), point: i,
					value: math.Log(w.Typical), rate: math.Log(float64(w.Successes) / (w.Close - w.Open)), weight: 1 / (own + square(usualWander)),
					ownError: math.Hypot(w.TypicalError, usualWander),
				})
			}
		}
	}
	slices.SortFunc(visits, func(a, b visit) int { return a.at.Compare(b.at) })
	return visits
}

// unexplainedScatter is the share by which a closed loop's visits to one load differ beyond
// their own errors (DerSimonian and Laird's estimate). It may be there long before it proves a change.
func unexplainedScatter(points []Point) float64 {
	if wanders(points) {
		return 0
	}
	byPoint := map[int][]visit{}
	for _, v := range revisits(points) {
		byPoint[v.point] = append(byPoint[v.point], v)
	}
	var excess, scale float64
	for point := range points {
		var values, weights []float64
		for _, v := range byPoint[point] {
			values, weights = append(values, v.value), append(weights, v.weight)
		}
		if total := floats.Sum(weights); total > 0 {
			excess += stat.PopVariance(values, weights)*total - float64(len(values)-1)
			scale += total - dot(weights, weights)/total
		}
	}
	if excess <= 0 {
		return 0
	}
	return math.Sqrt(excess / scale)
}

// changeOver gives the factor by which the latency grew from the first visit to the last, and tells whether
// the visits differ by more than chance: along a line, early on as in a slow start, or in any other way.
func changeOver(visits []visit, open bool) (growth float64, changed bool) {
	if len(visits) == 0 {
		return 1, false
	}
	column := func(of func(visit) float64) []float64 {
		sums, weights := map[int]float64{}, map[int]float64{}
		for _, v := range visits {
			sums[v.point], weights[v.point] = sums[v.point]+v.weight*of(v), weights[v.point]+v.weight
		}
		centred := make([]float64, len(visits))
		for i, v := range visits {
			centred[i] = (of(v) - sums[v.point]/weights[v.point]) * math.Sqrt(v.weight)
		}
		return centred
	}
	loads := map[int]bool{}
	for _, v := range visits {
		loads[v.point] = true
	}
	values, freedom := column(func(v visit) float64 { return v.value }), float64(len(visits)-len(loads))
	var rates []float64
	if open && freedom > 3 {
		// A visit that got more arrivals is slower for that reason.
		rates = column(func(v visit) float64 { return v.rate })
		values, freedom = without(values, rates), freedom-1
	}
	changed = !open && distuv.ChiSquared{K: freedom}.Survival(dot(values, values)) < falseAlarm
	span := max(visits[len(visits)-1].at.Sub(visits[0].at).Seconds(), 1e-9)
	strongest := 0.0
	for _, course := range []func(float64) float64{
		func(share float64) float64 { return share },
		func(share float64) float64 { return -math.Expm1(-6 * share) },
	} {
		times := without(column(func(v visit) float64 { return course(v.at.Sub(visits[0].at).Seconds() / span) }), rates)
		score := dot(values, times) / math.Sqrt(dot(times, times))
		chance := 2 * distuv.UnitNormal.Survival(math.Abs(score))
		if open {
			// A queue ties a window's requests together, so their own noise understates the window's. It is taken to double it, until the visits show better.
			const assumed, assumedFreedom = 4, 4
			left := without(values, times)
			scatter := max((dot(left, left)+assumed*assumedFreedom)/(freedom-1+assumedFreedom), 1)
			chance = 2 * distuv.StudentsT{Sigma: 1, Nu: freedom - 1 + assumedFreedom}.Survival(math.Abs(score)/math.Sqrt(scatter))
		}
		if changed = changed || chance < falseAlarm; math.Abs(score) > strongest {
			strongest, growth = math.Abs(score), math.Exp(dot(values, times)/dot(times, times))
		}
	}
	return growth, changed
}

func dot(a, b []float64) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

// without removes from values what another series explains of them.
func without(values, other []float64) []float64 {
	if dot(other, other) == 0 {
		return values
	}
	left, slope := slices.Clone(values), dot(values, other)/dot(other, other)
	for i := range left {
		left[i] -= slope * other[i]
	}
	return left
}
