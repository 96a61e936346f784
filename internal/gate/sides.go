package gate

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// side is a stored run, or a scenario of one run that is still to be measured.
type side struct {
	name     string
	run      *results.Run
	scenario *scenarios.Scenario
	url      string
}

// openSide tells a URL, a run and a scenario apart. A URL gets its scenario from complete.
func openSide(name, source string, overrides []scenarios.Override) (*side, error) {
	s := &side{name: name}
	var err error
	switch {
	case strings.Contains(source, "://"):
		s.url = source
	case pipeline.IsRun(source):
		if s.run, err = results.Open(source); err != nil {
			err = failure.Input("the %s: %w", name, err)
		}
	default:
		if s.scenario, err = scenarios.Load(source, overrides...); err == nil {
			err = s.resolve()
		}
	}
	return s, err
}

func (s *side) resolve() error {
	cells, err := s.scenario.Expand()
	if err != nil {
		return err
	}
	if s.scenario = cells[0]; len(cells) > 1 {
		return failure.Input("the %s is %d runs, and a side is one; choose with --set deploy.gpus=CARD and --set variants=", s.name, len(cells))
	}
	return nil
}

// complete gives a URL the other side's requests, so that the two compare.
func (s *side) complete(other *side, overrides []scenarios.Override) error {
	if s.url == "" {
		return nil
	}
	attached := scenarios.Default()
	switch {
	case other.run != nil:
		attached = requestsOf(&other.run.Record)
	case other.scenario != nil && other.url == "":
		like := other.scenario
		attached.GenerationParams, attached.Formatter, attached.Workload, attached.Sweep = like.GenerationParams, like.Formatter, like.Workload, like.Sweep
		attached.RewardModel = like.RewardModel
		attached.Workload.Headers = nil // they may be the other server's secrets
	}
	attached.Deploy, attached.Stress.Skip = scenarios.Deploy{Target: "attach", URL: s.url}, true
	if other.run != nil && other.run.Record.Setup.Target == "attach" && other.run.Record.Setup.GPU != "" && !other.run.Record.Simulated {
		attached.Deploy.GPUs = []scenarios.GPU{{Card: other.run.Record.Setup.GPU}}
	}
	var err error
	if s.scenario, err = attached.With(overrides...); err != nil {
		return err
	}
	return s.resolve()
}

// requestsOf is all that a record tells of its requests. A dataset must be named again.
func requestsOf(r *results.Record) *scenarios.Scenario {
	s, w := scenarios.Default(), r.Workload
	if s.GenerationParams = scenarios.GenerationParams(r.GenerationParams); r.Formatter != nil {
		s.Formatter = scenarios.Formatter(*r.Formatter)
	}
	s.Workload = scenarios.Workload{
		API: w.API, Stream: w.Stream, Output: w.Output, Seed: w.Seed, InputSpread: w.InputSpread, OutputSpread: w.OutputSpread,
		SharedPrefix: w.SharedPrefix, Turns: w.Turns, ThinkTime: seconds(w.ThinkTime), ReusePrompts: w.ReusePrompts,
	}
	if r.SLO != nil && len(r.SLO.All()) > 0 {
		s.Sweep.SLO, s.Sweep.Limits = seconds(r.SLO.Limit), map[string]time.Duration{}
		for figure, limit := range r.SLO.Limits {
			s.Sweep.Limits[string(figure)] = seconds(limit)
		}
	}
	return s
}

func seconds(count float64) time.Duration {
	return time.Duration(math.Round(count * float64(time.Second)))
}

// follow makes a side measure a stored run's points, as often and with as many requests.
func (s *side) follow(stored *results.Record) {
	sweep := &s.scenario.Sweep
	points := stored.Points()
	if repeated := slices.DeleteFunc(slices.Clone(points), func(p results.Point) bool { return len(p.Repeats) < 2 }); len(repeated) > 0 {
		points, sweep.Repeats = repeated, max(sweep.Repeats, len(repeated[0].Repeats))
	} else if stored.Setup.Search || len(points) == 0 {
		return
	}
	if first := points[0]; sweep.Requests == 0 && sweep.Duration == 0 && first.Arrival != "trace" {
		sweep.Requests = append(first.Repeats, first)[0].Requests
	}
	sweep.BatchSizes, sweep.Rates, sweep.Arrival = nil, nil, ""
	for _, point := range points {
		if point.BatchSize > 0 {
			sweep.BatchSizes = append(sweep.BatchSizes, point.BatchSize)
		} else if point.Arrival != "trace" {
			sweep.Rates, sweep.Arrival = append(sweep.Rates, point.Rate), point.Arrival
		}
	}
}
