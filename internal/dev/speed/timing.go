package main

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/servebench/servebench/internal/dev/speed/paced"
)

var timingLoad = load{Pace: paced.Pace{FirstToken: 50 * time.Millisecond, Gap: 50 * time.Millisecond}, streams: 1000, input: 128, output: 64, requests: 2000}

// allowedError is in milliseconds.
const allowedError = 0.5

// timing is a mean TTFT and a p99 gap between tokens, or their errors, in milliseconds.
type timing struct {
	ttft, gap float64
	hasGap    bool
	// idle is the server's median wait from a reply's end to the next request.
	idle float64
}

func measureTiming(ctx context.Context, r *rig) error {
	l := timingLoad
	r.printf("\nTiming error against the server's clock, %d streams and %.0f tokens/s", l.streams, l.offered())
	ours, err := r.timingError(ctx, r.ours, l)
	if err != nil {
		return err
	}
	r.judgeError("bench: mean TTFT", ours.ttft)
	r.judgeError("bench: p99 gap", ours.gap)
	for _, other := range r.peers {
		theirs, err := r.timingError(ctx, other, l)
		if err != nil {
			r.fail(other.name, err)
			continue
		}
		r.judge(other.name+": mean TTFT", signed(theirs.ttft), "bench's is smaller", math.Abs(ours.ttft) < math.Abs(theirs.ttft))
		if theirs.hasGap {
			r.judge(other.name+": p99 gap", signed(theirs.gap), "bench's is smaller", math.Abs(ours.gap) < math.Abs(theirs.gap))
		}
	}
	return nil
}

func (s *sheet) judgeError(name string, off float64) {
	s.judge(name, signed(off), fmt.Sprintf("under %g ms", allowedError), math.Abs(off) < allowedError)
}

func (r *rig) timingError(ctx context.Context, c contender, l load) (off timing, err error) {
	err = r.trial(ctx, l, c.command, func(s *server, p *process) error {
		var truth paced.Summary
		if off, truth, err = c.errorAgainst(s, p, l); err != nil {
			return err
		}
		progress, err := s.progress()
		r.figure(c.name, fmt.Sprintf("the server saw %d requests, up to %d at once: mean TTFT %.2f ms, p99 gap %.2f ms",
			truth.Requests, progress.PeakInFlight, millis(truth.MeanTTFT), millis(truth.GapP99)))
		return err
	})
	return off, err
}

// errorAgainst waits for the client, and takes the server's figures for the same requests off its own.
func (c contender) errorAgainst(s *server, p *process, l load) (timing, paced.Summary, error) {
	got, covered, err := c.reported(p, l)
	if err != nil {
		return timing{}, paced.Summary{}, err
	}
	truth, err := s.summary(covered)
	got.ttft -= millis(truth.MeanTTFT)
	got.gap -= millis(truth.GapP99)
	got.idle = millis(truth.MedianIdle)
	return got, truth, err
}

func signed(millis float64) string { return fmt.Sprintf("%+.2f ms", millis) }
