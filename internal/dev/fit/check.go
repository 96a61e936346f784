package main

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/montanaflynn/stats"

	"github.com/servebench/servebench/internal/predict/cost"
)

// errorsOf sums up relative errors, and how many of the ranges held their measurement.
type errorsOf struct {
	sizes stats.Float64Data
	held  float64
}

func (e *errorsOf) add(predicted, measured float64) {
	e.sizes = append(e.sizes, math.Abs(predicted/measured-1))
}

func (e *errorsOf) mean() float64 {
	mean, _ := e.sizes.Mean()
	return mean
}

func (e *errorsOf) median() float64 {
	median, _ := e.sizes.Median()
	return median
}

func (e *errorsOf) coverage() float64 { return e.held / float64(len(e.sizes)) }

// checks are by their names. Each row is predicted as bench predict would: for a current engine, whichever measured it.
type checks map[string]*errorsOf

const (
	allRows     = "all"
	calibrated  = "calibrated on one sweep, at other lengths"
	modelPrefix = "model "
)

func (c checks) of(name string) *errorsOf {
	if c[name] == nil {
		c[name] = new(errorsOf)
	}
	return c[name]
}

func check(rows []*row, without map[string]*cost.Constants) checks {
	c := checks{}
	for name, constants := range without {
		others := slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return r.model == name })
		own := slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return r.model != name || !r.judged() })
		model := describe(constants, others, without)
		for _, r := range own {
			engines := map[bool]string{false: "current engines", true: "engines of 2024"}[r.static]
			c.add(&model, r, allRows, engines, modelPrefix+name)
		}
		c.calibrate(constants, own)
	}
	return c
}

func (c checks) add(model *cost.Model, r *row, names ...string) {
	times := model.Constants.Steady(&r.deployment, r.Load)
	below, above := model.Range(&r.deployment, r.Load)
	for _, name := range names {
		if c.of(name).add(times.Latency, r.Latency); times.Latency*below <= r.Latency && r.Latency <= times.Latency*above {
			c.of(name).held++
		}
	}
	if r.static {
		c.of("engines of 2024, with the overhead fitted for them").add(r.times(&model.Constants).Latency, r.Latency)
	}
	if r.showsTTFT() {
		c.of("TTFT, at four requests in flight").add(times.TTFT, r.ttft)
	}
	if r.TPOT > 0 {
		c.of("TPOT").add(times.TPOT, r.TPOT)
		c.of("TTFT, of workers that started together").add(times.TTFT, r.ttft)
	}
}

// calibrate takes each sweep of three loads or more in turn, and asks about its server's other lengths.
func (c checks) calibrate(constants *cost.Constants, rows []*row) {
	sweeps := map[string][]*row{}
	for _, r := range rows {
		key := fmt.Sprint(r.setUp(), r.Load.Input, r.Load.Output)
		sweeps[key] = append(sweeps[key], r)
	}
	for _, sweep := range sweeps {
		if len(sweep) < 3 {
			continue
		}
		var seen []cost.Observation
		for _, r := range sweep {
			seen = append(seen, r.Observation)
		}
		refitted := constants.Calibrated(&sweep[0].deployment, seen)
		for _, r := range rows {
			if r.setUp() == sweep[0].setUp() && !slices.Contains(sweep, r) {
				c.of(calibrated).add(refitted.Steady(&r.deployment, r.Load).Latency, r.Latency)
			}
		}
	}
}

func (c checks) print(out io.Writer) {
	fmt.Fprintf(out, "%-52s %5s %7s %7s %7s\n", "each model left out of its own fit", "rows", "mean", "median", "range")
	for _, name := range slices.Sorted(maps.Keys(c)) {
		e, held := c[name], "-"
		if e.held > 0 {
			held = fmt.Sprintf("%.0f%%", 100*e.coverage())
		}
		fmt.Fprintf(out, "%-52s %5d %6.1f%% %6.1f%% %7s\n", name, len(e.sizes), 100*e.mean(), 100*e.median(), held)
	}
}
