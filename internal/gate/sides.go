package gate

import (
	"cmp"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/plan/loadspec"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/target/kind"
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
	case runstore.IsRun(source):
		if s.run, err = results.Open(source); err == nil {
			err = s.run.Record.CheckMeasured("be gated")
		}
		if err != nil {
			return s, failure.Input("the %s: %w", name, err)
		}
		loadspec.Recover(&s.run.Record, source)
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
		return failure.Input("the %s scenario expands to %d runs; pick one with --set deploy.gpus=GPU and --set variants=", s.name, len(cells))
	}
	return nil
}

// limited lists the figures that have a limit on this side.
func (s *side) limited() (figures []results.Figure) {
	if s.run != nil {
		return slices.Sorted(maps.Keys(limitsOf(&s.run.Record)))
	}
	for _, name := range slices.Sorted(maps.Keys(s.scenario.Sweep.Limits)) {
		figures = append(figures, results.Figure(name))
	}
	return figures
}

// errPhases refuses what no interval could back: a phase happens once, and inherits the queue of the one before.
var errPhases = failure.Input("runs with phases cannot be compared; judge each by itself, as in bench gate RUN --require 'ttft_p95@phase2<=1s', or compare at steady loads with --rates or --batch-sizes")

func (s *side) storesPhases() bool { return s.run != nil && s.run.Record.HasPhases() }

func (s *side) plansPhases() bool { return s.scenario != nil && len(s.scenario.Sweep.Phases) > 0 }

// sameRun is also true for a copy.
func sameRun(one, other *results.Record) bool {
	return one.UID == other.UID && one.SubmissionID == other.SubmissionID && one.Timestamp.Equal(other.Timestamp) && reflect.DeepEqual(one.Points(), other.Points())
}

// complete gives a URL the other side's load, and a scenario a stored run's sweep, so that the two compare.
func (s *side) complete(other *side, overrides []scenarios.Override) (err error) {
	switch {
	case s.run != nil || s.url == "" && other.run == nil:
		return nil
	case other.run != nil:
		err = s.repeat(other, overrides)
	case other.url == "":
		like := loadspec.Of(other.scenario)
		like.Model = "" // chooseModel prefers it, if this server has it
		s.scenario, err = attached(like.Scenario(), s.url).With(overrides...)
	default:
		s.scenario, err = attached(scenarios.Default(), s.url).With(overrides...)
	}
	if err != nil || s.url == "" {
		return err
	}
	return s.resolve()
}

func attached(s *scenarios.Scenario, url string) *scenarios.Scenario {
	s.Deploy, s.Stress.Skip = scenarios.Deploy{Target: kind.Attach, URL: url}, true
	return s
}

// repeat makes a side send a stored run's load. A scenario keeps its own requests and model, which are what is being tested.
func (s *side) repeat(stored *side, overrides []scenarios.Override) error {
	record := &stored.run.Record
	load, own := loadspec.Overrides(record.Load), map[string]time.Duration(nil)
	if s.url == "" {
		outsideSweep := func(o scenarios.Override) bool { return !strings.HasPrefix(o.Path, "sweep") }
		load, overrides = slices.DeleteFunc(load, outsideSweep), slices.DeleteFunc(slices.Clone(overrides), outsideSweep)
		fresh := scenarios.Default().Sweep
		fresh.SaveReplies = s.scenario.Sweep.SaveReplies
		own, s.scenario.Sweep = s.scenario.Sweep.Limits, fresh
	} else if s.scenario = attached(scenarios.Default(), s.url); kind.Of(record.Setup.Target).Attached && record.Setup.GPU != "" && !record.Simulated {
		s.scenario.Deploy.GPUs = []scenarios.GPU{{Card: record.Setup.GPU}}
	}
	// An earlier release let a run allow every failure, and no candidate inherits that.
	anyFailure := scenarios.Override{Path: "sweep.max_failure_rate", Value: "1"}
	load = slices.DeleteFunc(load, func(o scenarios.Override) bool { return overridden(overrides, o.Path) || o == anyFailure })
	for _, o := range load {
		if strings.Contains(o.Value, secret.Redacted) {
			return failure.Input("the %s was stored without the secret in its %s; give that setting again", stored.name, o.Path)
		}
	}
	scenario, err := s.scenario.With(load...)
	if err != nil {
		return failure.Input("the %s's load cannot be repeated: %s", stored.name, err.Error())
	}
	if s.scenario, err = scenario.With(overrides...); err != nil {
		return err
	}
	addLimits(&s.scenario.Sweep, own)
	if s.follow(record); s.url == "" {
		return nil
	}
	w := &s.scenario.Workload
	if record.Workload.API != "" && !overridden(overrides, "workload.api") {
		w.API = record.Workload.API
	}
	if source := record.Workload.Source; source != "" && source != "synthetic" && len(record.Mix) == 0 && !overridden(overrides, "workload.dataset", "workload.trace") {
		if _, err := os.Stat(cmp.Or(w.Dataset, w.Trace)); err != nil && !scenarios.OnHub(w.Dataset) {
			return failure.Input("the %s was measured with %s, which is not here; name the file with --dataset or --trace", stored.name, source)
		}
	}
	return nil
}

func overridden(overrides []scenarios.Override, paths ...string) bool {
	return slices.ContainsFunc(overrides, func(o scenarios.Override) bool { return slices.Contains(paths, o.Path) })
}

// addLimits keeps the tighter of two limits on one figure, so that a candidate cannot loosen its own.
func addLimits(sweep *scenarios.Sweep, more map[string]time.Duration) {
	all := map[string]time.Duration{}
	for _, limits := range []map[string]time.Duration{sweep.Limits, more} {
		for figure, limit := range limits {
			all[figure] = min(cmp.Or(all[figure], limit), limit)
		}
	}
	if len(more) > 0 {
		sweep.Limits = all
	}
}

// follow makes a side measure a stored run's listed points, and as often, whatever the flags say.
func (s *side) follow(stored *results.Record) {
	sweep, points := &s.scenario.Sweep, stored.Points()
	if stored.Setup.Search || len(points) == 0 {
		return
	}
	sweep.BatchSizes, sweep.Rates, sweep.Repeats = nil, nil, max(sweep.Repeats, len(points[0].Repeats))
	for _, point := range points {
		if point.BatchSize > 0 {
			sweep.BatchSizes = append(sweep.BatchSizes, point.BatchSize)
		} else if point.Arrival != "trace" {
			sweep.Rates = append(sweep.Rates, point.Rate)
		}
	}
}
