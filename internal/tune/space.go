package tune

import (
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// space turns candidates into scenarios.
type space struct {
	grid
	scenario *scenarios.Scenario
	settings []setting
	// byDefault says that the engine chose the settings.
	byDefault bool
}

// newSpace reads the starting values from a run's scenario and its server's command line.
func newSpace(scenario, start *scenarios.Scenario, command []string) (space, error) {
	known, server := defaultsOf(start), engine.Named(start.Deploy.Engine)
	s := space{scenario: scenario, byDefault: len(scenario.Tune.Set)+len(scenario.Tune.Args) == 0}
	withOwn := func(next setting) setting {
		if next.isFlag() {
			next.own = next.ownArgument(server, slices.Concat(command, start.Deploy.Args))
		} else {
			next.own = next.ownValue(scenario, start)
		}
		return next
	}
	for _, given := range []map[string][]*scenarios.JSON{scenario.Tune.Set, scenario.Tune.Args} {
		for _, name := range slices.Sorted(maps.Keys(given)) {
			var about engine.Setting
			if i := slices.IndexFunc(known, func(k engine.Setting) bool { return server.SameFlag(k.Name, name) }); i >= 0 {
				about = known[i]
			}
			about.Name = name
			s.settings = append(s.settings, withOwn(setting{Setting: about, values: given[name]}))
		}
	}
	for _, about := range known {
		given, _ := engine.LastFlag(start.Deploy.Args, func(name string) bool { return server.SameFlag(name, about.Name) })
		// Only generated text shows what a lossy setting has cost.
		if !s.byDefault || about.OnlyIfUnset && given != "" || (about.Lossy || about.OnlyToGenerate) && start.API().Traits().Pools {
			continue
		}
		next := setting{Setting: about}
		for _, value := range about.Values {
			next.values = append(next.values, new(scenarios.JSON(value)))
		}
		if next = withOwn(next); next.levelOfOwn() == len(next.values) {
			next.values = append(next.values, next.own)
		}
		if len(next.values) > 1 {
			s.settings = append(s.settings, next)
		}
	}
	var axes []axis
	for _, each := range s.settings {
		axes = append(axes, each.axis())
	}
	if s.grid = newGrid(axes); len(axes) == 0 {
		return s, failure.Input("this server has no default settings to try; list some, as in tune: {args: {--threads: [2, 4]}} or tune: {set: {quantize.mode: [none, fp8]}}")
	} else if len(s.levels) == 2 && s.changesNothing(1) {
		return s, failure.Input("tune lists only the scenario's own values; add others to try")
	}
	return s, nil
}

func defaultsOf(start *scenarios.Scenario) []engine.Setting {
	p := plan.Outline(start)
	room := engine.Room{BatchSize: p.LargestBatch(), BestOf: start.GenerationParams.BestOf}
	if p.Target.Simulated {
		return engine.SimulatorSpace(room)
	} else if p.Target.OnThisMachine {
		room.Cores = runtime.NumCPU()
	}
	return engine.Named(start.Deploy.Engine).Space(room)
}

// cell is the run that tries a candidate.
func (s space) cell(candidate int) (*scenarios.Scenario, error) {
	set, args := map[string]*scenarios.JSON{}, map[string]*scenarios.JSON{}
	for i, each := range s.listed(candidate) {
		if each.isFlag() {
			args[each.Name] = each.valueAt(s.levels[candidate][i])
		} else {
			set[each.Name] = each.valueAt(s.levels[candidate][i])
		}
	}
	return s.scenario.Tuned(set, args)
}

// choice is a candidate as it may be stored and shown.
func (s space) choice(candidate int) results.Choice {
	choice := results.Choice{Set: map[string]*string{}, Args: map[string]*string{}}
	for i, each := range s.listed(candidate) {
		if each.isFlag() {
			choice.Args[each.Name] = each.publicAt(s.levels[candidate][i])
		} else {
			choice.Set[each.Name] = each.publicAt(s.levels[candidate][i])
		}
	}
	return choice
}

func (s space) listed(candidate int) []setting {
	if candidate == startingPoint {
		return nil
	}
	return s.settings
}

// lossyChanges names the settings in which a candidate's replies may differ from the starting point's.
func (s space) lossyChanges(candidate int) (names []string) {
	for i, each := range s.settings {
		if (each.Lossy || each.Name == "model" || each.Name == "revision" || strings.HasPrefix(each.Name, "quantize")) && s.levels[candidate][i] != s.axes[i].own {
			names = append(names, each.Name)
		}
	}
	return names
}
