package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/servebench/servebench/results"
)

// mostLeadAnswers is how many runs' sentences the top of the page holds.
const mostLeadAnswers = 5

// tile is a figure beneath the answer.
type tile struct{ Value, Name string }

// tiles hold what the answer and the facts do not.
func (r *run) tiles() []tile {
	at := func(value metric) string { return milliseconds(r.atAnswer(value)) }
	between := wordIf(r.interpolates(), ", interpolated")
	gpuHours := dash
	if r.hourlyCost == nil && r.throughput() != nil && r.cards() > 0 {
		gpuHours = r.atMost(money(new(float64(r.cards()) * 1e6 / 3600 / *r.throughput())))
	}
	return slices.DeleteFunc([]tile{
		{wordIf(r.bounded() && r.tokenRate() != nil, "at least ") + whole(r.tokenRate()), "output tokens/s" + r.ifUnsteady()},
		{at(func(p *results.Point) *float64 { return p.TTFTP50 }), "ms to the first token, p50" + between},
		{at(func(p *results.Point) *float64 { return p.TPOTP50 }), "ms for each later token, p50" + wordIf(slices.ContainsFunc(r.Points(), estimatesTPOT), ", estimated") + between},
		{wordIf(r.Predicted, roughMilliseconds(r.predictedAtAnswer("ttft_mean"))), "ms to the first token, mean"},
		{wordIf(r.Predicted, roughMilliseconds(r.predictedAtAnswer("tpot_mean"))), "ms for each later token, mean"},
		{gpuHours, "GPU-hours for 1M requests" + r.ifUnsteady()},
		{figure(r.joulesPerToken()), "joules a token" + between},
	}, func(t tile) bool { return t.Value == dash || t.Value == "" })
}

// validity says what the answer rests on.
func (r *run) validity() string {
	points := slices.DeleteFunc(r.allPoints(), r.excused)
	if len(points) == 0 || r.Predicted || r.HasPhases() && r.Overall == nil {
		return ""
	}
	var requests, failed int
	for _, p := range points {
		requests, failed = requests+p.Requests, failed+p.Failed
	}
	return joinPresent(" ",
		wordIf(!r.HasPhases(), fmt.Sprintf("Valid points: %d of %d.", len(pointsWhere(points, isValid)), len(points))),
		wordIf(requests > 0, fmt.Sprintf("Failed requests: %d of %d measured.", failed, requests)),
		wordIf(len(points) < len(r.allPoints()), "That leaves out the search's probes at which requests failed."),
		wordIf(slices.ContainsFunc(r.Stress, func(a results.StressAttempt) bool { return a.Passed }), "The stress check passed."))
}

func (r *run) diagnosisSentences() []string {
	var sentences []string
	for _, d := range r.Diagnose() {
		sentences = append(sentences, r.marked(clean(joinPresent(" ", sentence(d.Title), d.Evidence, d.Advice))))
	}
	return sentences
}

type diagnosisOnPage struct{ Title, Evidence, Advice string }

func diagnosesOnPage(runs []*run) (found []diagnosisOnPage) {
	for _, r := range runs {
		for _, d := range r.Diagnose() {
			title := r.marked(clean(d.Title))
			if len(runs) > 1 || r.bestOfKind != nil {
				title = r.heading() + ": " + clean(d.Title)
			}
			found = append(found, diagnosisOnPage{title, clean(d.Evidence), clean(d.Advice)})
		}
	}
	return found
}

// lead is the page's answer, and what must be added about the runs that it leaves out.
func lead(runs []*run) (answer string, rest []string) {
	rivals := contenders(runs)
	switch {
	case len(runs) == 1:
		return runs[0].answer(), nil
	case len(rivals) == 1:
		answer = rivals[0].answer()
	case mayChoose(rivals) && rivals[0].Predicted && cheapest(rivals) != "":
		// The fastest is merely the largest.
		answer, rest = markedAll(rivals, cheapest(rivals)), []string{markedAll(rivals, fastest(rivals, runs))}
	case mayChoose(rivals):
		answer = markedAll(rivals, fastest(rivals, runs))
	case len(rivals) > 1:
		answer = markedAll(rivals, spread(rivals))
	case len(runs) <= mostLeadAnswers:
		for _, r := range runs {
			rest = append(rest, r.name+": "+r.answer())
		}
		return "", rest
	}
	unranked := slices.DeleteFunc(withoutPredictions(runs), func(r *run) bool { return r.throughput() != nil })
	for _, group := range groupBy(unranked, (*run).whyUnranked) {
		rest = append(rest, "Not ranked, "+group[0].whyUnranked()+": "+namedBy(group, func(r *run) string { return r.label })+".")
	}
	if all := predictions(runs); len(all) > 0 && len(rivals) > 0 && !rivals[0].Predicted {
		rest = append(rest, cmp.Or(choice(all), candidates(all)[0][0].answer()))
	}
	return cmp.Or(answer, noneServes(runs)), slices.DeleteFunc(rest, func(text string) bool { return text == "" })
}

// whyUnranked tells a run that sought no throughput from one that failed to find it.
func (r *run) whyUnranked() string {
	switch {
	case r.HasPhases():
		return "since a run with phases seeks no throughput"
	case len(r.Points()) > 0 && !r.holdsRate():
		return "since a replay or a ramp seeks no throughput"
	case len(r.Points()) > 0:
		return "since no throughput was found within the limits"
	case len(r.problems()) > 0:
		return "since the run ended before its sweep"
	}
	return "since no sweep was asked for"
}

func (r *run) warnings() []string {
	sentences := slices.Concat(r.Warnings, r.doubts())
	for i, warning := range sentences {
		sentences[i] = r.marked(clean(warning))
	}
	return sentences
}

// attributed lists each sentence once. Among several runs, it names those that the sentence is about.
func attributed(runs []*run, sentencesOf func(*run) []string) []string {
	var sentences []string
	labels := map[string][]string{}
	for _, r := range runs {
		for _, s := range sentencesOf(r) {
			if labels[s] == nil {
				sentences = append(sentences, s)
			}
			if !slices.Contains(labels[s], r.name) {
				labels[s] = append(labels[s], r.name)
			}
		}
	}
	if len(runs) == 1 && runs[0].bestOfKind == nil {
		return sentences
	}
	for i, s := range sentences {
		if len(labels[s]) == len(runs) {
			sentences[i] += " [every run" + wordIf(runs[0].bestOfKind != nil, " that is shown in detail") + "]"
		} else {
			sentences[i] += " [" + strings.Join(firstFew(labels[s], "run"), "; ") + "]"
		}
	}
	return sentences
}
