package report

// Predictions against the measured runs of the same set-up.

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/results"
)

// mostTwins is how many pairs a report draws.
const mostTwins = 4

type twins struct {
	predicted, measured *run
	// assumed names what the measured run does not record.
	assumed []string
}

// twinsOf pairs measured runs, the newest first, with their predictions. A run that does not record its card
// or format is paired only where that leaves one prediction.
func twinsOf(runs []*run) (pairs []twins) {
	all := predictions(runs)
	if len(all) == 0 {
		return nil
	}
	for _, r := range slices.SortedStableFunc(slices.Values(withoutPredictions(runs)), func(a, b *run) int { return byStart(b, a) }) {
		var found []twins
		for _, p := range all {
			if assumed, same := sameSetup(p, r); same {
				found = append(found, twins{p, r, assumed})
			}
		}
		if len(found) == 1 || len(found) > 1 && len(found[0].assumed) == 0 {
			pairs = append(pairs, found...)
		}
		if len(pairs) >= mostTwins {
			return pairs[:mostTwins]
		}
	}
	return pairs
}

func sameSetup(predicted, r *run) (assumed []string, same bool) {
	// A prediction may be made from a folder, which may be named org--name, and a server may drop the organization.
	model := func(r *run) string { return path.Base(strings.ReplaceAll(r.model(), "--", "/")) }
	w := r.Workload
	plain := len(r.Mix) == 0 && w.Turns <= 1 && w.Inputs == 0 && !r.sessions() && r.holdsRate() && r.Setup.Replicas <= 1 && w.SharedPrefix == predicted.Workload.SharedPrefix
	if r.Simulated || !plain || !strings.EqualFold(model(r), model(predicted)) || max(r.BestOf, 1) != max(predicted.BestOf, 1) ||
		len(predicted.Points()) == 0 || !slices.ContainsFunc(predicted.axis().points(r), isValid) || r.warmCache() {
		return nil, false
	}
	// Lengths this near give latencies well within a range.
	const near = 0.05
	own, theirs := r.lengths(), predicted.lengths()
	for i := range own {
		if own[i] == 0 || math.Abs(own[i]-theirs[i]) > near*theirs[i] {
			return nil, false
		}
	}
	for _, facet := range [][3]string{
		{"GPU", r.Setup.GPU, predicted.Setup.GPU},
		{"number of GPUs", positive(r.cards()), positive(predicted.cards())},
		{"format", r.Setup.Quantization, cmp.Or(predicted.Setup.Quantization, "none")},
	} {
		if facet[1] == "" {
			assumed = append(assumed, facet[0])
		} else if !strings.EqualFold(facet[1], facet[2]) {
			return nil, false
		}
	}
	// A card that the catalog does not know is not the predicted one.
	return assumed, r.Setup.GPU != "" || len(r.GPUCounts) == 0
}

// lengths are the mean tokens in and out, as counted, or else as set.
func (r *run) lengths() [2]float64 {
	in := r.meanOf(1, func(p *results.Point) *float64 { return p.InputTokensMean })
	out := r.meanOf(max(r.BestOf, 1), func(p *results.Point) *float64 { return p.OutputTokensMean })
	return [2]float64{*cmp.Or(in, new(float64(r.MaxInputTokens))), *cmp.Or(out, new(float64(r.MaxOutputTokens)))}
}

// predictedAt reads a figure at a load, between predicted loads as a power law, which is what a server's curves are near. It is nil beyond them.
func (r *run) predictedAt(load float64, value metric) *float64 {
	points := pointsWhere(r.Points(), r.held)
	i := slices.IndexFunc(points, func(p results.Point) bool { return p.Load() >= load })
	switch {
	case i >= 0 && points[i].Load() == load:
		return value(&points[i])
	case i < 1 || value(&points[i-1]) == nil || value(&points[i]) == nil:
		return nil
	}
	low, high := &points[i-1], &points[i]
	return ifKnown(new(*value(low) * math.Pow(*value(high) / *value(low), math.Log(load/low.Load())/math.Log(high.Load()/low.Load()))))
}

func figureOf(f results.Figure) metric { return func(p *results.Point) *float64 { return p.Figure(f) } }

func (t twins) heading() string {
	return t.measured.origin().after("Predicted against measured") + ": " + t.predicted.subject() + t.predicted.where()
}

// table has the error at each measured load that the prediction reaches.
func (t twins) table() *table {
	axis := t.predicted.axis()
	errors := &table{Caption: t.heading(), Columns: []column{
		t.predicted.loadColumn(axis), numbers("Latency", "measured s"), numbers("Latency", "predicted"), numbers("Error", "%"), words("In range"),
		numbers("Requests/s", "measured"), numbers("Requests/s", "predicted"), numbers("Error", "%"), words("In range"),
	}}
	var held, judged, beyond int
	var sum float64
	for _, p := range pointsWhere(axis.points(t.measured), t.measured.held) {
		if !known(p.LatencyMean) || t.predicted.predictedAt(p.Load(), figureOf(results.MeanLatency)) == nil {
			beyond++
			continue
		}
		cells, missed := []string{loadOf(&p)}, false
		if !slices.ContainsFunc(t.predicted.Points(), func(own results.Point) bool { return own.Load() == p.Load() }) {
			cells[0] = "~ " + cells[0]
			errors.noteOnce("~ The prediction is interpolated between its own loads.")
		}
		for _, f := range []results.Figure{results.MeanLatency, results.Throughput} {
			at := func(value metric) *float64 { return t.predicted.predictedAt(p.Load(), value) }
			measured, guess, low, high := p.Figure(f), at(figureOf(f)), at(rangeEnd(f, 0)), at(rangeEnd(f, 1))
			if !known(measured) || *measured <= 0 || guess == nil {
				cells = append(cells, roughly(measured), roughly(guess), dash, dash)
				continue
			}
			off, inside := 100*(*guess / *measured - 1), low != nil && high != nil && *measured >= *low && *measured <= *high
			cells = append(cells, roughly(measured), roughly(guess), fmt.Sprintf("%+.1f", off), wordIf(low != nil, cmp.Or(wordIf(inside, "yes"), "no")))
			missed = missed || !inside
			if f == results.MeanLatency {
				sum, judged = sum+math.Abs(off), judged+1
			}
			if f == results.MeanLatency && inside {
				held++
			}
		}
		errors.add(missed, cells...)
	}
	if judged > 0 {
		errors.noteOnce(fmt.Sprintf("The predicted latency is off by %.1f%% on average, and its range holds %d of %s.", sum/float64(judged), held, plural(judged, "load")))
	}
	errors.Notes = append(errors.Notes, slices.DeleteFunc([]string{
		wordIf(beyond > 0, "Left out, since the prediction does not reach so far: "+plural(beyond, "load")+"."),
		"The measured run is " + clean(t.measured.SubmissionID) + ".",
		wordIf(len(t.assumed) > 0, "It does not record its "+listed(t.assumed)+", which may differ from the prediction's."),
		wordIf(t.measured.Setup.Engine != "" && t.measured.Setup.Engine != t.predicted.Setup.Engine, "Its engine is "+clean(t.measured.Setup.Engine)+", and the prediction is for "+t.predicted.engine()+"."),
		wordIf(t.predicted.Prediction.CalibratedOn != "", "The prediction was calibrated on "+clean(t.predicted.Prediction.CalibratedOn)+"; only another run tests it."),
	}, func(note string) bool { return note == "" })...)
	return errors
}

func twinTables(runs []*run) (tables []*table) {
	for _, pair := range twinsOf(runs) {
		tables = append(tables, pair.table())
	}
	return withRows(tables...)
}

// twinFigures are drawn for each pair.
var twinFigures = []struct {
	figure       results.Figure
	name, yLabel string
}{{results.MeanLatency, "latency", "Mean latency (s)"}, {results.Throughput, "throughput", "Throughput (requests/s)"}}

// twinFile names a chart of the i-th pair.
func twinFile(name string, i int) string {
	return "predicted-" + name + wordIf(i > 0, "-"+strconv.Itoa(i+1))
}

func isTwinFile(file string) bool {
	for i := range mostTwins {
		for _, kind := range twinFigures {
			if file == twinFile(kind.name, i) {
				return true
			}
		}
	}
	return false
}

// chart puts the measured points over the prediction's band and line.
func (t twins) chart(f results.Figure, name, yLabel string) *chart {
	axis, guess := t.predicted.axis(), t.predicted
	s := sweep{
		chart: &chart{
			title: t.measured.origin().after("Predicted against measured " + name), subtitle: guess.subject() + guess.where(),
			xLabel: axis.label, yLabel: yLabel, wholeX: !axis.open, mayLogY: f == results.MeanLatency,
		},
		x: func(p *results.Point) *float64 { return new(p.Load()) },
		// A prediction that goes far beyond the measured loads would squeeze them into a corner.
		points: func(r *run) []results.Point {
			points, measured := axis.points(r), pointsWhere(axis.points(t.measured), isValid)
			if i := slices.IndexFunc(points, func(p results.Point) bool { return p.Load() >= measured[len(measured)-1].Load() }); i >= 0 {
				return points[:i+1]
			}
			return points
		},
	}
	line, dots := s.curveOf(guess, "", figureOf(f), guess.held, guess.pen().lineOnly()), s.curveOf(t.measured, "", figureOf(f), t.measured.held, pen{})
	line.name, line.tags = "predicted", nil
	dots.name, dots.tags, dots.pen = t.measured.origin().after("measured"), nil, runPen(t.measured.index).markerOnly(3.8)
	if len(line.points) == 1 {
		line.pen = guess.pen()
	}
	s.addRange(guess, f, 1)
	s.addKind(line)
	s.addKind(dots)
	return s.chart
}

// addRange shades a prediction's range of a figure, beneath all else.
func (s sweep) addRange(r *run, f results.Figure, perUnit float64) {
	const key = "predicted range"
	low, high := s.curveOf(r, key, rangeEnd(f, 0), r.held, pen{}), s.curveOf(r, key, rangeEnd(f, 1), r.held, pen{})
	if len(low.points) == 0 {
		return
	}
	for i := range low.points {
		low.points[i].Y *= perUnit
		high.points[i].Y *= perUnit
	}
	style := rangePen(r.colour())
	s.ribbons = append(s.ribbons, ribbon{low.points, high.points, style.line.Color, low.tags})
	s.addKey(key, style)
}

// addLoneRange does that where a chart has one prediction. More bands would hide each other.
func (s sweep) addLoneRange(f results.Figure, perUnit float64) {
	if lone := predictions(s.runs); len(lone) == 1 {
		s.addRange(lone[0], f, perUnit)
	}
}

func twinSection(m *material) []section {
	s := section{ID: "predicted", Heading: "Predicted against measured"}
	for i, pair := range twinsOf(m.runs) {
		own := slices.DeleteFunc(slices.Clone(m.drawn.shared), func(c *chart) bool {
			return c.file != twinFile(twinFigures[0].name, i) && c.file != twinFile(twinFigures[1].name, i)
		})
		s.Blocks = append(s.Blocks, block{Figures: m.figures(own, m.runs...), Tables: withRows(pair.table())})
	}
	return []section{s}
}
