package main

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/servebench/servebench/internal/dev/speed/paced"
)

func measureRate(ctx context.Context, r *rig) error {
	const rate = 2000
	l := load{Pace: paced.Pace{FirstToken: 20 * time.Millisecond, Gap: 20 * time.Millisecond}, input: 1024, output: 4}
	r.printf("\nArrivals at the server, %d requests/s asked for", rate)
	for _, arrival := range []string{"constant", "poisson"} {
		err := r.trial(ctx, l, r.sweep("--rates %d --arrival %s --duration 5s", rate, arrival), func(s *server, p *process) error {
			point, err := onlyPoint(p)
			if err != nil {
				return err
			}
			window := measuredBy(point, l)
			seen, err := s.summary(window)
			if err != nil {
				return err
			}
			got := float64(seen.Requests) / window.To.Sub(window.From).Seconds()
			off := 100 * (got/rate - 1)
			r.judge(arrival, fmt.Sprintf("%.1f/s (%+.2f%%)", got, off), "within 0.5%", math.Abs(off) <= 0.5)
			r.figure(arrival+": p99 send lag", fmt.Sprintf("%.2f ms", *point.SendLagP99*1000))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
