package pipeline

import (
	"context"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/gate/require"
	"github.com/servebench/servebench/results"
)

func (j *job) requirements() []require.Rule {
	rules, _ := require.ParseAll(j.scenario.Gate.Require) // validated
	return rules
}

func (j *job) gate(context.Context) error {
	j.record.Derive()
	j.record.Gate = new(require.Judge(j.record, j.requirements()))
	if j.record.Gate.Result != results.Pass {
		return failure.Model("%s", j.record.Gate.Summary)
	}
	return nil
}
