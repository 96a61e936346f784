package remote

// A run and its agent talk through files in a folder on the host, which outlasts any connection, and which
// a cluster's nodes share with its login host.

import (
	"crypto/hpke"
	"encoding/json"
	"errors"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/results"
)

// These lie in a run's folder on the host.
const (
	// copyFolder is the agent's copy of the run.
	copyFolder = "run"
	postFolder = "post"
	// The agent writes a key, to which the order is sealed. So no secret lies on a disk, or passes through a scheduler.
	keyFile, orderFile = postFolder + "/key", postFolder + "/order"
	// stepFile holds the latest step, and cancelFile the number of one that is called off.
	stepFile, cancelFile = postFolder + "/step.json", postFolder + "/cancel"
	leaseFile, stopFile  = postFolder + "/lease", postFolder + "/stop"
	stateFile, logFile   = postFolder + "/state.json", postFolder + "/log.jsonl"
	// OutputFile takes whatever the agent's process prints.
	OutputFile = postFolder + "/output"
)

const howToGoOn = "finished points are kept, and --resume goes on"

var sealKEM, sealKDF, sealAEAD = hpke.MLKEM768X25519(), hpke.HKDFSHA256(), hpke.AES256GCM()

// request is a step, with the record as it stands before it.
type request struct {
	Number int
	Step   target.Step
	Record json.RawMessage
}

// state is what the agent has to tell.
type state struct {
	Status    []string
	Remaining time.Duration
	Figures   []progress.Figure
	// Done is the number of the latest step that has ended, and Result what came of it.
	Done   int
	Result result
	// Left says why the agent has ended unasked.
	Left string
}

// result is an error with its marks.
type result struct {
	Outcome               results.Outcome
	Message               string
	Skip, Transient, Died bool
}

func resultOf(err error) result {
	if err == nil {
		return result{Outcome: results.OutcomePassed}
	}
	return result{runstore.OutcomeOf(err), err.Error(), failure.IsSkip(err), errors.Is(err, failure.ErrTransient), errors.Is(err, failure.ErrDied)}
}

func (r result) err() error {
	switch {
	case r.Skip:
		return failure.Skip(r.Message)
	case r.Transient:
		return failure.Transient("%s", r.Message)
	case r.Died:
		return failure.Died("%w", runstore.ErrorOf(r.Outcome, r.Message))
	}
	return runstore.ErrorOf(r.Outcome, r.Message)
}
