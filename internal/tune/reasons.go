package tune

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Why a candidate gave no figure, and whose fault that is.

// weightsKey has the host, since each quantizes for itself.
func weightsKey(cell *scenarios.Scenario) string {
	return fmt.Sprintf("%s %#v", cell.Deploy.SSH.Host, plan.Outline(cell).Weights())
}

// lacksWeights gives the reason, if earlier trials have shown that a candidate's cannot be made.
func (t trier) lacksWeights(cell *scenarios.Scenario, j job) string {
	if j.confirms || j.candidate == startingPoint {
		return ""
	}
	own, _ := t.cell(startingPoint) // it has run
	start, err := t.startingRun()
	sameSource := cell.Model == own.Model && cell.Revision == own.Revision
	if err == nil && start.Weights != nil && start.Weights.CameQuantized && sameSource && !reflect.DeepEqual(cell.Quantize, own.Quantize) {
		return fmt.Sprintf("the model is already %s, and is only served as it is", start.Setup.Quantization)
	}
	return t.unmade[weightsKey(cell)]
}

func tornDownBadly(record *results.Record) bool {
	return slices.ContainsFunc(record.Stages, func(s results.Stage) bool { return s.Name == "teardown" && s.Status == results.StageFailed })
}

// machineFailed tells a machine that could not measure from a server that would not start, died or fell short.
// Once a candidate has passed its trial, a refusal of its settings or weights can only be the machine's.
func machineFailed(err error, record *results.Record, passedTrial bool) bool {
	stage, outcome := require.Unfinished(record), runstore.OutcomeOf(err)
	switch {
	case errors.Is(err, failure.ErrHostLost), stage == "endpoints":
		return true
	case errors.Is(err, failure.ErrDied), outcome == results.OutcomeModelFailed:
		return false
	case outcome == results.OutcomeBadInput, stage == "quantize", stage == "template":
		return passedTrial
	}
	return stage != "deploy"
}

// firstLines is an error as one short line: its first, and the last of a server's that it quotes.
func firstLines(err error) string {
	lines := slices.DeleteFunc(strings.Split(err.Error(), "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.HasPrefix(line, "the server's whole log is")
	})
	if len(lines) > 2 {
		lines = []string{lines[0], lines[len(lines)-1]}
	}
	return fmt.Sprintf("%.400s", strings.Join(strings.Fields(strings.Join(lines, " ")), " "))
}
