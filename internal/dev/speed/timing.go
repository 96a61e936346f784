package main

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/servebench/servebench/internal/dev/speed/paced"
)

var timingLoad = load{Pace: paced.Pace{FirstToken: 50 * time.Millisecond, Gap: 50 * time.Millisecond}, streams: 1000, input: 128, output: 64, requests: 2000}

// timing is a mean TTFT and a p99 gap between tokens, or their errors, in milliseconds.
type timing struct {
	ttft, gap float64
	hasGap    bool
}

func measureTiming(ctx context.Context, r *rig) error {
	l := timingLoad
	r.printf("\nTiming error against the server's clock, %d streams and %.0f tokens/s", l.streams, float64(l.streams)/l.Gap.Seconds())
	var ours timing
	err := r.trial(ctx, l, r.closedSweep(l), func(s *server, p *process) error {
		point, err := onlyPoint(p)
		if err == nil {
			ours, err = r.timingError("bench", timing{*point.TTFTMean * 1000, *point.ITLP99 * 1000, true}, s, measuredBy(point, l))
		}
		return err
	})
	if err != nil {
		return err
	}
	r.judge("bench: mean TTFT", signed(ours.ttft), "within 2 ms", math.Abs(ours.ttft) <= 2)
	r.judge("bench: p99 gap", signed(ours.gap), "within 2 ms", math.Abs(ours.gap) <= 2)
	for _, other := range r.peers {
		var theirs timing
		err := r.trial(ctx, l, other.command, func(s *server, p *process) error {
			got, err := other.reported(p)
			if err == nil {
				theirs, err = r.timingError(other.name, got, s, paced.Selection{Tokens: l.output, To: time.Now()})
			}
			return err
		})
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

// timingError takes the server's figures for the same requests off a client's.
func (r *rig) timingError(name string, got timing, s *server, selection paced.Selection) (timing, error) {
	truth, err := s.summary(selection)
	if err != nil {
		return timing{}, err
	}
	progress, err := s.progress()
	r.figure(name, fmt.Sprintf("the server saw %d requests, up to %d at once: mean TTFT %.2f ms, p99 gap %.2f ms",
		truth.Requests, progress.PeakInFlight, millis(truth.MeanTTFT), millis(truth.GapP99)))
	return timing{got.ttft - millis(truth.MeanTTFT), got.gap - millis(truth.GapP99), got.hasGap}, err
}

func signed(millis float64) string { return fmt.Sprintf("%+.2f ms", millis) }
