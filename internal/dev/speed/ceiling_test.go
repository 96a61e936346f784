package main

import (
	"errors"
	"strings"
	"testing"
)

func TestTheCeilingIsTheLastLoadThatWasHeld(t *testing.T) {
	const limit = 50_000
	for name, c := range map[string]struct {
		beyond     func(*attempt)
		lowerBound bool
	}{
		"it draws too little":    {beyond: func(a *attempt) { a.rate *= 0.9 }},
		"its TTFT is off":        {beyond: func(a *attempt) { a.off.ttft = 6 }},
		"its gaps are too short": {beyond: func(a *attempt) { a.off.gap = -6 }},
		"its point is invalid":   {beyond: func(a *attempt) { a.err = errors.New("invalid") }},
		"the server is busy":     {beyond: func(a *attempt) { a.flow = flow{offered: limit, server: 0.99} }, lowerBound: true},
		"the server is late":     {beyond: func(a *attempt) { a.flow = flow{offered: limit, slipped: 0.1} }, lowerBound: true},
	} {
		stalled := false
		got := findCeiling(func(l load) attempt {
			a := attempt{flow: flow{rate: l.offered(), offered: l.offered()}}
			// The first load is within the limit, and fails once.
			if a.offered > limit || !stalled {
				c.beyond(&a)
			}
			stalled = true
			return a
		})
		if got.rate > limit || got.rate < limit/ladderRatio || got.lowerBound != c.lowerBound {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestALowerBoundOnThePeerDecidesNothing(t *testing.T) {
	for _, c := range []struct {
		ours, theirs ceiling
		says         string
		met          bool
	}{
		{ceiling{rate: 140}, ceiling{rate: 100}, "1.40", true},
		{ceiling{rate: 120}, ceiling{rate: 100}, "1.20", false},
		{ceiling{rate: 140, lowerBound: true}, ceiling{rate: 100}, "at least 1.40", true},
		{ceiling{rate: 140}, ceiling{rate: 100, lowerBound: true}, "unknown", false},
		{ceiling{rate: 140}, ceiling{}, "unknown", false},
	} {
		var out strings.Builder
		s := sheet{out: &out}
		s.judgeCeiling(c.ours, c.theirs)
		if !strings.Contains(out.String(), c.says) || (s.verdict() == nil) != c.met {
			t.Errorf("%+v printed %q", c, out.String())
		}
	}
}
