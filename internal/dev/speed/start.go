package main

import (
	"context"
	"fmt"
	"slices"
)

func measureStart(ctx context.Context, r *rig) error {
	const rounds = 9
	l := load{streams: 1, input: 1024, output: 64, requests: 200}
	r.printf("\nFrom starting bench to its first generation request")
	var times []float64
	for range rounds {
		err := r.trial(ctx, l, r.ours.command, func(s *server, p *process) error {
			return p.until(func() (bool, error) {
				progress, err := s.progress()
				if progress.FirstRequest.IsZero() {
					return false, err
				}
				times = append(times, millis(progress.FirstRequest.Sub(p.started)))
				return true, err
			})
		})
		if err != nil {
			return err
		}
	}
	r.judge(fmt.Sprintf("median of %d starts", rounds), fmt.Sprintf("%.0f ms (%.0f to %.0f)", median(times), slices.Min(times), slices.Max(times)),
		"under 100 ms", median(times) < 100)
	return nil
}
