package history

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// latencies draws log-normal noise around a shape. An outlier is 10% to 50% slower.
func latencies(random *rand.Rand, runs int, noise, outliers float64, shape func(run int) float64) (values []*float64) {
	for run := range runs {
		value := shape(run) * math.Exp(noise*random.NormFloat64())
		if random.Float64() < outliers {
			value *= 1.1 + 0.4*random.Float64()
		}
		values = append(values, &value)
	}
	return values
}

func level(int) float64 { return 1 }

func creep(run int) float64 { return math.Pow(1.003, float64(run)) }

func stepAt(first int, size float64) func(int) float64 {
	return func(run int) float64 {
		if run >= first {
			return 1 + size
		}
		return 1
	}
}

// The table in docs/accuracy.md comes from this test's log.
func TestErrorRates(t *testing.T) {
	const trials, figures = 1000, 5
	for _, c := range []struct {
		name        string
		runs        int
		outliers    float64
		shape       func(int) float64
		least, most float64
	}{
		{"noise, 10 runs", 10, 0, level, 0, 0.015},
		{"noise, 40 runs", 40, 0, level, 0, 0.015},
		{"noise, 200 runs", 200, 0, level, 0, 0.015},
		{"outliers, 10 runs", 10, 0.05, level, 0, 0.025},
		{"outliers, 40 runs", 40, 0.05, level, 0, 0.025},
		{"outliers, 200 runs", 200, 0.05, level, 0, 0.025},
		{"5% step, 5 runs ago", 40, 0, stepAt(35, 0.05), 0.4, 1},
		{"5% step, 10 runs ago", 40, 0, stepAt(30, 0.05), 0.85, 1},
		{"5% step, 20 runs ago", 40, 0, stepAt(20, 0.05), 0.95, 1},
		{"5% step, 20 runs ago, outliers", 40, 0.05, stepAt(20, 0.05), 0.85, 1},
		{"10% step, 3 runs ago", 40, 0, stepAt(37, 0.1), 0.9, 1},
		{"creep, 30 runs", 30, 0, creep, 0.9, 1},
		{"creep, 40 runs", 40, 0, creep, 0.98, 1},
		{"creep, 40 runs, outliers", 40, 0.05, creep, 0.95, 1},
		{"5% improvement", 40, 0, stepAt(20, -0.05), 0, 0.01},
	} {
		random := rand.New(rand.NewPCG(1, 2))
		var marked, worse, steps float64
		for range trials {
			// One figure has the shape. False alarms count over all of a series' figures.
			courses := []Course{follow(latencies(random, c.runs, 0.02, c.outliers, c.shape), false, figures)}
			for c.least == 0 && len(courses) < figures {
				courses = append(courses, follow(latencies(random, c.runs, 0.02, c.outliers, level), false, figures))
			}
			if slices.ContainsFunc(courses, func(c Course) bool { return len(c.Changes) > 0 }) {
				marked += 1.0 / trials
			}
			if slices.ContainsFunc(courses, func(c Course) bool { return c.Worse }) {
				worse += 1.0 / trials
			}
			if slices.ContainsFunc(courses[0].Changes, func(c Change) bool { return c.Kind == "step" }) {
				steps += 1.0 / trials
			}
		}
		t.Logf("%-32s marked %5.1f%%, as a step %5.1f%%, worse %5.1f%%", c.name, 100*marked, 100*steps, 100*worse)
		if worse < c.least || worse > c.most+1e-9 || c.shape(c.runs) == 1 && marked > c.most {
			t.Errorf("%s: want from %v to %v", c.name, c.least, c.most)
		}
	}
}

func TestTrendIntervalCoversTheTruth(t *testing.T) {
	random, covered := rand.New(rand.NewPCG(3, 4)), 0
	for range 1000 {
		if trend := follow(latencies(random, 60, 0.02, 0, creep), false, 5).Stretches[0].Trend; trend.Interval[0] <= 0.003 && 0.003 <= trend.Interval[1] {
			covered++
		}
	}
	if covered < 920 || covered > 975 {
		t.Errorf("%d of 1000 intervals cover the slope, want about 950", covered)
	}
}

func TestShapesInALongHistory(t *testing.T) {
	for name, c := range map[string]struct {
		shape func(int) float64
		kinds []string
		worse bool
	}{
		"a dip that ended": {func(run int) float64 { return stepAt(500, 0.2)(run) / stepAt(505, 0.2)(run) }, []string{"step", "step"}, false},
		"partly recovered": {func(run int) float64 { return stepAt(300, 0.2)(run) / stepAt(600, 0.1)(run) }, []string{"step", "step"}, true},
		"late creep":       {func(run int) float64 { return creep(max(0, run-940)) }, []string{"creep"}, true},
		"two bad runs":     {stepAt(998, 0.5), nil, false},
		"three bad runs":   {stepAt(997, 0.5), []string{"step"}, true},
	} {
		course := follow(latencies(rand.New(rand.NewPCG(5, 6)), 1000, 0.01, 0, c.shape), false, 5)
		var kinds []string
		for _, change := range course.Changes {
			kinds = append(kinds, change.Kind)
		}
		if !slices.Equal(kinds, c.kinds) || course.Worse != c.worse {
			t.Errorf("%s: %+v, worse %v", name, course.Changes, course.Worse)
		}
	}
}

func BenchmarkLongestSeries(b *testing.B) {
	values := latencies(rand.New(rand.NewPCG(1, 2)), mostRuns, 0.02, 0, level)
	for b.Loop() {
		follow(values, false, 5)
	}
}

func TestTheStartOfCreepIsNoStep(t *testing.T) {
	random, blamed, found := rand.New(rand.NewPCG(7, 8)), 0, 0
	isStep := func(c Change) bool { return c.Kind == "step" }
	late := func(run int) float64 { return creep(max(0, run-100)) }
	for range 200 {
		if slices.ContainsFunc(follow(latencies(random, 160, 0.02, 0, late), false, 5).Changes, isStep) {
			blamed++
		}
		if slices.ContainsFunc(follow(latencies(random, 160, 0.02, 0, func(run int) float64 { return late(run) * stepAt(100, 0.1)(run) }), false, 5).Changes, isStep) {
			found++
		}
	}
	if blamed > 4 || found < 190 {
		t.Errorf("of 200, %d have a step where there is none, and %d where there is one", blamed, found)
	}
}
