package history

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

const (
	// One run is far from a level from farAt standard deviations, and from leastFar.
	farAt    = 5
	leastFar = 0.05
	// Alone, it must also be strayMargin times as far as any outlier of the last strayMemory runs.
	strayMargin = 1.25
	strayMemory = 50
)

// followAll finds each figure's course, with a step that only its latest runs show.
func followAll(figures []Figure) {
	for i := range figures {
		figures[i].Course = follow(figures[i].Values, figures[i].HigherIsBetter, len(figures))
	}
	confirmed := slices.Clone(figures)
	for i, figure := range confirmed {
		all := observe(figure.Values)
		// The latest runs stay out of the fit, or they would bend the level that they are held against.
		for held := shortestLevel - 1; held > 0; held-- {
			if len(all)-held < LeastRuns-1 {
				continue
			}
			f := newFit(all[:len(all)-held], figure.HigherIsBetter, len(figures))
			if f.addSteps(all, figure.Outliers, confirmed) {
				figures[i].Course = f.course(figure.Values)
				break
			}
		}
	}
}

// addSteps adds the observations that follow the fit's last as new levels, if they are all far from it on one side.
func (f *fit) addSteps(all []observation, outliers []int, figures []Figure) bool {
	if len(f.pieces) == 0 {
		return false
	}
	level, variance := f.pieces[len(f.pieces)-1].at(len(f.kept) - 1)
	spread, latest := f.sigma*math.Sqrt(1+variance), all[len(all)-1]
	far := max(leastFar, farAt*spread)
	if math.Abs(latest.y-level) <= far {
		return false
	}
	// Few runs say little about their noise.
	t := distuv.StudentsT{Sigma: 1, Nu: f.degrees}
	far = max(far, spread*t.Quantile(1-falseAlarms/float64(2*len(figures))))
	side := math.Copysign(1, latest.y-level)
	first := len(all)
	for all[first-1].run > f.kept[len(f.kept)-1].run && side*(all[first-1].y-level) > far {
		first--
	}
	tail := all[first:]
	if first > len(f.kept)+len(f.outliers) || len(tail) >= shortestLevel && !slices.Contains(outliers, latest.run) {
		return false // not all are far, or they are enough for the usual test
	}
	for i, o := range tail {
		last := &f.pieces[len(f.pieces)-1]
		if i > 0 && math.Abs(o.y-last.mean) < max(leastFar, outlierAt*math.Sqrt2*f.sigma) {
			last.end++
			last.mean += (o.y - last.mean) / float64(last.end-last.first)
			count := float64(last.end - last.first)
			last.spread = count * (count*count - 1) / 12
		} else {
			f.pieces = append(f.pieces, piece{first: last.end, end: last.end + 1, mean: o.y})
		}
	}
	f.kept = append(f.kept, tail...)
	f.outliers = slices.DeleteFunc(f.outliers, func(o observation) bool { return o.run >= tail[0].run })
	last := f.pieces[len(f.pieces)-1]
	return last.end-last.first > 1 || side*(latest.y-level) > strayMargin*f.furthestStray(figures, tail[0].run, side*f.harm)
}

// furthestStray is the largest outlier on a side in the runs before one. What disturbs a run may hit any of its
// figures, so all count, and a noisier one's in proportion.
func (f fit) furthestStray(figures []Figure, before int, side float64) (furthest float64) {
	for _, figure := range figures {
		for _, o := range figure.strays {
			if o.run < before && o.run >= before-strayMemory {
				furthest = max(furthest, side*o.y*min(1, 2*f.sigma/figure.Noise))
			}
		}
	}
	return furthest
}
