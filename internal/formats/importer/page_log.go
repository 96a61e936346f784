package importer

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/results"
)

const (
	decimal       = `(\d{1,9}(?:\.\d+)?(?:e-\d+)?)`
	unhealthyLine = "Received unhealthy response to inference request!"
	// stressStage is the one stage that takes our name, by which the gate knows a failed check.
	stressStage = "stress"
)

var (
	stageStart = regexp.MustCompile(`^Running pipeline stage (\S+)$`)
	stageEnd   = regexp.MustCompile(`^Pipeline stage (\S+) completed in ` + decimal + `s$`)
	stageSkip  = regexp.MustCompile(`^Pipeline stage \S+ skipped, reason=(.*)$`)
	// The log spells a submission's id with one hyphen for each run of these.
	separators     = regexp.MustCompile(`[-_]+`)
	quantizeLine   = regexp.MustCompile(`^(\S+)-uploader: Using quantization_mode: (\S+)$`)
	healthyLine    = regexp.MustCompile(`^Received healthy response to inference request in ` + decimal + `s$`)
	timeoutCause   = regexp.MustCompile(`\((?:read|connect) timeout=` + decimal + `\)`)
	countLine      = regexp.MustCompile(`^(\d{1,9}) (failed )?requests$`)
	percentileLine = regexp.MustCompile(`^(\d\d?)th percentile: ` + decimal + `$`)
	meanLine       = regexp.MustCompile(`^mean time: ` + decimal + `$`)
	colourCode     = regexp.MustCompile(`\x1b\[[0-9;]*m`)
	// The platform's log is shared, so other work writes between a failure and its cause.
	foreignLine = regexp.MustCompile(`^$|^Failed to get response for submission |monitor updated for `)
)

// pageLog follows a page's log for its stages and stress attempts.
type pageLog struct {
	*draft
	previous string
	// The attempt under way: its requests, the page's summary of them, and whether a failure's time is unknown.
	samples []results.Sample
	stated  results.StressAttempt
	untimed bool
}

func readPageLog(d *draft, lines []string) error {
	log := pageLog{draft: d}
	for _, line := range lines {
		// A copy from a browser or a terminal may bring no-break spaces and colours.
		line = strings.ReplaceAll(colourCode.ReplaceAllString(line, ""), "\u00a0", " ")
		if foreignLine.MatchString(line) {
			continue
		}
		if log.readStage(line); log.running(stressStage) != nil {
			log.readStress(line)
		}
		if log.previous = line; len(d.record.Stages)+len(d.record.Stress) > maxParts {
			return fmt.Errorf("the log has more than the limit of %d stages and stress attempts", maxParts)
		}
	}
	if len(log.samples) > 0 {
		d.warn("The log ends inside a stress attempt, whose %d requests are left out. Copy all of the page.", len(log.samples))
	}
	log.closeStages()
	return nil
}

func stageName(onPage string) string { return strings.Replace(onPage, "StressChecker", stressStage, 1) }

func (l *pageLog) running(name string) *results.Stage {
	for i, stage := range slices.Backward(l.record.Stages) {
		if stage.Name == name && stage.Status == results.StageRunning {
			return &l.record.Stages[i]
		}
	}
	return nil
}

func (l *pageLog) readStage(line string) {
	r := &l.record
	if match := stageStart.FindStringSubmatch(line); match != nil {
		r.Stages = append(r.Stages, results.Stage{Name: stageName(match[1]), Status: results.StageRunning})
		if match[1] == "VLLMDeployer" || match[1] == "MKMLDeployer" {
			r.Setup.Engine = strings.ToLower(strings.TrimSuffix(match[1], "Deployer"))
		}
	} else if match := stageEnd.FindStringSubmatch(line); match != nil {
		if stage := l.running(stageName(match[1])); stage != nil {
			stage.Status, stage.Seconds = results.StageOK, new(decimalIn(match[2]))
		}
	} else if match := stageSkip.FindStringSubmatch(line); match != nil && len(r.Stages) > 0 {
		// This line spells the stage's name in another way.
		if stage := &r.Stages[len(r.Stages)-1]; stage.Status == results.StageRunning {
			stage.Status, stage.Reason = results.StageSkipped, match[1]
		}
	} else if match := quantizeLine.FindStringSubmatch(line); match != nil && match[1] == separators.ReplaceAllString(r.SubmissionID, "-") {
		r.Setup.Quantization = match[2]
	}
}

// closeStages settles the stages whose end is not logged. Those of a deployed model went on in another log.
func (l *pageLog) closeStages() {
	var kept []results.Stage
	for _, stage := range l.record.Stages {
		if stage.Status == results.StageRunning && l.record.Status == results.Failed {
			stage.Status = results.StageFailed
		} else if stage.Status == results.StageRunning && l.record.Status != results.Pending {
			l.warn("The log does not show the end of the stage %s, so it is left out.", stage.Name)
			continue
		}
		kept = append(kept, stage)
	}
	l.record.Stages = kept
}

func (l *pageLog) readStress(line string) {
	if match := healthyLine.FindStringSubmatch(line); match != nil {
		l.addRequest(results.Sample{Latency: decimalIn(match[1])})
	} else if match := timeoutCause.FindStringSubmatch(l.previous); match != nil && line == unhealthyLine {
		l.addRequest(results.Sample{Latency: decimalIn(match[1]), Error: results.ClassTimeout, Detail: shorten(l.previous)})
	} else if line == unhealthyLine {
		l.untimed = true
		l.addRequest(results.Sample{Error: classUnknown})
	} else if match := countLine.FindStringSubmatch(line); match != nil && match[2] == "" {
		l.stated = results.StressAttempt{Requests: int(decimalIn(match[1])), Percentiles: map[string]float64{}}
	} else if match != nil {
		l.stated.Failed = int(decimalIn(match[1]))
	} else if match := percentileLine.FindStringSubmatch(line); match != nil && l.stated.Percentiles != nil {
		l.stated.Percentiles[match[1]] = decimalIn(match[2])
	} else if match := meanLine.FindStringSubmatch(line); match != nil {
		l.stated.Mean = new(decimalIn(match[1]))
		l.endAttempt()
	}
}

// addRequest starts each request when the last ended, as the check does.
func (l *pageLog) addRequest(sample results.Sample) {
	if sample.Index, sample.Phase = len(l.samples), results.Measured; sample.Index > 0 {
		last := l.samples[sample.Index-1]
		sample.Start = last.Start + last.Latency
	}
	l.samples = append(l.samples, sample)
}

func (l *pageLog) endAttempt() {
	attempt, stated, ordinal := results.NewStressAttempt(l.samples, 0), l.stated, len(l.record.Stress)+1
	if l.untimed || attempt.Requests == 0 || attempt.Requests != stated.Requests || attempt.Failed != stated.Failed {
		l.warn("The log does not time exactly the %d requests of stress attempt %d, so the record holds the page's own summary.", stated.Requests, ordinal)
		attempt = stated
		attempt.Passed, attempt.Errors = stated.Requests > 0 && stated.Failed == 0, unknownErrors(stated.Failed)
	} else {
		attempt.Series = fmt.Sprintf("stress-%d", ordinal)
		l.series[attempt.Series] = l.samples
		if difference := firstDifference(stated, attempt); difference != "" && attempt.Failed > 0 {
			l.warn("In stress attempt %d %s. The page does not log the times of the %d requests that timed out, so they count at the timeout.", ordinal, difference, attempt.Failed)
		} else if difference != "" {
			l.warn("In stress attempt %d %s, which the record holds.", ordinal, difference)
		}
	}
	l.record.Stress = append(l.record.Stress, attempt)
	l.samples, l.stated, l.untimed = nil, results.StressAttempt{}, false
}

func firstDifference(stated, computed results.StressAttempt) string {
	const words = "the page gives %s as %.6g s and its requests give %.6g s"
	for _, key := range slices.Sorted(maps.Keys(stated.Percentiles)) {
		if ours, has := computed.Percentiles[key]; has && !agree(stated.Percentiles[key], ours) {
			return fmt.Sprintf(words, "p"+key, stated.Percentiles[key], ours)
		}
	}
	if !agree(*stated.Mean, *computed.Mean) {
		return fmt.Sprintf(words, "the mean", *stated.Mean, *computed.Mean)
	}
	return ""
}

// decimalIn reads what the pattern decimal matched, which always parses.
func decimalIn(text string) float64 {
	value, _ := strconv.ParseFloat(text, 64)
	return value
}
