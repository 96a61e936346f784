package measure

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/measure/live"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

func (h Here) sweep(ctx context.Context, p plan.Plan, run *runstore.Run) error {
	readings, stop := h.startMonitor(ctx, p, run)
	defer stop()
	if err := h.Probe(ctx, p, run); err != nil {
		return err
	}
	source, err := h.Server.Prompts(ctx, true)
	if err != nil {
		return err
	}
	record, subject := &run.Record, h.subject(source, run)
	subject.Drive = h.watched(readings, record)
	sweep := sweepOf(p, record, IdleLatency(h.Server, record))
	defer live.Watch(&subject, live.Options{
		Progress: h.Progress, Record: record, Criteria: sweep.Criteria, Rules: p.Requirements(), Expected: sweep.Expected,
		Shared: h.Drive != nil, Engine: readings.Latest, LinesEvery: linesEvery(sweep, record), Exporter: h.Exporter,
	})()
	if !slices.IsSorted(sweep.Rates) || !slices.IsSorted(sweep.BatchSizes) {
		h.Progress.Log.Warn("listed loads are measured apart and in rising order; --phases (sweep.phases) runs loads in your order, with no pause")
	}
	sweep.TelemetryWindow = readings.LeastWindow
	sweep.OnPoint = func(all []results.Point, latest results.Point) error {
		for i := range all {
			readings.Describe(&all[i])
		}
		if readings.Balanced() {
			run.DropServerFigures()
		}
		switch {
		case latest.Arrival == results.ArrivalPhases:
			record.Overall = &all[0]
		case latest.Rate > 0:
			record.Rates = all
		default:
			record.Latencies = all
		}
		// A point that was announced is on disk.
		if err := run.Save(); err != nil {
			return err
		}
		h.Progress.Log.Info("profile: "+describeVisit(record, &latest), "requests", latest.Requests, "failed", latest.Failed)
		return nil
	}
	sweep.OnCourse = func(course results.Course) error {
		readings.DescribeCourse(course)
		return h.storeCourse(course, run)
	}
	if _, err := sweep.Run(ctx, subject); err != nil {
		return err
	}
	if point := record.Faulty(); point != nil {
		return blame(point.ClientAtFault(), point.Errors, point.Requests, point.Subject()+" is invalid: "+point.InvalidReason)
	}
	return nil
}

// linesEvery follows the slices of a run over time. A search, or a comparison with its many rounds, has only its heartbeats.
func linesEvery(sweep profiles.Sweep, record *results.Record) time.Duration {
	if sweep.SliceLength() == 0 || record.Setup.Side != "" && sweep.Slice == 0 {
		return 0
	}
	return min(max(sweep.SliceLength(), 2*time.Second), 10*time.Second)
}

// storeCourse also logs each phase and outage as it ends.
func (h Here) storeCourse(course results.Course, run *runstore.Run) error {
	record := &run.Record
	phases, outages := len(record.Phases), len(record.Outages)
	if err := run.AddCourse(course); err != nil {
		return err
	}
	for _, outage := range record.Outages[min(outages, len(record.Outages)):] {
		h.Progress.Log.Info(fmt.Sprintf("profile: an outage of %.3g s began at %.1f s", outage.Seconds, outage.Start), "failed", outage.Failed)
	}
	for _, phase := range record.Phases[min(phases, len(record.Phases)):] {
		h.Progress.Log.Info("profile: "+describeVisit(record, &phase), "requests", phase.Requests, "failed", phase.Failed)
	}
	return nil
}

func sweepOf(p plan.Plan, record *results.Record, expected time.Duration) profiles.Sweep {
	settings, requests := p.Scenario.Sweep, p.Scenario.Workload
	turns, think := p.Conversations()
	return profiles.Sweep{
		BatchSizes: settings.BatchSizes, MaxBatchSize: settings.MaxBatchSize, Trace: p.Load.Workload.Arrivals(), TraceTurns: p.Load.Workload.LaterTurns(),
		Phases: settings.LoadPhases(), Slice: settings.Slice, MaxOutage: settings.MaxOutage, GivenWarmUp: settings.Warmup, Bounded: require.Bounded(p.Requirements()),
		MaxInFlight: *cmp.Or(settings.MaxInFlight, new(0)), HangUp: settings.HangUp(),
		Rates: settings.Rates, Arrival: loadgen.Arrival(settings.Arrival), Burstiness: settings.Burstiness, Seed: requests.Seed,
		Requests: settings.Requests, Duration: settings.Duration, Timeout: settings.Timeout, Repeats: settings.Repeats,
		Criteria: results.Criteria{
			Mix: p.Mix(), Limits: record.SLO.All(), Percentiles: require.Figures(p.Requirements()),
			MaxFailureRate: settings.MaxFailureRate, MaxClientLag: p.Given.MaxClientLag.Seconds(),
		},
		Precision: float64(settings.Precision), MaxTime: settings.MaxTime, Together: settings.Start == "together",
		Expected: expected, Earlier: record.Points(), Turns: turns, ThinkTime: think, Sessions: p.Load.Workload.Agents().Sessions > 0,
		RequiredBatchSizes: require.BatchSizes(p.Requirements()),
		// The load is steady only once the first conversations have ended.
		WarmUp: time.Duration(turns+sessionTurns(p)) * (expected + think),
	}
}

// sessionTurns is about how many turns' time agent sessions take to warm the cache and settle.
func sessionTurns(p plan.Plan) int { return 8 * min(p.Load.Workload.Agents().Sessions, 1) }

// describeVisit gives a point's figures. A search's later visits hardly change those, so they give the answer so far.
func describeVisit(record *results.Record, p *results.Point) string {
	text, slo := p.Label(), record.SLO
	if len(p.Windows) > 1 {
		text += fmt.Sprintf(", visit %d", len(p.Windows))
	}
	switch {
	case p.Requests == 0 && p.Phase > 0:
		return text + ", a pause"
	case p.CutShort:
		return text + fmt.Sprintf(", cut short after %d requests", p.Requests)
	case !p.Valid && p.Failed > 0:
		return text + fmt.Sprintf(", %d of %d requests failed", p.Failed, p.Requests)
	case !p.Valid:
		return text + ", invalid"
	case record.Setup.Search && len(p.Windows) > 1 && !p.Overloaded && slo.Interval != nil:
		text += fmt.Sprintf(", the answer so far is %.4g to %.4g requests/s", slo.Interval[0], slo.Interval[1])
	default:
		text += fmt.Sprintf(", served %.4g requests/s at a mean latency of %.3g s", *p.Throughput, *p.LatencyMean)
	}
	if p.Overloaded {
		text += ", overloaded"
	}
	if record.Simulated {
		text += " (simulated)"
	}
	return text
}
