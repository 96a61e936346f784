package main

import (
	"context"
	"fmt"
	"time"

	"github.com/servebench/servebench/internal/dev/speed/paced"
)

func measureMemory(ctx context.Context, r *rig) error {
	const brief = 5 * time.Second
	// Both loads draw 20,000 tokens/s.
	thousand := load{Pace: paced.Pace{Gap: 50 * time.Millisecond}, streams: 1000, input: 1024, output: 32}
	tenThousand := load{Pace: paced.Pace{Gap: 500 * time.Millisecond}, streams: 10_000, input: 1024, output: 12}
	r.printf("\nPeak resident memory of bench")
	short, err := r.peak(ctx, thousand, brief)
	if err != nil {
		return err
	}
	r.judge("1,000 streams", fmt.Sprintf("%.0f MB", short), "under 100 MB", short < 100)
	long, err := r.peak(ctx, thousand, 10*brief)
	if err != nil {
		return err
	}
	r.judge("ten times as long", fmt.Sprintf("%.0f MB (%.2f x)", long, long/short), "at most 2 x", long <= 2*short)
	wide, err := r.peak(ctx, tenThousand, brief)
	if err != nil {
		return err
	}
	r.judge("10,000 streams", fmt.Sprintf("%.0f MB", wide), "under 600 MB", wide < 600)
	return nil
}

// peak covers the whole command, with its report.
func (r *rig) peak(ctx context.Context, l load, duration time.Duration) (megabytes float64, err error) {
	err = r.trial(ctx, l, r.sweep("--batch-sizes %d --duration %s", l.streams, duration), func(s *server, p *process) error {
		if _, err := onlyPoint(p); err != nil {
			return err
		}
		megabytes = p.peakMegabytes()
		progress, err := s.progress()
		if err == nil && progress.PeakInFlight < l.streams*99/100 {
			return fmt.Errorf("the server saw only %d of %d streams at once", progress.PeakInFlight, l.streams)
		}
		return err
	})
	return megabytes, err
}
