package main

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/servebench/servebench/internal/dev/speed/paced"
)

// tickLoads would show a client that polls: it sends a lone stream's next request late, and merges tokens that come fast.
var tickLoads = []load{
	{Pace: paced.Pace{FirstToken: 5 * time.Millisecond, Gap: 5 * time.Millisecond}, streams: 1, input: 128, output: 8, requests: 50},
	{Pace: paced.Pace{FirstToken: 20 * time.Millisecond, Gap: 2 * time.Millisecond}, streams: 128, input: 128, output: 256, requests: 3 * 128},
	{Pace: paced.Pace{FirstToken: 20 * time.Millisecond, Gap: time.Millisecond}, streams: 64, input: 128, output: 512, requests: 3 * 64},
}

func measureTick(ctx context.Context, r *rig) error {
	for _, l := range tickLoads {
		if err := r.compareErrors(ctx, l); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) compareErrors(ctx context.Context, l load) error {
	const (
		rounds = 3
		// noise is how far a build's errors differ from run to run, in milliseconds.
		noise = 0.05
	)
	r.printf("\nTiming error at batch size %d with %s between tokens, median of %d rounds", l.streams, l.Gap, rounds)
	var ours, before []timing
	for range rounds {
		off, err := r.timingError(ctx, r.ours, l)
		if err != nil {
			return err
		}
		ours = append(ours, off)
		if r.before != nil {
			if off, err = r.timingError(ctx, *r.before, l); err != nil {
				return fmt.Errorf("before: %w", err)
			}
			before = append(before, off)
		}
	}
	judge := func(figure string, of func(timing) float64) {
		name := fmt.Sprintf("batch size %d: %s", l.streams, figure)
		now := medianOf(ours, of)
		r.judgeError(name, now)
		if r.before != nil {
			was := medianOf(before, of)
			r.judge(name+" before", signed(was), fmt.Sprintf("no worse, to %g ms", noise), math.Abs(now) <= math.Abs(was)+noise)
		}
	}
	judge("TTFT", func(t timing) float64 { return t.ttft })
	judge("p99 gap", func(t timing) float64 { return t.gap })
	if l.streams == 1 {
		judge("idle", func(t timing) float64 { return t.idle })
	}
	return nil
}

func medianOf(rounds []timing, of func(timing) float64) float64 {
	var values []float64
	for _, round := range rounds {
		values = append(values, of(round))
	}
	return median(values)
}
