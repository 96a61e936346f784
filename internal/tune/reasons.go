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

func weightsKey(cell *scenarios.Scenario) string {
	return fmt.Sprintf("%#v", plan.Outline(cell).Weights())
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

// machineFailed tells a machine that could not measure from a server that would not start or died.
func machineFailed(err error, record *results.Record) bool {
	stage := require.Unfinished(record)
	switch {
	case runstore.OutcomeOf(err) != results.OutcomeNotMeasured:
		return false
	case errors.Is(err, failure.ErrHostLost), len(record.Stages) == 0, stage == "preflight", stage == "fetch":
		return true
	}
	return record.Status != results.Failed && !slices.Contains([]string{"quantize", "template", "deploy"}, stage)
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
