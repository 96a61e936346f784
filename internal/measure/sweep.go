package measure

import (
	"context"
	"fmt"
	"time"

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
	defer h.showLive(&subject, record.Simulated)()
	sweep := sweepOf(p, record, IdleLatency(h.Server, record))
	sweep.TelemetryWindow = readings.LeastWindow
	sweep.OnPoint = func(all []results.Point, latest results.Point) error {
		for i := range all {
			readings.Describe(&all[i])
		}
		if latest.Rate > 0 {
			record.Rates = all
		} else {
			record.Latencies = all
		}
		// A point that was announced is on disk.
		if err := run.Save(); err != nil {
			return err
		}
		h.Progress.Log.Info("profile: "+describeVisit(record, &latest), "requests", latest.Requests, "failed", latest.Failed)
		return nil
	}
	if _, err := sweep.Run(ctx, subject); err != nil {
		return err
	}
	if point := record.Faulty(); point != nil {
		return blame(point.ClientAtFault(), point.Errors, point.Requests, fmt.Sprintf("the point at %s is invalid: %s", point.Label(), point.InvalidReason))
	}
	return nil
}

func sweepOf(p plan.Plan, record *results.Record, expected time.Duration) profiles.Sweep {
	settings, requests := p.Scenario.Sweep, p.Scenario.Workload
	turns, think := p.Conversations()
	return profiles.Sweep{
		BatchSizes: settings.BatchSizes, MaxBatchSize: settings.MaxBatchSize, Trace: p.Load.Workload.Arrivals(), TraceTurns: p.Load.Workload.LaterTurns(),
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
