package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/results"
)

// mostLeadAnswers is how many runs' sentences the top of the page holds.
const mostLeadAnswers = 5

// tile is a figure beneath the answer.
type tile struct{ Value, Name string }

func (r *run) tiles(wantedRate float64) []tile {
	at := func(value metric) string { return milliseconds(r.atAnswer(value)) }
	between := wordIf(r.interpolates(), ", interpolated")
	sessions := dash
	if r.sessions() && r.answered() {
		sessions = strconv.Itoa(int(r.SLO.Load()))
	}
	return slices.DeleteFunc([]tile{
		{sessions, bySessions},
		{r.rate(), "requests/s" + r.ifUnsteady()},
		{wordIf(r.bounded() && r.tokenRate() != nil, "at least ") + whole(r.tokenRate()), "output tokens/s"},
		{at(func(p *results.Point) *float64 { return p.TTFTP50 }), "ms to the first token, p50" + between},
		{at(func(p *results.Point) *float64 { return p.TPOTP50 }), "ms for each later token, p50" + wordIf(slices.ContainsFunc(r.Points(), estimatesTPOT), ", estimated") + between},
		{r.atMost(money(r.costPerMillion(r.throughput()))), "cost of 1M requests"},
		{r.atMost(money(r.costPerMillion(r.tokenRate()))), "cost of 1M output tokens"},
		{figure(r.joulesPerToken()), "joules a token" + between},
		{r.gpusFor(wantedRate), "GPUs for " + exact(wantedRate) + " requests/s"},
	}, func(t tile) bool { return t.Value == dash })
}

// validity says what the answer rests on.
func (r *run) validity() string {
	points := slices.DeleteFunc(r.allPoints(), r.excused)
	if len(points) == 0 || r.HasPhases() && r.Overall == nil {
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
			if len(runs) > 1 {
				title = r.label + ": " + clean(d.Title)
			}
			found = append(found, diagnosisOnPage{title, clean(d.Evidence), clean(d.Advice)})
		}
	}
	return found
}

func leadAnswers(runs []*run) []string {
	if len(runs) > mostLeadAnswers {
		answered, phased := 0, 0
		for _, r := range runs {
			if r.HasPhases() {
				phased++
			} else if r.rate() != dash {
				answered++
			}
		}
		return []string{markedAll(runs, joinPresent(", and ",
			wordIf(phased < len(runs), fmt.Sprintf("%d of %d runs have a throughput within their limits", answered, len(runs))),
			wordIf(phased > 0, plural(phased, "run")+" had phases"))+"; the table below compares them.")}
	}
	answers := make([]string, len(runs))
	for i, r := range runs {
		answers[i] = r.answer()
	}
	// Repeats of one set-up have the same subject, so only their labels tell them apart.
	setups := map[string]bool{}
	for _, r := range runs {
		setups[r.marked(r.subject()+r.where())] = true
	}
	if len(setups) < len(runs) {
		for i, r := range runs {
			answers[i] = r.label + ": " + answers[i]
		}
	}
	return answers
}

func (r *run) warnings() []string {
	sentences := make([]string, len(r.Warnings))
	for i, warning := range r.Warnings {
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
			if !slices.Contains(labels[s], r.label) {
				labels[s] = append(labels[s], r.label)
			}
		}
	}
	if len(runs) == 1 {
		return sentences
	}
	for i, s := range sentences {
		if len(labels[s]) == len(runs) {
			sentences[i] += " [every run]"
		} else {
			sentences[i] += " [" + strings.Join(labels[s], "; ") + "]"
		}
	}
	return sentences
}
