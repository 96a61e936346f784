package main

import (
	"context"
	"fmt"
	"time"

	"github.com/servebench/servebench/internal/dev/speed/paced"
)

func measureMemory(ctx context.Context, r *rig) error {
	const brief = 5 * time.Second
	// Each load draws 20,000 tokens/s. The last has short replies, so that what a request leaves behind adds up.
	thousand := load{Pace: paced.Pace{Gap: 50 * time.Millisecond}, streams: 1000, input: 1024, output: 32}
	tenThousand := load{Pace: paced.Pace{Gap: 500 * time.Millisecond}, streams: 10_000, input: 1024, output: 12}
	busy := load{Pace: paced.Pace{Gap: 50 * time.Millisecond}, streams: 1000, input: 128, output: 8}
	r.printf("\nPeak resident memory of bench")
	narrow, err := r.peak(ctx, thousand, brief)
	if err != nil {
		return err
	}
	r.judge("1,000 streams", fmt.Sprintf("%.0f MB", narrow), "at most 75 MB", narrow <= 75)
	wide, err := r.peak(ctx, tenThousand, brief)
	if err != nil {
		return err
	}
	r.judge("10,000 streams", fmt.Sprintf("%.0f MB", wide), "at most 300 MB", wide <= 300)
	short, err := r.peak(ctx, busy, brief)
	if err != nil {
		return err
	}
	r.figure("2,500 requests/s for 5 s", fmt.Sprintf("%.0f MB", short))
	long, err := r.peak(ctx, busy, 10*brief)
	if err != nil {
		return err
	}
	r.judge("ten times as long", fmt.Sprintf("%.0f MB (%.2f x)", long, long/short), "at most 1.05 x", long <= 1.05*short)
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
