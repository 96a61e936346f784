package require

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/servebench/servebench/results"
)

// Stage is the pipeline's stage that checks requirements.
const Stage = "gate"

// Judge checks a record against the rules.
func Judge(record *results.Record, rules []Rule) results.Verdict {
	verdict := results.Verdict{Result: results.Pass, Simulated: record.Simulated, Imported: record.Imported != nil, Candidate: record.SubmissionID}
	verdict.CandidateRun = record.Provenance()
	verdict.Warnings = append(record.Caveats(), thinPercentiles(record, rules)...)
	if doubt := incomplete(record); doubt != "" {
		verdict.Warnings = append(verdict.Warnings, fmt.Sprintf("The run %s %s, so only what it had measured by then was judged. Resume it, or measure it again.", record.SubmissionID, doubt))
	}
	byResult := map[results.Result][]string{}
	for _, rule := range rules {
		checked := rule.check(record)
		verdict.Requirements = append(verdict.Requirements, checked)
		byResult[checked.Result] = append(byResult[checked.Result], fmt.Sprintf("%s (%s)", checked.Text, checked.Detail))
	}
	switch missed, open := byResult[results.Fail], byResult[results.Inconclusive]; {
	case len(missed) > 0:
		verdict.Result, verdict.Summary = results.Fail, record.SubmissionID+" misses "+strings.Join(missed, " and ")+"."
	case len(open) > 0:
		verdict.Result = results.Inconclusive
		verdict.Summary = record.SubmissionID + " cannot be judged on " + strings.Join(open, " and ") + "; give bench more CPU, and measure again."
	default:
		verdict.Summary = record.SubmissionID + " meets every requirement."
	}
	return verdict
}

// Unfinished names the stage at which a run's measuring stopped; "" if it did not.
func Unfinished(record *results.Record) string {
	for _, stage := range record.Stages {
		if stage.Status != results.StageOK && stage.Status != results.StageSkipped && stage.Name != Stage && stage.Name != "teardown" {
			return stage.Name
		}
	}
	return ""
}

// incomplete says how a run fell short of its end; "" if it did not.
func incomplete(record *results.Record) string {
	if stage := Unfinished(record); stage != "" {
		return "stopped in its stage " + stage
	}
	if slices.Contains([]results.Outcome{results.OutcomeNotMeasured, results.OutcomeInterrupted, results.OutcomeBadInput}, record.Outcome) {
		return "ended as " + string(record.Outcome)
	}
	return ""
}

func (r Rule) check(record *results.Record) results.Requirement {
	name := r.Metric.Name
	if r.Metric.Source == results.FromPoint {
		return r.checkPoints(record)
	}
	if value := record.Figure(name); value != nil {
		// A refusal counts at the time it took, which flatters the attempt.
		if r.Metric.Source == results.FromStress && r.isTime() {
			if last := record.Stress[len(record.Stress)-1]; !last.Passed && !last.CutShort && last.Failed > 0 {
				return r.fail("the stress check failed, with %d of %d requests", last.Failed, last.Requests)
			}
		}
		return r.doubtAnswer(record, r.judge(*value, ""))
	}
	answer := record.SLO
	if name == "throughput_3p7s" {
		answer = new(results.Limits{results.MeanLatency: results.HeadlineLatency}.Answer(record.Latencies))
	} else if r.Metric.Source != results.FromSweep || answer == nil {
		return r.fail("not measured")
	}
	// A system so fast that it never reached the limit serves at least what was seen.
	if answer.AtLeast == nil || r.operator[0] != '>' || name != "slo.throughput" && name != "throughput_3p7s" {
		return r.fail("not measured: %s", cmp.Or(answer.Reason, "the sweep gives no such metric"))
	}
	checked := r.doubtAnswer(record, r.judge(*answer.AtLeast, "or more: no point reached the limit"))
	if checked.Result == results.Fail {
		checked.Detail += ", so " + record.SweepFurther()
	}
	return checked
}

// doubt leaves a requirement open if the client may have carried its figure across the bound. The server's own is from low to high.
func (r Rule) doubt(checked results.Requirement, low, high float64) results.Requirement {
	if r.judge(low, "").Result != checked.Result || r.judge(high, "").Result != checked.Result {
		checked.Result = results.Inconclusive
		checked.Detail += fmt.Sprintf(", but bench itself ran late, and the server's own may be from %s to %s", r.judge(low, "").Detail, r.judge(high, "").Detail)
	}
	return checked
}

// doubtAnswer is doubt for the figures that are read off the points.
func (r Rule) doubtAnswer(record *results.Record, checked results.Requirement) results.Requirement {
	if r.Metric.Source != results.FromSweep || r.Metric.Name == "slo.requests" {
		return checked
	}
	limits := results.Limits{results.MeanLatency: results.HeadlineLatency}
	if r.Metric.Name != "throughput_3p7s" {
		limits = record.SLO.All()
	}
	low, high := record.AnswerRange(limits, *checked.Value)
	return r.doubt(checked, low, high)
}

var gravity = map[results.Result]int{results.Inconclusive: 1, results.Fail: 2}

func (r Rule) checkPoints(record *results.Record) results.Requirement {
	points := r.pointsOf(record)
	switch {
	case len(points) > 0:
	case r.Phase > 0:
		return r.fail("phase %d was not measured", r.Phase)
	case r.At > 0:
		return r.fail("no point was measured at %g", r.At)
	default:
		return r.fail("no point was measured")
	}
	var worst results.Requirement
	for _, point := range points {
		value := point.Figure(r.Metric.Name)
		switch {
		case point.ClientTooSlow || point.Valid && point.ClientHid(r.Metric.Name):
			if worst.Result != results.Fail {
				cause := cmp.Or(point.InvalidReason, "bench read the tokens too late")
				worst = results.Requirement{Text: r.Text, Result: results.Inconclusive, Detail: point.Place() + " " + cause}
			}
			continue
		case !point.Valid && !r.judgesTroubleOf(&point):
			return r.fail("%s is invalid: %s", point.Subject(), point.InvalidReason)
		case point.Unrecovered && r.is(results.Recovery):
			return r.fail("the limits did not hold again by the end of %s", point.Label())
		case r.is(results.LongestOutage) && value != nil && endsInOutage(record, &point):
			return r.fail("the server was still down when the load ended")
		case value == nil:
			return r.fail("not measured %s", point.Place())
		case point.Overloaded && r.isTime() && point.Phase == 0:
			return r.fail("the server is overloaded at %s, so its latencies keep growing", point.Label())
		}
		low, high := point.ServerRange(r.Metric.Name)
		checked := r.doubt(r.judge(*value, point.Place()), low, high)
		graver := gravity[checked.Result] - gravity[worst.Result]
		if graver > 0 || graver == 0 && (worst.Value == nil || r.margin(*value) < r.margin(*worst.Value)) {
			worst = checked
		}
	}
	if stage := Unfinished(record); stage != "" && r.At == 0 && r.Phase == 0 && worst.Result == results.Pass {
		return r.fail("points may be missing, since the run stopped in its stage %s", stage)
	}
	return worst
}

// endsInOutage reports one whose length is unknown, and that began before the point's end.
func endsInOutage(record *results.Record, point *results.Point) bool {
	return slices.ContainsFunc(record.Outages, func(o results.Outage) bool {
		return o.Ongoing && *point.LongestOutage > 0 && (point.Start == nil || o.Start < *point.Start+point.Seconds)
	})
}

// thinPercentiles warns of each percentile that a rule names, and that its points cannot bound.
func thinPercentiles(record *results.Record, rules []Rule) (sentences []string) {
	for _, rule := range rules {
		if w, found := results.ThinPercentile(rule.Metric.Name, rule.pointsOf(record)); found && !slices.Contains(sentences, record.Sentence(w)) {
			sentences = append(sentences, record.Sentence(w))
		}
	}
	return sentences
}
