package scenarios

import (
	"slices"
	"time"

	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
)

const (
	phasesKey  = "sweep.phases"
	leastSlice = 100 * time.Millisecond
	// longestRun keeps every sum of times far from the end of a duration's range.
	longestRun = 366 * 24 * time.Hour
)

// Phase is a load and its time: a rate such as 2/s:1m, a ramp such as 20/s..2/s:5m, or a batch size such as 8:30s.
type Phase string

// LoadPhases reads the phases, and leaves out those that are not valid.
func (s Sweep) LoadPhases() (phases results.LoadPhases) {
	for _, text := range s.Phases {
		if phase, err := results.ParsePhase(string(text)); err == nil {
			phases = append(phases, phase)
		}
	}
	return phases
}

// Searches is true where no load is listed. A trace may still set one.
func (s Sweep) Searches() bool { return len(s.BatchSizes)+len(s.Rates)+len(s.Phases) == 0 }

// OpenLoop is true where any requests arrive at a rate.
func (s Sweep) OpenLoop() bool {
	return s.Rates != nil || slices.ContainsFunc(s.LoadPhases(), func(p results.LoadPhase) bool { return p.BatchSize == 0 })
}

func (c checker) phases() {
	s := c.Sweep
	if len(s.Phases) == 0 {
		return
	}
	if len(s.Phases) > maxPoints {
		c.fail(phasesKey, "lists more than the limit of %d phases; shorten it", maxPoints)
		return
	}
	var requests, total float64
	sends := false
	for _, text := range s.Phases {
		phase, err := results.ParsePhase(string(text))
		if err != nil {
			c.fail(phasesKey, "%v", err)
			return
		}
		c.require(phase.Duration >= leastSlice, phasesKey, "%s is shorter than %v; a bare number is seconds", phase, leastSlice)
		c.number(phasesKey, new(max(phase.From, phase.Rate)), 0, maxRate)
		count := phase.MeanRate() * phase.Duration.Seconds()
		if phase.BatchSize > 0 {
			c.atOnce(phasesKey, phase.BatchSize)
		}
		c.require(count == 0 || count >= 0.5, phasesKey, "%s is too short for one request; lengthen it, or write 0/s for a pause", phase)
		requests, total, sends = requests+count, total+phase.Duration.Seconds(), sends || count > 0 || phase.BatchSize > 0
	}
	c.require(sends, phasesKey, "holds only pauses; give one phase a load")
	c.require(total <= longestRun.Seconds(), phasesKey, "last longer than the limit of a year; shorten them")
	c.require(requests <= 100*maxRequests, phasesKey, "make more than %d requests; shorten them", 100*maxRequests)
	for _, path := range []string{batchSizesKey, "sweep.requests", "sweep.duration"} {
		c.require(!c.isSet(path), path, "cannot be given with sweep.phases, which set the loads and their times; keep one")
	}
	c.require(s.Rates == nil, ratesKey, "cannot be given with sweep.phases, which set the loads and their times; keep one")
	c.require(s.Repeats <= 1, "sweep.repeats", "cannot be given with sweep.phases; list the phases again instead")
	c.require(s.Arrival != "ramp", "sweep.arrival", "cannot be ramp with sweep.phases; write the ramp as a phase, such as 2/s..20/s:5m")
	c.require(!c.Workload.OnSchedule(), phasesKey, "cannot be given with workload.trace, which sets the requests' times; sweep.slice shows a replay over time")
}

const toRunOverTime = "give sweep.phases, or listed loads with sweep.duration or sweep.slice"

// RunsOverTime reports a sweep that is cut into slices, and lives through an outage.
func (s *Scenario) RunsOverTime() bool {
	return (len(s.Sweep.Phases) > 0 || s.Sweep.Slice != 0 || s.Sweep.Duration > 0) && (!s.Sweep.Searches() || s.Workload.OnSchedule())
}

// overTime checks what goes with phases, and also with listed loads.
func (c checker) overTime() {
	s := c.Sweep
	if s.Warmup != nil {
		c.optionalTime("sweep.warmup", *s.Warmup)
		c.require(!c.Workload.OnSchedule(), "sweep.warmup", "cannot be given with workload.trace, since a replay measures every request")
	}
	c.optionalTime("sweep.max_outage", s.MaxOutage)
	c.require(s.MaxOutage == 0 || c.RunsOverTime(), "sweep.max_outage", "is for a run over time; "+toRunOverTime)
	if s.Slice == 0 {
		return
	}
	c.require(c.RunsOverTime(), "sweep.slice", "needs sweep.phases or listed loads, since a search keeps changing its own")
	c.require(s.Slice >= leastSlice, "sweep.slice", "must be at least %v, not %v", leastSlice, s.Slice)
	total := s.LoadPhases().Duration().Seconds() + s.Duration.Seconds()*float64((len(s.BatchSizes)+len(s.Rates))*max(s.Repeats, 1))
	limit := float64(results.SliceLimit(len(c.Workload.Mix)))
	c.require(s.Slice < leastSlice || total/s.Slice.Seconds() <= limit, "sweep.slice", "makes more than the limit of %g slices; make it at least %v",
		limit, time.Duration(total/limit*float64(time.Second)).Truncate(time.Second)+time.Second)
}

// phaseRequirement refuses one that names a phase or a load that the run does not have.
func (c checker) phaseRequirement(path string, rule require.Rule) {
	phases := c.Sweep.LoadPhases()
	switch {
	case rule.Metric.Source == results.FromSweep && len(phases) > 0:
		c.fail(path, "names %s, which phases do not measure; name a figure of the whole run, such as throughput, or of a phase, as in throughput@phase2", rule.Metric.Name)
	case rule.Phase > len(phases):
		c.fail(path, "names phase %d, and sweep.phases lists %d", rule.Phase, len(phases))
	case rule.At > 0:
		c.require(slices.ContainsFunc(phases, func(p results.LoadPhase) bool { return p.From == p.Rate && float64(p.BatchSize)+p.Rate == rule.At }),
			path, "names the load %g, which no phase holds; name a phase by its number, as in @phase2", rule.At)
	}
}
