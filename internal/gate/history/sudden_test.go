package history

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func followed(values ...[]*float64) (figures []Figure) {
	for _, own := range values {
		figures = append(figures, Figure{Values: own})
	}
	followAll(figures)
	return figures
}

// The table in docs/accuracy.md comes from this test's log.
func TestErrorRatesOnTheFirstNight(t *testing.T) {
	const trials = 1000
	for _, c := range []struct {
		name        string
		runs        int
		outliers    float64
		shape       func(int) float64
		least, most float64
	}{
		{"noise, 10 runs", 10, 0, level, 0, 0.015},
		{"noise, 40 runs", 40, 0, level, 0, 0.015},
		// A series' first outlier looks just like a step, and one night in four has an outlier in some figure.
		{"outliers, 10 runs", 10, 0.05, level, 0, 0.1},
		{"outliers, 40 runs", 40, 0.05, level, 0, 0.025},
		{"10% step, 40 runs", 40, 0, stepAt(39, 0.1), 0.25, 1},
		{"15% step, 40 runs", 40, 0, stepAt(39, 0.15), 0.85, 1},
		{"20% step, 10 runs", 10, 0, stepAt(9, 0.2), 0.8, 1},
		{"20% step, 40 runs", 40, 0, stepAt(39, 0.2), 0.97, 1},
		{"50% step, 10 runs", 10, 0, stepAt(9, 0.5), 0.99, 1},
		{"50% step, 40 runs, outliers", 40, 0.05, stepAt(39, 0.5), 0.1, 1},
		{"100% step, 40 runs, outliers", 40, 0.05, stepAt(39, 1), 0.97, 1},
		{"20% step, second night, outliers", 40, 0.05, stepAt(38, 0.2), 0.85, 1},
		{"50% for a night, then back", 40, 0, func(run int) float64 { return stepAt(38, 0.5)(run) / stepAt(39, 0.5)(run) }, 0, 0.015},
	} {
		random, worse := rand.New(rand.NewPCG(1, 2)), 0
		for range trials {
			// One of five figures has the shape. False alarms count over all of them.
			values := [][]*float64{latencies(random, c.runs, 0.02, c.outliers, c.shape)}
			for len(values) < 5 {
				values = append(values, latencies(random, c.runs, 0.02, c.outliers, level))
			}
			figures := followed(values...)
			if figures[0].Worse || c.least == 0 && slices.ContainsFunc(figures, func(f Figure) bool { return f.Worse }) {
				worse++
			}
		}
		t.Logf("%-34s worse %5.1f%%", c.name, 100*float64(worse)/trials)
		if share := float64(worse) / trials; share < c.least || share > c.most {
			t.Errorf("%s: want from %v to %v", c.name, c.least, c.most)
		}
	}
}

func TestTheLatestNights(t *testing.T) {
	for name, c := range map[string]struct {
		tail  []float64
		steps []int
		worse bool
	}{
		"first night":        {[]float64{1.5}, []int{10}, true},
		"second night":       {[]float64{1.5, 1.5}, []int{10}, true},
		"third night":        {[]float64{1.5, 1.5, 1.5}, []int{10}, true},
		"back at once":       {[]float64{1.5, 1}, nil, false},
		"back after two":     {[]float64{1.5, 1.5, 1}, nil, false},
		"mended after three": {[]float64{1.5, 1.5, 1.5, 1}, []int{10, 13}, false},
		"mended after five":  {[]float64{1.5, 1.5, 1.5, 1.5, 1.5, 1, 1}, []int{10, 15}, false},
		"worse each night":   {[]float64{1.5, 2, 3}, []int{10, 11, 12}, true},
		"the usual outlier":  {[]float64{1.5, 1, 1, 1, 1.5}, nil, false},
		"beyond the usual":   {[]float64{1.5, 1, 1, 1, 2}, []int{14}, true},
		"better":             {[]float64{0.5}, []int{10}, false},
	} {
		shape := func(run int) float64 { return append(slices.Repeat([]float64{1}, 10), c.tail...)[run] }
		figure := followed(latencies(rand.New(rand.NewPCG(5, 6)), 10+len(c.tail), 0.005, 0, shape))[0]
		var steps []int
		for _, change := range figure.Changes {
			steps = append(steps, change.To)
		}
		if !slices.Equal(steps, c.steps) || figure.Worse != c.worse {
			t.Errorf("%s: %+v, worse %v", name, figure.Changes, figure.Worse)
		}
	}
}

func TestTheRangeHoldsTheStep(t *testing.T) {
	random, found, held := rand.New(rand.NewPCG(9, 10)), 0, 0
	for range 1000 {
		changes := follow(latencies(random, 40, 0.02, 0, stepAt(20, 0.05)), false, 5).Changes
		if len(changes) == 1 && changes[0].Kind == "step" {
			if found++; changes[0].Around[0] < 20 && changes[0].Around[1] >= 20 {
				held++
			}
		}
	}
	if t.Logf("%d of %d ranges hold the step", held, found); found < 500 || held < found*95/100 {
		t.Error("want 95%")
	}
}
