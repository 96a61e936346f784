package report

import (
	"fmt"
	"strconv"

	"github.com/servebench/servebench/results"
)

func (r *run) agreement() *float64 {
	if r.Fidelity == nil {
		return nil
	}
	return r.Fidelity.Agreement
}

func (r *run) baselineName() string {
	f := r.Fidelity
	return clean(f.Baseline + wordIf(f.BaselineVariant != "", " ("+f.BaselineVariant+")"))
}

// scoreInterval allows for repeated conversations, which the platform's standard error does not.
func (r *run) scoreInterval() *[2]float64 {
	if r.FamilyFriendly == nil {
		return nil
	}
	return r.FamilyFriendly.Interval
}

// finePercent keeps the digits in which scores and agreements differ.
func finePercent(share *float64) string {
	if share == nil || !known(new(100**share)) {
		return dash
	}
	return strconv.FormatFloat(100**share, 'f', 2, 64) + "%"
}

func nats(value *float64) string {
	if !known(value) {
		return dash
	}
	return strconv.FormatFloat(*value, 'f', 4, 64)
}

func fromTo(ends *[2]float64, format func(*float64) string) string {
	if ends == nil {
		return ""
	}
	return format(&ends[0]) + " to " + format(&ends[1])
}

func (r *run) qualityTable() *table {
	t := r.newTable("Quality", words("Figure"), numbers("Value", ""), numbers("95% interval", ""), words("Basis"))
	add := func(name string, value *float64, ends *[2]float64, format func(*float64) string, basis string) {
		if known(value) {
			t.add(false, name, format(value), fromTo(ends, format), basis)
		}
	}
	scoreBasis := ""
	if j := r.FamilyFriendly; j != nil {
		scoreBasis = fmt.Sprintf("%d replies to %s", j.Judged, plural(j.Conversations, "conversation"))
		if !known(r.FamilyFriendlyScore) {
			t.add(true, "Family-friendly score", dash, dash, "the scoring did not finish")
		}
		t.Notes = append(t.Notes, clean(fmt.Sprintf("Model-labelled by %s. Of %d replies, %d were judged (%d flagged), %d not judged, %d empty and %d failed.",
			j.Judge, j.Done(), j.Judged, j.Flagged, j.Unjudged, j.Empty, j.Failed)))
	}
	add("Family-friendly score", r.FamilyFriendlyScore, r.scoreInterval(), finePercent, scoreBasis)
	if f := r.Fidelity; f != nil && known(f.Agreement) {
		add("Same next token", f.Agreement, f.AgreementInterval, finePercent, fmt.Sprintf("%d positions in %d prompts", f.Positions, f.Prompts))
		add("Log-probability, change", f.LogprobDiff, f.LogprobDiffInterval, nats, "nats a token")
		add("Log-probability, size of change", f.LogprobAbsDiff, f.LogprobAbsDiffInterval, nats, "nats a token")
		add("Empty replies", f.EmptyShare, f.EmptyShareInterval, finePercent, "baseline "+finePercent(f.BaselineEmptyShare))
		add("Looping replies", f.LoopingShare, f.LoopingShareInterval, finePercent, "baseline "+finePercent(f.BaselineLoopingShare))
		t.Notes = append(t.Notes, sentence("The baseline is "+r.baselineName()))
	}
	add("Win ratio", r.WinRatio, nil, finePercent, plural(r.NumBattles, "battle"))
	add("Rating", r.CeloRating, r.CeloRatingInterval, whole, wordIf(r.CeloRatingAnchor != "", "anchor "+r.CeloRatingAnchor))
	if r.CeloRatingReason != "" {
		t.add(false, "Rating", dash, dash, r.CeloRatingReason)
	}
	t.dropEmptyColumns(2)
	return t
}

// qualityAnswer follows the subject of a run that was only scored. It is empty for any other.
func (r *run) qualityAnswer() string {
	var parts []string
	if known(r.FamilyFriendlyScore) {
		parts = append(parts, "has a family-friendly score of "+finePercent(r.FamilyFriendlyScore)+wordIf(r.FamilyFriendly != nil, " (model-labelled)"))
	}
	if known(r.agreement()) {
		parts = append(parts, "picks the same next token as "+r.baselineName()+" at "+finePercent(r.agreement())+" of the positions")
	}
	return joinPresent(", and ", parts...)
}

// rankingTable is empty unless a reward model ran.
func (r *run) rankingTable() *table {
	t := r.newTable("Ranking by the reward model", r.loadColumn(r.axis()), numbers("Mean", "ms"), numbers("Share", "% of latency"))
	for _, p := range pointsWhere(r.rows(), func(p results.Point) bool { return known(p.RankingMean) }) {
		t.addPoint(&p, milliseconds(p.RankingMean), percent(p.RankingShare))
	}
	return t
}
