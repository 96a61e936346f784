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
	verdict.Warnings = append(record.Caveats(), thinPercentiles(record, rules)...)
	if doubt := incomplete(record); doubt != "" {
		verdict.Warnings = append(verdict.Warnings, fmt.Sprintf("The run %s %s, so only what it had measured by then was judged. Resume it, or measure it again.", record.SubmissionID, doubt))
	}
	var missed []string
	for _, rule := range rules {
		checked := rule.check(record)
		if verdict.Requirements = append(verdict.Requirements, checked); checked.Result != results.Pass {
			verdict.Result, missed = results.Fail, append(missed, fmt.Sprintf("%s (%s)", checked.Text, checked.Detail))
		}
	}
	if verdict.Summary = record.SubmissionID + " meets every requirement."; len(missed) > 0 {
		verdict.Summary = record.SubmissionID + " misses " + strings.Join(missed, " and ") + "."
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
		return r.judge(*value, "")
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
	checked := r.judge(*answer.AtLeast, "or more: no point reached the limit")
	if checked.Result != results.Pass {
		checked.Detail += ", so " + record.SweepFurther()
	}
	return checked
}

func (r Rule) checkPoints(record *results.Record) results.Requirement {
	points := r.pointsOf(record)
	if len(points) == 0 && r.At > 0 {
		return r.fail("no point was measured at %g", r.At)
	} else if len(points) == 0 {
		return r.fail("no point was measured")
	}
	var worst results.Requirement
	for _, point := range points {
		value := point.Figure(r.Metric.Name)
		switch {
		case !point.Valid:
			return r.fail("the point at %s is invalid: %s", point.Label(), point.InvalidReason)
		case value == nil:
			return r.fail("not measured at %s", point.Label())
		case point.Overloaded && r.isTime():
			return r.fail("the server is overloaded at %s, so its latencies keep growing", point.Label())
		case worst.Value == nil || r.margin(*value) < r.margin(*worst.Value):
			worst = r.judge(*value, "at "+point.Label())
		}
	}
	if stage := Unfinished(record); stage != "" && r.At == 0 && worst.Result == results.Pass {
		return r.fail("points may be missing, since the run stopped in its stage %s", stage)
	}
	return worst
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
