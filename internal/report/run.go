package report

import (
	"cmp"
	"errors"
	"fmt"
	"image/color"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/servebench/servebench/results"
)

// run is a record as one report shows it. Its SLO is never nil, and its points rise by load.
type run struct {
	results.Record
	stored *results.Run
	// hourlyCost is that of the whole deployment, or nil.
	hourlyCost *float64
	// index is the run's place in the report, which picks its pen.
	index  int
	limits results.Limits
	// name tells the run from the others in the report. label adds its origin, where the report is mixed: has runs of several.
	name, label string
	mixed       bool
	// inItsFolder reads the record again, which takes a while for a long run.
	inItsFolder func() bool
	// clientMovedAnswer fits the answer twice more, which a crowd cannot afford for each mention.
	clientMovedAnswer func() bool
	// state is what Options.State says, or empty.
	state string
	// onlyRanked marks a run of a crowd that gets no curve or section. bestOfKind is set for all of a crowd.
	onlyRanked bool
	bestOfKind *run
}

// prepare copies the records, so that the caller's stay as they are.
func (o Options) prepare(stored []*results.Run) ([]*run, error) {
	if len(stored) == 0 || slices.Contains(stored, nil) {
		return nil, errors.New("a report needs at least one run, and none may be nil")
	}
	if len(stored) > MostRuns {
		return nil, fmt.Errorf("a report takes at most %d runs, not %d", MostRuns, len(stored))
	}
	if o.Headroom != nil && !(*o.Headroom >= 0 && *o.Headroom < 1) || o.Spares != nil && *o.Spares < 0 {
		return nil, errors.New("a plan needs a headroom from 0 to under 1, and 0 or more spares")
	}
	runs := make([]*run, len(stored))
	var records []*results.Record
	for _, s := range stored {
		records = append(records, &s.Record)
	}
	percentiles := results.AllPercentiles(records...)
	for i, s := range stored {
		whole := *s
		r := &run{Record: s.Record, stored: s, index: i}
		if !r.long() && !r.Predicted && len(stored) <= Crowd {
			_ = whole.AddPercentiles(percentiles...) // without samples, the tables leave them out
			r.Record = whole.Record
		}
		r.inItsFolder = sync.OnceValue(func() bool { return inItsFolder(s) })
		r.clientMovedAnswer = sync.OnceValue(r.ClientMovedAnswer)
		if o.State != nil {
			r.state = o.State(s)
		}
		r.hourlyCost = o.hourlyCost(r)
		r.Latencies, r.Rates = forReport(r.Latencies), forReport(r.Rates)
		if r.SLO == nil || len(r.SLO.All()) == 0 {
			r.SLO = new(results.Limits{results.MeanLatency: results.HeadlineLatency}.Answer(r.Points()))
		}
		r.limits = r.SLO.All()
		r.preparePrediction()
		r.preparePhases()
		r.dropUnjudgedGoodput()
		runs[i] = r
	}
	assignLabels(runs)
	o.plan(runs)
	thinCrowd(withoutPredictions(runs))
	thinPredictions(runs)
	return runs, nil
}

// tag names the run in the page's legends.
func (r *run) tag() string { return fmt.Sprintf("run-%d", r.index) }

func (r *run) colour() color.Color { return runPen(r.index).line.Color }

func (r *run) model() string {
	return clean(cmp.Or(r.ModelRepo, r.ModelName, r.SubmissionID))
}

// hardware names the cards, as in "one A100" or "2 × H100". It is empty when they are unknown.
func (r *run) hardware() string {
	var cards []string
	for _, name := range slices.Sorted(maps.Keys(r.GPUCounts)) {
		count := r.GPUCounts[name]
		name = strings.TrimPrefix(name, "NVIDIA ")
		if len(r.GPUCounts) == 1 && r.Setup.GPU != "" {
			name = strings.ToUpper(r.Setup.GPU)
		}
		if count == 1 {
			cards = append(cards, "one "+name)
		} else {
			cards = append(cards, fmt.Sprintf("%d × %s", count, name))
		}
	}
	if len(cards) == 0 && r.Setup.Cards > 1 && r.Setup.GPU != "" {
		cards = []string{fmt.Sprintf("%d × %s", r.Setup.Cards, strings.ToUpper(r.Setup.GPU))}
	}
	return clean(cmp.Or(strings.Join(cards, " and "), strings.ToUpper(r.Setup.GPU)))
}

// subject names the model and its variant.
func (r *run) subject() string {
	name := cmp.Or(r.model(), "The model")
	if variant := cmp.Or(r.Setup.Variant, r.predictedFormat()); variant != "" {
		name += " (" + clean(variant) + ")"
	}
	return name
}

// where is the phrase " on one A100", or nothing.
func (r *run) where() string {
	if cards := r.hardware(); cards != "" {
		return " on " + cards
	}
	return ""
}

// title says what the runs have in common.
func title(runs []*run) string {
	first := runs[0]
	if len(runs) == 1 {
		return first.subject() + first.where()
	}
	text := plural(len(runs), nounFor(runs))
	if first.model() != "" && !differ(runs, (*run).model) {
		text += " of " + first.model()
	}
	if first.where() != "" && !differ(runs, (*run).where) {
		text += ", each" + first.where()
	}
	return text
}

// nounFor is what the runs are called.
func nounFor(runs []*run) string {
	if slices.ContainsFunc(runs, func(r *run) bool { return !r.Predicted }) {
		return "run"
	}
	return "candidate"
}

func differ[T comparable](runs []*run, by func(*run) T) bool {
	return slices.ContainsFunc(runs, func(r *run) bool { return by(r) != by(runs[0]) })
}
