package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/results"
)

// OutcomeOf says what an error from this package means for the exit code.
func OutcomeOf(err error) results.Outcome {
	if several, ok := errors.AsType[matrixError](err); ok {
		return several.outcome
	}
	switch {
	case err == nil:
		return results.OutcomePassed
	case errors.Is(err, context.Canceled):
		return results.OutcomeInterrupted
	case errors.Is(err, failure.ErrInput):
		return results.OutcomeBadInput
	case errors.Is(err, failure.ErrModel):
		return results.OutcomeModelFailed
	default:
		return results.OutcomeNotMeasured
	}
}

// matrixError holds the errors of several runs, and the gravest of their outcomes.
type matrixError struct {
	error
	outcome results.Outcome
}

func combine(ctx context.Context, errs []error) error {
	for _, outcome := range []results.Outcome{
		results.OutcomeInterrupted, results.OutcomeNotMeasured, results.OutcomeBadInput, results.OutcomeModelFailed,
	} {
		if !slices.ContainsFunc(errs, func(err error) bool { return OutcomeOf(err) == outcome }) {
			continue
		}
		if outcome == results.OutcomeInterrupted {
			return cmp.Or(ctx.Err(), context.Canceled)
		}
		return matrixError{errors.Join(errs...), outcome}
	}
	return nil
}

// unfinishedError drops the marks of the stages' error: a run that was not stored was not measured.
type unfinishedError struct{ stages, finish error }

func (e unfinishedError) Unwrap() error { return e.finish }

// Error says once what a full disk makes each step say.
func (e unfinishedError) Error() string {
	return strings.Join(slices.Compact(strings.Split(errors.Join(e.stages, e.finish).Error(), "\n")), "\n")
}

func (j *job) conclude(err, teardownErr error) {
	record := j.record
	if err == nil {
		err = teardownErr
	}
	record.Outcome = OutcomeOf(err)
	switch {
	case record.Status == results.Pending:
		record.SetStatus(results.Failed, j.causeOf(err))
	case record.Status == results.Deployed && j.scenario.Deploy.Target != "attach" && teardownErr == nil && (j.cluster == nil || !record.Deployment.Kept):
		record.SetStatus(results.TornDown, j.causeOf(err))
	}
}

// causeOf is one line for the status history. The stage's reason has the rest.
func (j *job) causeOf(err error) string {
	switch OutcomeOf(err) {
	case results.OutcomePassed:
		return "the run ended"
	case results.OutcomeInterrupted:
		return "the run was interrupted"
	}
	line, _, _ := strings.Cut(j.secrets.Hide(err.Error()), "\n")
	return strings.TrimSuffix(line, ":")
}

// blame holds failed requests against the model, unless this machine or the reward model
// caused them, or none reached the server.
func blame(clientAtFault bool, classes map[results.ErrorClass]int, requests int, message string) error {
	if clientAtFault || requests > 0 && classes[results.ClassConnect] == requests || len(classes) == 1 && classes[results.ClassReward] > 0 {
		return errors.New(message)
	}
	return failure.Model("%s", message)
}
