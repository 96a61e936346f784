package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/dev/speed/paced"
)

var cpuLoad = load{Pace: paced.Pace{FirstToken: 20 * time.Millisecond, Gap: 20 * time.Millisecond}, streams: 512, input: 128, output: 128, requests: 6 * 512}

// cost is a client's CPU in microseconds a token, and the tokens a second that it drew.
type cost struct{ micros, rate float64 }

func (c cost) String() string { return fmt.Sprintf("%.1f µs at %.0f tokens/s", c.micros, c.rate) }

// rival is a client whose cost bench's is divided by, round by round.
type rival struct {
	name    string
	command client
	limit   float64
	ratios  []float64
	failed  bool
}

// settled spares the later rounds of a rival that is further off than noise could make it.
func (v *rival) settled() bool { return v.failed || len(v.ratios) > 0 && v.ratios[0] < v.limit/2 }

func measureCPU(ctx context.Context, r *rig) error {
	const rounds = 5
	r.printf("\nClient CPU a streamed token, %d streams", cpuLoad.streams)
	var rivals []*rival
	if wrk, err := r.wrk(cpuLoad); err != nil {
		return err
	} else if wrk != nil {
		rivals = append(rivals, &rival{name: "wrk", command: wrk, limit: 1.7})
	}
	for _, p := range r.peers {
		rivals = append(rivals, &rival{name: p.name, command: p.command, limit: 1})
	}
	for range rounds {
		ours, err := r.cost(ctx, r.closedSweep(cpuLoad))
		if err != nil {
			return err
		}
		r.figure("bench", ours.String())
		for _, v := range slices.DeleteFunc(slices.Clone(rivals), (*rival).settled) {
			theirs, err := r.cost(ctx, v.command)
			if v.failed = err != nil; v.failed {
				r.fail(v.name, err)
				continue
			}
			r.figure(v.name, theirs.String())
			v.ratios = append(v.ratios, ours.micros/theirs.micros)
		}
	}
	for _, v := range rivals {
		if !v.failed {
			ratio := median(v.ratios)
			r.judge("bench / "+v.name, fmt.Sprintf("%.2f (%.2f to %.2f)", ratio, slices.Min(v.ratios), slices.Max(v.ratios)),
				fmt.Sprintf("below %g", v.limit), ratio < v.limit)
		}
	}
	return nil
}

// cost watches two lifetimes of steady load, so no client pays for its start or its report.
func (r *rig) cost(ctx context.Context, command client) (c cost, err error) {
	err = r.trial(ctx, cpuLoad, command, func(s *server, p *process) error {
		var before paced.Progress
		err := p.until(func() (_ bool, err error) {
			before, err = s.progress()
			return before.Tokens >= int64(cpuLoad.streams*cpuLoad.output), err
		})
		if err != nil {
			return err
		}
		opened, spent := time.Now(), p.cpuTime()
		if err := p.runFor(2 * cpuLoad.lifetime()); err != nil {
			return err
		}
		after, err := s.progress()
		tokens := float64(after.Tokens - before.Tokens)
		c = cost{micros: float64((p.cpuTime() - spent).Microseconds()) / tokens, rate: tokens / time.Since(opened).Seconds()}
		return err
	})
	return c, err
}

// wrk is nil if it is not installed.
func (r *rig) wrk(l load) (client, error) {
	if !onPath("wrk") {
		r.printf("  Skipped wrk: not on PATH.")
		return nil, nil
	}
	script := filepath.Join(r.scratch, "post.lua")
	err := os.WriteFile(script, fmt.Appendf(nil, `wrk.method = "POST"
wrk.body = '{"model":%q,"stream":true,"max_tokens":%d,"prompt":"the%s"}'
`, paced.Model, l.output, strings.Repeat(" word", l.input-1)), 0o644)
	return func(url string, l load) []string {
		return append(words("wrk --threads 1 --connections %d --duration 60s --timeout 60s %s/v1/completions", l.streams, url), "--script", script)
	}, err
}
