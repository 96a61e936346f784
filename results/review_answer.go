package results

import (
	"fmt"
	"math"
)

// decides is false for a point that only showed a search the way, whose noise harms no answer.
func (r *Record) decides(point *Point) bool {
	if !r.Setup.Search || r.SLO == nil {
		return true
	}
	if load := r.SLO.Load(); load > 0 {
		// A search's points share one curve, so only the largest of those near the answer speaks for it.
		main := r.mainPoint()
		return main != nil && main.Load() == point.Load()
	}
	return r.SLO.AtLeast == nil || point.Throughput != nil && point.Served() == *r.SLO.AtLeast
}

// mainPoint has the most requests of those near the answer; nil without an answer.
func (r *Record) mainPoint() (main *Point) {
	if r.SLO == nil || r.SLO.Load() <= 0 {
		return nil
	}
	points := withoutOverloaded(usablePoints(r.Points()))
	for i := range points {
		if isNear(points, i, r.SLO.Load()) && (main == nil || points[i].Requests > main.Requests) {
			main = &points[i]
		}
	}
	return main
}

var unsteadyServer = check{
	code: "unsteady",
	find: func(r *Record) []Warning {
		if r.SLO == nil || r.SLO.Steady == nil || *r.SLO.Steady {
			return nil
		}
		points := withoutOverloaded(usablePoints(r.Points()))
		visits := revisits(points)
		if len(visits) == 0 {
			return nil // the point that drifted has its own warning
		}
		growth, _ := changeOver(visits, wanders(points))
		return warningIf(true, values{"change": growth - 1})
	},
	word: func(_ *Record, w Warning) string {
		const lead = "The server was not steady: at the same loads its latency %s, so the result is an average that may not repeat. %s"
		switch change := w.Values["change"]; {
		case change < -tolerance:
			return fmt.Sprintf(lead, fmt.Sprintf("fell by about %.0f%% during the run", -100*change), "If it was warming up, measure again now.")
		case change > tolerance:
			return fmt.Sprintf(lead, fmt.Sprintf("rose by about %.0f%% during the run", 100*change), "Look for heat, a leak or other work on its machine.")
		}
		return fmt.Sprintf(lead, "varied between measurements by more than chance explains", "Look for pauses, or other work on its machine.")
	},
}

var slowTail = check{
	code: "tail",
	find: func(r *Record) []Warning {
		// With the usual spreads of reply lengths, p99 stays under this many medians.
		const medians = 5
		p := r.mainPoint()
		// The classes of a mix differ by design.
		if p == nil || len(p.Classes) > 0 || p.LatencyP99 == nil || p.LatencyP50 == nil || *p.LatencyP99 < medians**p.LatencyP50 || r.SLO.Interval == nil {
			return nil
		}
		return []Warning{warningAt(p, values{"medians": *p.LatencyP99 / *p.LatencyP50})}
	},
	word: func(r *Record, w Warning) string {
		return fmt.Sprintf("The latencies have a long tail: at %s, p99 is %.0f times the median. A few slow requests sway the result, "+
			"which widens its confidence interval. %s to narrow it.", w.label(), w.Values["medians"], r.measureLonger())
	},
}

var headlineDiffers = check{
	code: "headline_differs",
	find: func(r *Record) []Warning {
		if r.Throughput3p7s == nil {
			return nil
		}
		measured := r.SLO
		if measured == nil || measured.Limit != HeadlineLatency || len(measured.Limits) > 0 {
			measured = new(Limits{MeanLatency: HeadlineLatency}.Answer(r.Latencies))
		}
		if measured.Throughput == nil || measured.Interval != nil && measured.Binding == "" &&
			measured.Interval[0] <= *r.Throughput3p7s && *r.Throughput3p7s <= measured.Interval[1] {
			return nil
		}
		// The key has two decimals.
		return warningIf(math.Abs(*r.Throughput3p7s-*measured.Throughput) > tolerance**measured.Throughput+0.005,
			values{"headline": *r.Throughput3p7s, "measured": *measured.Throughput})
	},
	word: func(_ *Record, w Warning) string {
		return fmt.Sprintf("throughput_3p7s is %.2f (the batch size at 3.7 s, divided by 3.7 s), but the highest throughput measured within 3.7 s is %.3g requests/s. "+
			"Plan with slo.throughput, which follows the measured throughputs.", w.Values["headline"], w.Values["measured"])
	},
}

var severalCrossings = check{
	code: "several_crossings",
	find: func(r *Record) []Warning {
		return warningIf(!r.Setup.Search && len(headlineCrossings(usablePoints(r.Latencies))) > 1, nil)
	},
	word: func(r *Record, _ Warning) string {
		return "The mean latency crosses 3.7 s more than once; throughput_3p7s is the first crossing. " + r.measureLonger() + " to lower the noise."
	},
}
