package pipeline

import (
	"context"
	"fmt"
	"time"

	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

func (j *job) profile(ctx context.Context) (err error) {
	settings := j.scenario.Sweep
	if settings.Skip {
		return skip("no sweep was asked for")
	}
	subject := j.subject(ctx)
	sweep := profiles.Sweep{
		BatchSizes: settings.BatchSizes, MaxBatchSize: settings.MaxBatchSize, Requests: settings.Requests, Duration: settings.Duration,
		Timeout: settings.Timeout, Repeats: settings.Repeats, Earlier: j.record.Latencies, OnPoint: j.savePoint,
		Criteria: results.Criteria{Limits: j.record.SLO.All(), MaxFailureRate: settings.MaxFailureRate},
	}
	if attempts := j.record.Stress; len(attempts) > 0 {
		sweep.Expected = time.Duration(attempts[len(attempts)-1].Percentiles["50"] * float64(time.Second))
	} else if sweep.Expected, err = j.probe(ctx, subject); err != nil {
		return err
	}
	points, err := sweep.Run(ctx, subject)
	if err != nil {
		return err
	}
	for _, point := range points {
		if !point.Valid {
			return blame(point.Errors, point.Requests, fmt.Sprintf("the point at batch size %d is invalid: %s", point.BatchSize, point.InvalidReason))
		}
	}
	return nil
}

func (j *job) savePoint(all []results.Point, latest results.Point) error {
	j.record.Latencies = all
	summary := "invalid"
	if latest.Valid {
		summary = fmt.Sprintf("%.3g requests/s, mean latency %.3g s", *latest.Throughput, *latest.LatencyMean)
	}
	if j.record.Simulated {
		summary += " (simulated)"
	}
	j.log.Info(fmt.Sprintf("profile: batch size %d, %s", latest.BatchSize, summary), "requests", latest.Requests, "failed", latest.Failed)
	return j.save()
}
