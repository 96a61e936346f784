package pipeline

import (
	"context"
	"fmt"
	"time"

	"github.com/servebench/servebench/internal/gate/require"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

func (j *job) profile(ctx context.Context) error {
	settings, workload := j.scenario.Sweep, j.scenario.Workload
	if settings.Skip {
		return skip("no sweep was asked for")
	}
	if !j.loadsFromHere() {
		return j.measureInJob(ctx, "profile")
	}
	defer j.startMonitor(ctx)()
	expected, err := j.probe(ctx)
	if err != nil {
		return err
	}
	subject, err := j.subject(ctx, true)
	if err != nil {
		return err
	}
	subject.Drive = j.watched(j.drive)
	defer j.showLive(&subject)()
	turns, think := j.workload.Conversations()
	sweep := profiles.Sweep{
		BatchSizes: settings.BatchSizes, MaxBatchSize: settings.MaxBatchSize, Trace: j.workload.Arrivals(), TraceTurns: j.workload.LaterTurns(),
		Rates: settings.Rates, Arrival: loadgen.Arrival(settings.Arrival), Burstiness: settings.Burstiness, Seed: workload.Seed,
		Requests: settings.Requests, Duration: settings.Duration, Timeout: settings.Timeout, Repeats: settings.Repeats,
		Criteria:  results.Criteria{Limits: j.record.SLO.All(), MaxFailureRate: settings.MaxFailureRate, MaxClientLag: j.maxClientLag.Seconds()},
		Precision: float64(settings.Precision), MaxTime: settings.MaxTime, Together: settings.Start == "together",
		Expected: expected, Earlier: j.record.Points(), OnPoint: j.savePoint, Turns: turns, ThinkTime: think,
		RequiredBatchSizes: require.BatchSizes(j.requirements()), TelemetryWindow: j.monitor.LeastWindow,
		// The load is steady only once the first conversations have ended.
		WarmUp: time.Duration(turns) * (expected + think),
	}
	if _, err := sweep.Run(ctx, subject); err != nil {
		return err
	}
	if point := j.record.Faulty(); point != nil {
		return blame(point.ClientAtFault(), point.Errors, point.Requests, fmt.Sprintf("the point at %s is invalid: %s", point.Label(), point.InvalidReason))
	}
	return nil
}

// probe makes sure that the server takes our requests, and returns a lone one's duration if it is known.
func (j *job) probe(ctx context.Context) (duration time.Duration, err error) {
	if j.prompts.accepted {
		return j.loneLatency(), nil
	}
	j.report("sending a first request", 0)
	probes := 0
	err = j.negotiate(ctx, func(subject profiles.Subject) error {
		probes++
		sample := j.sendAlone(ctx, subject.Source(fmt.Sprint("probe-", probes), 0))
		if refusal := profiles.Refusal(&sample); refusal != nil {
			return refusal
		}
		if sample.OK() {
			duration = time.Duration(sample.Latency * float64(time.Second))
		}
		return ctx.Err()
	})
	j.lone = duration
	return duration, err
}

func (j *job) loneLatency() time.Duration {
	if attempts := j.record.Stress; j.lone == 0 && len(attempts) > 0 {
		return time.Duration(attempts[len(attempts)-1].Percentiles["50"] * float64(time.Second))
	}
	return j.lone
}

func (j *job) savePoint(all []results.Point, latest results.Point) error {
	for i := range all {
		j.monitor.Describe(&all[i])
	}
	if latest.Rate > 0 {
		j.record.Rates = all
	} else {
		j.record.Latencies = all
	}
	// A point that was announced is on disk.
	if err := j.save(); err != nil {
		return err
	}
	j.log.Info("profile: "+j.describeVisit(&latest), "requests", latest.Requests, "failed", latest.Failed)
	return nil
}

// describeVisit gives a point's figures. A search's later visits hardly change those, so they give the answer so far.
func (j *job) describeVisit(p *results.Point) string {
	text, slo := p.Label(), j.record.SLO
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
	case j.record.Setup.Search && len(p.Windows) > 1 && !p.Overloaded && slo.Interval != nil:
		text += fmt.Sprintf(", the answer so far is %.4g to %.4g requests/s", slo.Interval[0], slo.Interval[1])
	default:
		text += fmt.Sprintf(", served %.4g requests/s at a mean latency of %.3g s", *p.Throughput, *p.LatencyMean)
	}
	if p.Overloaded {
		text += ", overloaded"
	}
	if j.record.Simulated {
		text += " (simulated)"
	}
	return text
}
