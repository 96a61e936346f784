package report

// What is said of predicted runs. Each is a candidate: a card, a count and a format.

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/servebench/servebench/results"
)

// mostListed is how many candidates a terminal lists, and mostDrawn how many get curves and details.
const mostListed, mostDrawn = 10, mostDetailedRuns

func isPredicted(r *run) bool { return r.Predicted }

func predictions(runs []*run) []*run {
	return slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return !r.Predicted })
}

func withoutPredictions(runs []*run) []*run {
	return slices.DeleteFunc(slices.Clone(runs), isPredicted)
}

// apartFromPredictions keeps predictions only where there is nothing else, since they are set against nothing but each other.
func apartFromPredictions(runs []*run) []*run {
	if differ(runs, isPredicted) {
		return withoutPredictions(runs)
	}
	return runs
}

// preparePrediction drops whatever speaks of requests, since none was sent.
func (r *run) preparePrediction() {
	if !r.Predicted {
		return
	}
	r.Prediction = cmp.Or(r.Prediction, &results.Prediction{Fits: true})
	r.Warnings, r.CodedWarnings, r.SLO = r.Notes, nil, new(*r.SLO)
	r.SLO.Requests, r.SLO.Steady, r.SLO.Goodput = 0, nil, nil
}

// predictedFormat is empty for weights as they come.
func (r *run) predictedFormat() string {
	return wordIf(r.Predicted && r.Setup.Quantization != "none", clean(r.Setup.Quantization))
}

// Diagnose finds nothing in a prediction, whose figures are no evidence.
func (r *run) Diagnose() []results.Diagnosis {
	if r.Predicted {
		return nil
	}
	return r.Record.Diagnose()
}

// thinPredictions leaves in detail the best few candidates, and those that have a measured twin.
func thinPredictions(runs []*run) {
	all := predictions(runs)
	if len(all) < 2 {
		return
	}
	for i, r := range candidates(all)[0] {
		r.onlyRanked = i >= mostDrawn || i > 0 && r.misfit()
	}
	for _, pair := range twinsOf(runs) {
		pair.predicted.onlyRanked = false
	}
	// The first pens go to what is drawn.
	order := slices.SortedStableFunc(slices.Values(runs), func(a, b *run) int { return a.index - b.index })
	drawn := slices.DeleteFunc(slices.Clone(order), func(r *run) bool { return r.onlyRanked })
	rest := slices.DeleteFunc(order, func(r *run) bool { return !r.onlyRanked })
	for i, r := range slices.Concat(withoutPredictions(drawn), predictions(drawn), rest) {
		r.index = i
	}
}

// roughly keeps three digits, which is more than a prediction knows.
func roughly(v *float64) string {
	if !known(v) {
		return dash
	}
	return significant(*v, 3)
}

func roughMilliseconds(v *float64) string {
	if !known(v) {
		return dash
	}
	return roughly(new(*v * 1000))
}

func rangeText(ends *[2]float64) string {
	if ends == nil {
		return dash
	}
	return roughly(&ends[0]) + " to " + roughly(&ends[1])
}

func rangeOf(p *results.Point, f results.Figure) *[2]float64 {
	if ends, found := p.Ranges[f]; found {
		return &ends
	}
	return nil
}

// withRange is the phrase " (range: 1 to 2)" for a figure that follows from the throughput, or nothing.
func (r *run) withRange(of func(throughput float64) float64) string {
	ends := r.ends()
	if ends == nil {
		return ""
	}
	a, b := of(ends[0]), of(ends[1])
	if math.IsInf(a, 1) {
		return " (range: " + roughly(&b) + " or more)"
	}
	return " (range: " + rangeText(&[2]float64{min(a, b), max(a, b)}) + ")"
}

func itself(v float64) float64 { return v }

// predictedAnswer follows the run's subject.
func (r *run) predictedAnswer() string {
	within := "within " + r.limitPhrase() + r.where()
	switch {
	case r.misfit():
		return "does not fit" + r.where() + ": " + clean(r.Prediction.Problem)
	case r.throughput() == nil:
		return joinPresent(": ", "has no throughput figure "+within, r.reason())
	}
	return "would serve " + r.rate() + " requests/s" + r.withRange(itself) + " " + within + r.atLoad()
}

func (r *run) weightsGB() string {
	return wordIf(r.Prediction.WeightBytes > 0, roughly(new(float64(r.Prediction.WeightBytes)/1e9)))
}

// fitSentence stands where a measured run says what its answer rests on.
func (r *run) fitSentence() string {
	if p := r.Prediction; p.Fits && p.KVTokens > 0 {
		return fmt.Sprintf("The weights take %s GB, and the KV cache holds %s tokens, or %s.", r.weightsGB(), count(int(p.KVTokens)), plural(p.LargestBatch, "request"))
	}
	return ""
}

// doubts are empty for a run that was not predicted, or that has no figures to doubt.
func (r *run) doubts() (sentences []string) {
	if !r.Predicted || r.misfit() {
		return nil
	}
	for _, doubt := range r.Prediction.Doubts {
		sentences = append(sentences, sentence("The range is wider because "+clean(doubt)))
	}
	if on := r.Prediction.CalibratedOn; on != "" {
		distances := clean(strings.Join(r.Prediction.Distances, "; "))
		sentences = append(sentences, sentence("Calibrated on "+clean(on)+wordIf(distances != "", ", from which this differs: "+distances)))
	}
	return sentences
}

// predictedPoints has no percentiles or requests, which a prediction lacks.
func (r *run) predictedPoints() *table {
	t := r.newTable("Latency and throughput by "+r.nameOf(r.axis()), r.loadColumn(r.axis()),
		numbers("Throughput", "requests/s"), numbers("Range", "requests/s"), numbers("Latency", "mean s"), numbers("Range", "s"),
		numbers("TTFT", "mean ms"), numbers("TPOT", "mean ms"), numbers("Output", "tokens/s"))
	for _, p := range r.Points() {
		t.addPoint(&p, roughly(p.Throughput), rangeText(rangeOf(&p, results.Throughput)), roughly(p.LatencyMean), rangeText(rangeOf(&p, results.MeanLatency)),
			roughMilliseconds(p.TTFTMean), roughMilliseconds(p.TPOTMean), roughly(p.OutputTokensPerSecond))
		if !p.Valid {
			t.noteOnce(sentence("* " + capitalized(cmp.Or(clean(p.InvalidReason), "invalid"))))
		} else if p.Overloaded {
			t.noteOnce("! Overloaded: the backlog would keep growing.")
		}
	}
	return t
}

// predictedAtAnswer keeps a line between distant loads from passing a limit that the answer keeps.
func (r *run) predictedAtAnswer(f results.Figure) *float64 {
	load, _ := r.answerLoad()
	value := cmp.Or(r.predictedAt(load, figureOf(f)), r.atAnswer(figureOf(f)))
	if limit := r.limits[f]; value != nil && limit > 0 && (*value > limit || r.answered() && f == r.binding()) {
		return &limit
	}
	return value
}

func served(runs []*run) []*run {
	return slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return r.throughput() == nil })
}

// candidateTable is the leaderboard of predictions: the best of those that have a throughput.
func candidateTable(all []*run, most int) *table {
	runs := served(candidates(all)[0])
	t := &table{Caption: "Predicted: Candidates within " + sharedLimits(all), Sortable: true, Columns: []column{
		words("Candidate"), numbers("Throughput", "requests/s"), numbers("Range", "requests/s"), numbers("Batch", "size"),
		numbers("Latency", "mean s"), numbers("TTFT", "ms"), numbers("TPOT", "ms"), numbers("Cost", "1M tok"),
		numbers("Weights", "GB"), numbers("KV", "k tok"), words("Doubts").onPage(),
	}}
	for _, r := range runs[:min(most, len(runs))] {
		at := r.predictedAtAnswer
		load, _ := r.answerLoad()
		t.add(false, r.name, wordIf(r.bounded(), ">=")+roughly(r.throughput()), rangeText(r.ends()), wordIf(r.axis() == byBatch, roughly(&load)),
			roughly(at(results.MeanLatency)), roughMilliseconds(at("ttft_mean")), roughMilliseconds(at("tpot_mean")), money(r.costPerMillion(r.tokenRate())),
			r.weightsGB(), wordIf(r.Prediction.KVTokens > 0, roughly(new(float64(r.Prediction.KVTokens)/1000))), strings.Join(r.Prediction.Doubts, "; "))
		t.Rows[len(t.Rows)-1].Link = r.tag()
		if r.bounded() {
			t.noteOnce(">= The highest predicted load is within the limits, so more may be served, at a lower cost.")
		}
	}
	if len(runs) == 0 {
		return t
	}
	t.dropEmptyColumns(1)
	priced := len(withPrices(runs))
	order := cmp.Or(wordIf(priced > 0, "by the cost"), "by the GPUs") + cmp.Or(wordIf(runs[0].CapacityPlan != nil, " of the plan."), " that a request takes.") +
		wordIf(priced > 0 && priced < len(runs), fmt.Sprintf(" The %d without a price rank lower.", len(runs)-priced))
	if len(runs) > most {
		t.noteOnce(fmt.Sprintf("The best %d of %d (--json has all), %s", most, len(runs), order))
	} else if len(runs) > 1 {
		t.noteOnce("Ordered " + order)
	}
	t.noteOnce("KV is what the KV cache holds. " + cmp.Or(wordIf(priced > 0, "Cost is that of a million output tokens at full load."), "For costs, give hourly prices, as in --price h100=2.5."))
	return t
}

// whyLeftOut is for a candidate that has no throughput.
func (r *run) whyLeftOut() string {
	if r.misfit() {
		// What would fit is among the other candidates.
		reason, _, _ := strings.Cut(r.Prediction.Problem, ": it would fit")
		return "does not fit: " + clean(reason)
	}
	return joinPresent(": ", "misses "+r.theLimits(), r.reason())
}

// unservedCandidates puts first those that do not fit.
func unservedCandidates(runs []*run) []*run {
	misfits := slices.DeleteFunc(predictions(runs), func(r *run) bool { return !r.misfit() })
	return append(misfits, slices.DeleteFunc(predictions(runs), func(r *run) bool { return r.misfit() || r.throughput() != nil })...)
}

func leftOutTable(runs []*run) *table {
	t := &table{Caption: "Predicted: Candidates that are left out", Columns: []column{words("Candidate"), words("Reason")}}
	for _, r := range unservedCandidates(runs) {
		t.add(false, r.name, r.whyLeftOut())
	}
	return t
}

// leftOut is that table in a few lines, one for each reason.
func leftOut(runs []*run, most int) (lines []string) {
	groups := groupBy(unservedCandidates(runs), (*run).whyLeftOut)
	for _, group := range groups[:min(most, len(groups))] {
		lines = append(lines, sentence(named(group)+": "+group[0].whyLeftOut()))
	}
	if len(groups) > most {
		lines = append(lines, "Also "+named(slices.Concat(groups[most:]...))+"; --json has the reasons.")
	}
	return lines
}

// leader names the candidate with the least effort for a request, and those whose ranges leave that open.
func leader(rivals []*run, perSecond func(*run) float64, says func(best *run) string) string {
	// Of two that are level, the one with the higher lower end leads.
	surer := func(a, b *run) int { return cmp.Compare(b.replica().Rate, a.replica().Rate) }
	c := newContest(slices.SortedStableFunc(slices.Values(rivals), surer), perSecond)
	text := wordIf(c.best.bounded(), "At the loads that were predicted, ") + c.best.name + " " + says(c.best)
	if len(c.tied) > 1 {
		text += ", but its range overlaps " + cmp.Or(wordIf(len(c.tied) == 2, "that"), "those") + " of " + named(c.tied[1:])
	}
	return text + "." + wordIf(len(c.open) > 0, " At higher loads, "+named(c.open)+" may do better.")
}

func fastestPredicted(rivals []*run) string {
	return leader(rivals, func(*run) float64 { return 1 }, func(best *run) string {
		return "is the fastest within " + best.limitPhrase() + ", at " + roughly(best.throughput()) + " requests/s" + best.withRange(itself)
	})
}

// cheapestPredicted goes by GPUs where fewer than two have a price.
func cheapestPredicted(rivals []*run) string {
	priced := withPrices(rivals)
	if len(priced) < 2 {
		if !differ(rivals, (*run).cards) || slices.ContainsFunc(rivals, func(r *run) bool { return r.cards() <= 0 }) {
			return ""
		}
		return leader(rivals, func(r *run) float64 { return float64(r.cards()) }, func(best *run) string {
			each := func(throughput float64) float64 { return throughput / float64(best.cards()) }
			return "serves the most for each GPU, " + roughly(new(each(*best.throughput()))) + " requests/s" + best.withRange(each)
		})
	}
	return leader(priced, func(r *run) float64 { return *r.hourlyCost }, func(best *run) string {
		unit, each := "requests", 1.0
		if tokens := best.replica().Tokens; tokens > 0 {
			unit, each = "output tokens", tokens
		}
		cost := func(throughput float64) float64 { return *best.costPerMillion(new(throughput * each)) }
		return "is the cheapest at full load" + wordIf(len(priced) < len(rivals), " of those with a price") + ", at " +
			roughly(new(cost(*best.throughput()))) + " for a million " + unit + best.withRange(cost)
	})
}

// predictionText is short, however many candidates there are. Its sentences are wrapped, since they are read and not logged.
func predictionText(runs []*run, againstMeasured []*table) (string, error) {
	const mostReasons, mostPlans = 6, 5
	var blocks []string
	var failed error
	addTable := func(t *table) {
		if len(t.Rows) > 0 {
			text, err := t.text()
			blocks, failed = append(blocks, text), cmp.Or(failed, err)
		}
	}
	addLines := func(lines ...string) {
		for i := range lines {
			lines[i] = wrapToTerminal(lines[i])
		}
		blocks = append(blocks, joinPresent("\n", lines...))
	}
	addList := func(heading string, items []string) {
		for i, item := range items {
			items[i] = "- " + strings.Join(wrap(item, fitsIn(terminalWidth-2)), "\n  ")
		}
		blocks = append(blocks, wordIf(len(items) > 0, heading+"\n"+strings.Join(items, "\n")))
	}
	runs = briefly(runs)
	ordered := candidates(runs)[0]
	best, listed := ordered[0], served(ordered)[:min(mostListed, len(served(ordered)))]
	// Loads that the user listed are the question, even where none of them keeps the limits.
	byLoad := listed[:min(len(listed), 1)]
	if len(runs) == 1 || strings.HasPrefix(best.Load["sweep.batch_sizes"], "[") || strings.HasPrefix(best.Load["sweep.rates"], "[") {
		byLoad = slices.DeleteFunc(slices.Clone(ordered[:min(len(ordered), mostListed)]), func(r *run) bool { return r != best && r.misfit() })
	}
	if len(runs) > 1 {
		addTable(candidateTable(runs, mostListed))
		addLines(append(caveats(runs), choice(runs), noneServes(runs))...)
		addList("Left out:", leftOut(runs, mostReasons))
	}
	for _, r := range byLoad {
		points := r.predictedPoints()
		if len(runs) > 1 {
			points.Caption = r.origin().after("By " + r.nameOf(r.axis()) + ": " + r.name)
		}
		addTable(points)
	}
	if len(runs) == 1 || len(listed) > 0 {
		addLines(best.answer(), best.details(), best.costSentence(), best.planSentence())
	}
	if len(listed) > 1 && best.CapacityPlan != nil {
		addTable(planTable(ordered, mostPlans))
		addLines(planChoice(runs))
	}
	for _, t := range againstMeasured {
		addTable(t)
	}
	if len(byLoad) > len(listed) {
		listed = byLoad
	}
	addList("Doubts:", doubtsAmong(listed))
	if len(best.Points()) > 0 {
		addLines(best.origin().notices()...)
	}
	return joinPresent("\n\n", blocks...), failed
}

// noneServes is empty unless all the runs are predictions without a throughput.
func noneServes(runs []*run) string {
	return wordIf(len(unservedCandidates(runs)) == len(runs), "Predicted: No candidate serves the model within "+sharedLimits(runs)+".")
}

// doubtsAmong gives each doubt once, with the candidates that it is about.
func doubtsAmong(runs []*run) (sentences []string) {
	about := map[string][]*run{}
	for _, r := range runs {
		for _, doubt := range r.doubts() {
			if about[doubt] == nil {
				sentences = append(sentences, doubt)
			}
			about[doubt] = append(about[doubt], r)
		}
	}
	for i, doubt := range sentences {
		sentences[i] += wordIf(len(about[doubt]) < len(runs), " ["+named(about[doubt])+"]")
	}
	return sentences
}

// predictionNotices say which candidates a page draws.
func predictionNotices(runs []*run) []string {
	all := served(predictions(runs))
	if drawn := inDetail(all); len(drawn) < len(all) {
		return []string{fmt.Sprintf("Curves and details cover the best %d of %d predicted candidates.", len(drawn), len(all))}
	}
	return nil
}
