package scenarios

import (
	"maps"
	"slices"

	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
)

// requirements also refuses one at a point that the run would never measure.
func (c checker) requirements(key string, texts []string) {
	s := c.Sweep
	for i, text := range texts {
		if c.problems.full() {
			return
		}
		path := item(key, i)
		switch rule, err := require.Parse(text); {
		case err != nil:
			c.fail(path, "%v", err)
		case !c.knownClass(path, rule.Metric):
		case rule.NeedsTimeline() && !c.RunsOverTime():
			c.fail(path, "names %s, which only a run over time measures; %s", rule.Metric.Name, toRunOverTime)
		case len(s.Phases) > 0 || rule.Phase > 0:
			c.phaseRequirement(path, rule)
		case rule.At == 0:
		case s.Skip || c.Workload.OnSchedule():
			c.fail(path, "names a load after @, but this run has no batch sizes or rates; remove the @ and the load")
		case s.Rates != nil:
			c.require(slices.Contains(s.Rates, rule.At), path, "names the rate %g; list it in sweep.rates", rule.At)
		case rule.At != float64(int(rule.At)):
			c.fail(path, "names the batch size %g, which is not a whole number", rule.At)
		case len(s.BatchSizes) > 0:
			c.require(slices.Contains(s.BatchSizes, int(rule.At)), path, "names the batch size %g; add it to sweep.batch_sizes", rule.At)
		default:
			c.require(rule.At <= float64(s.MaxBatchSize), path, "names the batch size %g; raise sweep.max_batch_size", rule.At)
		}
	}
}

func (c checker) tags() {
	c.require(len(c.Tags) <= results.MaxTags, "tags", "has more than the limit of %d; remove some", results.MaxTags)
	for _, key := range slices.Sorted(maps.Keys(c.Tags)) {
		if err := results.CheckTag(key, c.Tags[key]); err != nil {
			c.fail("tags", "%.70q: %v", key, err)
		}
	}
}
