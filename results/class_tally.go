package results

import (
	"fmt"
	"math"
	"slices"
)

// classTally folds the samples of one class, beside the tally of them all.
type classTally struct {
	Class
	tally *Tally
}

func newClassTallies(c Criteria) (classes []classTally) {
	for _, class := range c.Mix {
		own := Criteria{Limits: c.Limits.of(class.Name), MaxFailureRate: c.MaxFailureRate, MaxClientLag: c.MaxClientLag}
		for _, figure := range c.Percentiles {
			if m := figure.Metric(); m.Class == class.Name && m.Timing != nil {
				own.Percentiles = append(own.Percentiles, m.Timing.Figure(m.Percentile))
			}
		}
		both := c.Limits.of(class.Name)
		for figure, limit := range c.Limits.of("") {
			// The run's limits on token times are about the replies that have them.
			if kept, has := both[figure]; (!has || limit < kept) && (class.Workload.Stream || !figure.Metric().Timing.Streamed) {
				both[figure] = limit
			}
		}
		tally := NewTally(own)
		tally.goodIf = both.perRequest()
		classes = append(classes, classTally{class, tally})
	}
	return classes
}

// classOf is nil outside a mix.
func (t *Tally) classOf(sample *Sample) *classTally {
	for i := range t.classes {
		if t.classes[i].Name == sample.Class {
			return &t.classes[i]
		}
	}
	return nil
}

// add returns the sample as it counts among all requests. There a reply without tokens has zero, and not an unknown number.
func (c *classTally) add(sample *Sample) *Sample {
	if c.tally.Add(sample); c.Generates() {
		return sample
	}
	counted := *sample
	counted.OutputTokens = new(0)
	return &counted
}

// errorWithinClasses is the error of the mean latency, were the requests of each class independent. The classes' shares
// are fixed, so the differences between them are no noise, but for a request or so of each at a window's edges.
func (t *Tally) errorWithinClasses() float64 {
	all := columnOf(&t.latencies)
	mean, variance := all.mean(), 0.0
	for _, class := range t.classes {
		own := columnOf(&class.tally.latencies)
		if own.len() < 2 {
			return all.independentError()
		}
		variance += square(float64(own.len())*own.independentError()) + float64(max(len(t.flow.windows), 1))*square(own.mean()-mean)
	}
	return math.Sqrt(variance) / float64(all.len())
}

// describeClasses needs the point's rates. It gives the point the errors of its classes' limited figures.
func (t *Tally) describeClasses(p *Point) {
	for _, class := range t.classes {
		part := class.tally.Point()
		if class.tally.unreadable != nil {
			t.unreadable = class.tally.unreadable
		}
		// Classes share one queue, so whether it grew shows only in them all.
		part.Name, part.Windows, part.Overloaded, part.Capacity = class.Name, nil, p.Overloaded, nil
		part.Converses = class.Workload.Turns > 1
		for figure := range class.tally.criteria.Limits {
			if stdErr, known := part.StdErr[figure]; known {
				p.StdErr[figure.In(class.Name)] = stdErr
			}
		}
		p.Classes = append(p.Classes, part)
	}
}

// shareIdleness gives each class the workers' waiting as a whole, since a worker sends every class in turn.
func (p *Point) shareIdleness() {
	for i := range p.Classes {
		part := &p.Classes[i]
		own := *orBlank(part.ClientError)
		own.Idle = orBlank(p.ClientError).Idle
		if part.ClientError = nil; len(own.Delays) > 0 || own.Idle > 0 || own.Missed > 0 {
			part.ClientError = &own
		}
	}
}

// judgeClasses follows the point's own verdict: no class stands where the load as a whole does not.
func (p *Point) judgeClasses() {
	for i := range p.Classes {
		part := &p.Classes[i]
		if part.ClientTooSlow, part.ClientStall = p.ClientTooSlow, p.ClientStall; part.Requests > 0 {
			part.Valid, part.InvalidReason = p.Valid, p.InvalidReason
		}
	}
}

// failingClass has the largest share of failures, if that is more than the point allows. Among all requests they might pass.
func (p *Point) failingClass() (worst *Point) {
	for i := range p.Classes {
		if part := &p.Classes[i]; part.failedShare() > p.MaxFailureRate && (worst == nil || part.failedShare() > worst.failedShare()) {
			worst = part
		}
	}
	return worst
}

func (p *Point) describeClassFailures() string {
	part := p.failingClass()
	return fmt.Sprintf("in the class %s, %s", part.Name, describeFailures(part.Failed, part.Requests, part.Errors, part.ErrorExamples))
}

// countFailuresOf adds another point's requests and failures, class by class.
func (p *Point) countFailuresOf(other *Point) {
	p.Requests, p.Failed = p.Requests+other.Requests, p.Failed+other.Failed
	for _, part := range other.Classes {
		if p.Class(part.Name) == nil {
			p.Classes = append(p.Classes, Point{Name: part.Name})
		}
		p.Class(part.Name).countFailuresOf(&part)
	}
}

// bindingClass owns the limit that binds, or is alone in failing at the first load that fails.
func bindingClass(binding Figure, points []Point, load float64) string {
	i := slices.IndexFunc(points, func(p Point) bool { return p.Load() > load && p.refused() })
	if binding != BoundByFailures || i < 0 {
		return binding.Metric().Class
	}
	if worst := points[i].failingClass(); worst != nil && 10*worst.Failed >= 9*points[i].Failed {
		return worst.Name
	}
	return ""
}
