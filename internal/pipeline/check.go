package pipeline

import (
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/deploy"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/quantize"
	"github.com/servebench/servebench/internal/sim"
	"github.com/servebench/servebench/scenarios"
)

// check finds, without the network, what would stop the run later. A key that this
// version cannot act on is refused: a gate or an upload must never be dropped silently.
func (j *job) check() error {
	s := j.scenario
	switch {
	case s.Publish != scenarios.Publish{}:
		return failure.Input("this version cannot publish; remove publish from the scenario")
	case len(s.Gate.Require) > 0:
		return failure.Input("this version cannot judge requirements; remove gate from the scenario")
	case s.Workload.Dataset != "" || s.Workload.API == "predict":
		return failure.Input("this version sends synthetic prompts to completions or chat")
	}
	spec, err := j.spec()
	if err != nil {
		return err
	}
	if s.Deploy.Target == "sim" {
		server, err := sim.New(spec.Sim)
		if err != nil {
			return err
		}
		server.Close()
	}
	if deploy.NeedsWeights(s.Deploy.Target) {
		if !slices.Contains(quantize.Modes(), s.Quantize.Mode) {
			return failure.Input("this version cannot quantize to %s; quantize.mode may be %s", s.Quantize.Mode, strings.Join(quantize.Modes(), ", "))
		}
		if err := checkModelName(s.Model); err != nil {
			return err
		}
	}
	return deploy.Check(spec)
}
