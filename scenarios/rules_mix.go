package scenarios

import (
	"slices"

	"github.com/servebench/servebench/results"
)

// mix checks each class as a scenario of its own, so that every rule on a workload holds inside one.
func (c checker) mix() {
	classes := c.Workload.Mix
	if len(classes) > maxClasses {
		c.fail(mixKey, "has %d classes, more than the limit of %d; merge some", len(classes), maxClasses)
		return
	}
	for i, class := range classes {
		path := item(mixKey, i)
		if err := results.CheckClassName(class.Name); err != nil {
			c.fail(path+".name", "%v", err)
		}
		c.require(!slices.ContainsFunc(classes[:i], func(other Class) bool { return other.Name == class.Name }), path+".name",
			"%s is the name of an earlier class; rename one", quote(class.Name))
		c.require(class.Weight > 0 && class.Weight <= 1e12, path+".weight", "must be a number above 0 and at most 1e12, not %g; leave out a class that is not sent", class.Weight)
		c.oneLine(path+".model", class.Model)
		c.class(class, i)
	}
}

func (c checker) class(class Class, i int) {
	var found Problems
	for _, o := range class.Set {
		c.require(within(o.Path, "workload") && !within(o.Path, mixKey), item(mixKey, i), "can set only keys of workload, not %s", quote(o.Path))
	}
	alone := checker{c.Scenario.class(i, &found), &found}
	if alone.Workload.Trace != "" {
		alone.fail("workload.trace", "cannot be part of a mix, since a trace sets its own arrivals; give its lengths as a dataset, or replay it alone")
	} else if alone.Workload.Mix == nil {
		alone.cell(nil)
	}
	for _, p := range found {
		if key, own := class.keyInClass(p.Path); own {
			p.Path = join(item(mixKey, i), key)
		} else if slices.Contains(*c.problems, p) {
			continue
		} else {
			p.Message += " (in the class " + quote(class.Name) + ")"
		}
		c.problems.add(origin{file: p.File, line: p.Line}, p.Path, "%s", p.Message)
	}
}

// knownClass refuses a figure of a class that the mix lacks.
func (c checker) knownClass(path string, metric results.Metric) bool {
	var names []string
	for _, class := range c.Workload.Mix {
		names = append(names, class.Name)
	}
	switch {
	case metric.Class == "" || slices.Contains(names, metric.Class):
		return true
	case len(names) == 0:
		c.fail(path, "unknown metric %s; only a class of workload.mix has figures of its own, and this run has no mix", quote(string(metric.Name)))
	default:
		c.oneOf(path, metric.Class, "class", names)
	}
	return false
}

// streams reports whether the class's replies are streamed, or for "" any of the run's.
func (c checker) streams(class string) bool {
	for i := range c.Workload.Mix[:min(len(c.Workload.Mix), maxClasses)] {
		if (class == "" || class == c.Workload.Mix[i].Name) && c.Scenario.class(i, new(Problems)).Workload.Stream {
			return true
		}
	}
	return len(c.Workload.Mix) == 0 && c.Workload.Stream
}
