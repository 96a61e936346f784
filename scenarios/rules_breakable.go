package scenarios

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
)

// breakable refuses the limits that nothing can break, under which every server would pass.
func (c checker) breakable() {
	s := c.Sweep
	ceiling := require.Ceiling{Timeout: s.Timeout, StressTimeout: c.Stress.Timeout, OutputTokens: c.GenerationParams.MaxOutputTokens}
	refuse := func(path string, err error) {
		if err != nil {
			c.require(c.fromStoredRun(path), path, "%v", err)
		}
	}
	// Who only shortens the timeout has not chosen the default limit.
	if s.SLO != Default().Sweep.SLO {
		refuse("sweep.slo", ceiling.CheckLimit(results.MeanLatency.Metric(), s.SLO.Seconds()))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Limits)) {
		refuse(join("sweep.limits", name), ceiling.CheckLimit(results.Figure(name).Metric(), s.Limits[name].Seconds()))
	}
	for key, texts := range map[string][]string{"gate.require": c.Gate.Require, "tune.require": c.Tune.Require} {
		for i, text := range texts {
			if rule, err := require.Parse(text); err == nil {
				refuse(item(key, i), ceiling.Check(rule))
			}
		}
	}
	c.require(s.MaxFailureRate != 1 || c.fromStoredRun("sweep.max_failure_rate"), "sweep.max_failure_rate",
		"of 1 allows every failure; it is a fraction, so write 0.01 for 1%%")
	c.require(c.Stress.Skip || c.Stress.MaxFailures < max(c.Stress.Requests, 1) || c.fromStoredRun("stress.max_failures"), "stress.max_failures",
		"allows every failure; keep it below stress.requests (%d), since it counts requests", c.Stress.Requests)
}

// fromStoredRun reports that a key was read from a run's own copy of its scenario, which must load whatever limits the run had.
func (c checker) fromStoredRun(path string) bool {
	folder, name := filepath.Split(c.origins.of(path).file)
	if name != runpath.Scenario && name != "score.yaml" {
		return false
	}
	_, err := os.Stat(filepath.Join(folder, runpath.Record))
	return err == nil
}
