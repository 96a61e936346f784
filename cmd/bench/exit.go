package main

import (
	"errors"

	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/results"
)

// Scripts depend on these numbers.
const (
	exitPassed       = 0
	exitModelFailed  = 1
	exitBadInput     = 2
	exitNotMeasured  = 3
	exitInconclusive = 4
	exitNoBaseline   = 5
	exitInterrupted  = 130
)

var errInconclusive = errors.New("the gate is inconclusive; to treat that as a pass or a failure, give --inconclusive pass or fail")

var errNoBaseline = errors.New("the gate has no baseline yet; to treat that as a pass or a failure, give --no-baseline pass or fail")

func exitCode(err error) int {
	if errors.Is(err, errNoBaseline) {
		return exitNoBaseline
	}
	if errors.Is(err, errInconclusive) {
		return exitInconclusive
	}
	switch runstore.OutcomeOf(err) {
	case results.OutcomePassed:
		return exitPassed
	case results.OutcomeModelFailed:
		return exitModelFailed
	case results.OutcomeBadInput:
		return exitBadInput
	case results.OutcomeInterrupted:
		return exitInterrupted
	default:
		return exitNotMeasured
	}
}
