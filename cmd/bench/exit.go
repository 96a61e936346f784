package main

import (
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/results"
)

// Scripts depend on these numbers.
const (
	exitPassed      = 0
	exitModelFailed = 1
	exitBadInput    = 2
	exitNotMeasured = 3
	exitInterrupted = 130
)

func exitCode(err error) int {
	switch pipeline.OutcomeOf(err) {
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
