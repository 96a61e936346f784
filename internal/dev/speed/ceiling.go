package main

import (
	"context"
	"fmt"
	"math"
	"sort"
	"time"

	"github.com/servebench/servebench/internal/dev/speed/paced"
)

const (
	// The ladder's loads go from 250 streams to 2,500, about 12,000 to 124,000 tokens/s.
	ladderSteps = 31
	ladderBase  = 250
	ladderRatio = 1.08
	// ceilingError is in milliseconds. It is wide, so that a client fails by falling behind, not by how it reads the clock.
	ceilingError = 5.0
	// ceilingMargin is what bench must time for each token that the fastest peer times.
	ceilingMargin = 1.3
)

func ladderLoad(step int) load {
	streams := int(ladderBase * math.Pow(ladderRatio, float64(step)))
	return load{Pace: paced.Pace{FirstToken: 20 * time.Millisecond, Gap: 20 * time.Millisecond}, streams: streams, input: 128, output: 64, requests: 4 * streams}
}

// attempt is one client under one load of the ladder.
type attempt struct {
	flow
	off timing
	err error
}

func (a attempt) held() bool {
	return a.err == nil && a.rate >= nearlyAll*a.offered && math.Abs(a.off.ttft) <= ceilingError && math.Abs(a.off.gap) <= ceilingError
}

// serverFull means that the attempt says nothing against the client.
func (a attempt) serverFull() bool { return a.server > 0.9 || a.slipped > 0.02 }

func (a attempt) String() string {
	outcome := "failed"
	switch {
	case a.held():
		outcome = "held"
	case a.serverFull():
		outcome = "failed, and the server was full or late"
	}
	errs := fmt.Sprintf("errors %s and %s", signed(a.off.ttft), signed(a.off.gap))
	if a.err != nil {
		errs = fmt.Sprintf("%.200s", a.err)
	}
	return fmt.Sprintf("drew %.0f of %.0f tokens/s; CPU %.0f%%, the server's %.0f%%; %s: %s", a.rate, a.offered, 100*a.client, 100*a.server, errs, outcome)
}

// ceiling is the most tokens a second that a client timed. It is only a lower bound if no load was shown to be too much for it.
type ceiling struct {
	rate       float64
	lowerBound bool
}

func (c ceiling) String() string {
	if c.lowerBound {
		return fmt.Sprintf("at least %.0f tokens/s: only a lower bound, since the server offered no more", c.rate)
	}
	return fmt.Sprintf("%.0f tokens/s", c.rate)
}

// findCeiling bisects the ladder. A load that fails gets a second try, since one stall of the machine would halve the answer.
func findCeiling(try func(load) attempt) ceiling {
	found := ceiling{lowerBound: true}
	sort.Search(ladderSteps, func(step int) bool {
		serverFull := true
		for range 2 {
			a := try(ladderLoad(step))
			if a.held() {
				found.rate = max(found.rate, a.rate)
				return false
			}
			serverFull = serverFull && a.serverFull()
		}
		found.lowerBound = serverFull
		return true
	})
	return found
}

func measureCeiling(ctx context.Context, r *rig) error {
	r.printf("\nThe most tokens a second that a client times")
	r.printf("  A load is held if the client draws %g%% of it, and its mean TTFT and p99 gap are within %g ms of the server's.", 100*nearlyAll, ceilingError)
	probe, err := r.occupyClientCore(ctx)
	shared := err == nil
	if shared {
		probe.stop()
		r.printf("  Each client gets %.0f%% of its core, so that the server can outrun it. The figures are for that share.", 100*clientShare)
	} else {
		r.printf("  Each client gets its whole core, so the server may be the limit. A share takes chrt and the right to use it: %v", err)
	}
	ours := r.ceiling(ctx, r.ours, shared)
	peer := r.fastest()
	if peer == nil {
		return nil
	}
	theirs := r.ceiling(ctx, *peer, shared)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r.judgeCeiling(ours, theirs)
	return nil
}

func (s *sheet) judgeCeiling(ours, theirs ceiling) {
	ratio := ours.rate / theirs.rate
	value := fmt.Sprintf("%.2f", ratio)
	met := ratio >= ceilingMargin
	switch {
	case theirs.rate == 0:
		value = "unknown: the peer held no load"
		met = false
	case theirs.lowerBound:
		value = "unknown: the server limited the peer"
		met = false
	case ours.lowerBound:
		value = "at least " + value
	}
	s.judge("ceiling: bench / "+fastestPeer, value, fmt.Sprintf("at least %g", ceilingMargin), met)
}

func (r *rig) ceiling(ctx context.Context, c contender, shared bool) ceiling {
	found := findCeiling(func(l load) attempt {
		var a attempt
		a.err = r.trial(ctx, l, c.command, func(s *server, p *process) (err error) {
			if shared {
				// Until its first token a client only prepares, and may have the whole core.
				if err := s.awaitTokens(p, 1); err != nil {
					return err
				}
				occupier, err := r.occupyClientCore(ctx)
				if err != nil {
					return err
				}
				defer occupier.stop()
			}
			if a.flow, err = watchFlow(s, p, l, l.lifetime()); err != nil {
				return err
			}
			a.off, _, err = c.errorAgainst(s, p, l)
			return err
		})
		if ctx.Err() == nil {
			r.figure(fmt.Sprintf("%s, %d streams", c.name, l.streams), a.String())
		}
		return a
	})
	if ctx.Err() == nil {
		r.figure(c.name, found.String())
	}
	return found
}
