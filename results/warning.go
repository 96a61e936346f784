package results

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// WarningCode is a warning's stable key. Its sentence may change between releases.
type WarningCode string

// Warning is one reason to doubt a record's figures. Record.Sentence words it.
type Warning struct {
	Code WarningCode `json:"code"`
	// BatchSize or Rate names the point, if the warning is about one.
	BatchSize int     `json:"batch_size,omitempty"`
	Rate      float64 `json:"rate,omitempty"`
	// Sessions is the point's.
	Sessions bool `json:"sessions,omitempty"`
	// Values holds the figures that the warning rests on.
	Values map[string]float64 `json:"values,omitempty"`
	// Detail is what is not a number, such as a figure's name or a judge's own words.
	Detail string `json:"detail,omitempty"`
}

type values = map[string]float64

func warningAt(point *Point, v values) Warning {
	return Warning{BatchSize: point.BatchSize, Rate: point.Rate, Sessions: point.Sessions, Values: v}
}

// warningIf gives one warning about the whole record, or none.
func warningIf(found bool, v values) []Warning {
	if !found {
		return nil
	}
	return []Warning{{Values: v}}
}

// point has only the warning's load.
func (w Warning) point() *Point {
	return &Point{BatchSize: w.BatchSize, Rate: w.Rate, Sessions: w.Sessions}
}

func (w Warning) label() string { return w.point().Label() }

// pointOf is an empty point for a warning that names none of the record's.
func (r *Record) pointOf(w Warning) *Point {
	points := r.Points()
	if i := slices.IndexFunc(points, func(p Point) bool { return p.BatchSize == w.BatchSize && p.Rate == w.Rate }); i >= 0 {
		return &points[i]
	}
	return new(Point)
}

// A check finds one kind of warning, and words it with its remedy. Review fills in the code.
type check struct {
	code WarningCode
	find func(*Record) []Warning
	word func(*Record, Warning) string
}

// checks are in the order in which their warnings are shown.
var checks = []check{
	judgedByFigures,
	aimedElsewhere,
	invalidPoint,
	stalledClient,
	laggingClient,
	overloadedPoint,
	driftingPoint,
	littlesLaw,
	atypicalTurns,
	unseenClass,
	coldPrefixes,
	unsteadyServer,
	creepingLatency,
	slowTail,
	headlineDiffers,
	severalCrossings,
	ignoredLength,
	chunksAsTokens,
	promptLength,
	longerThanAsked,
	noOutput,
	noAnswer,
	cutForms,
	bufferedReplies,
	hiddenTimings,
	estimatedTPOT,
	slowConnections,
	proxied,
	engineDisagrees,
	syntheticSpeculation,
	thinPercentiles,
	judgingRemark,
	repeatedConversations,
	unjudgedReplies,
	emptyReplies,
	fidelityRemark,
}

// Review words the record's Findings.
func (r *Record) Review() (sentences []string) {
	for _, w := range r.Findings() {
		sentences = append(sentences, r.Sentence(w))
	}
	return sentences
}

// Findings holds a warning for each reason to doubt the figures that follows from the record alone.
func (r *Record) Findings() []Warning {
	if r.Predicted {
		return nil // it has its doubts instead
	}
	var warnings []Warning
	for _, c := range checks {
		for _, w := range c.find(r) {
			w.Code = c.code
			// JSON cannot hold them, and a warning must not keep a record from being saved.
			maps.DeleteFunc(w.Values, func(_ string, v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })
			warnings = append(warnings, w)
		}
	}
	return warnings
}

// Sentence words one of the record's warnings, with a remedy that fits how the run was made.
func (r *Record) Sentence(w Warning) string {
	if i := slices.IndexFunc(checks, func(c check) bool { return c.code == w.Code }); i >= 0 {
		return checks[i].word(r, w)
	}
	return string(w.Code)
}

// SetWarnings stores the notes, reviews the figures anew, and words both in Warnings.
func (r *Record) SetWarnings(notes []string) {
	r.Notes, r.CodedWarnings, r.Warnings = append([]string{}, notes...), r.Findings(), slices.Concat(notes, r.Review())
}

// saying words a warning that has neither values nor a flag.
func saying(sentence string) func(*Record, Warning) string {
	return func(*Record, Warning) string { return sentence }
}

// remarks are the warnings that a stage stored with its own figures, in its own words.
func remarks(sentences []string) (warnings []Warning) {
	for _, sentence := range sentences {
		warnings = append(warnings, Warning{Detail: sentence})
	}
	return warnings
}

func wordRemark(_ *Record, w Warning) string { return w.Detail }

// Caveats are the warnings that must go wherever the record's figures are judged or compared. Each names the run.
func (r *Record) Caveats() (sentences []string) {
	if warning := r.WarmCacheWarning(); warning != "" {
		sentences = append(sentences, warning)
	}
	for _, w := range r.Findings() {
		if w.Code == codeClientStall || w.Code == codeClientError {
			sentences = append(sentences, r.WithVariant(cmp.Or(r.SubmissionID, "The run"))+": "+r.Sentence(w))
		}
	}
	return sentences
}
