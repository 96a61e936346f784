package main

import (
	"time"

	"github.com/servebench/servebench/internal/dev/speed/paced"
)

// nearlyAll is the share of the offered tokens that a client which keeps up draws.
const nearlyAll = 0.95

// flow is a stretch of steady load.
type flow struct {
	// rate is the tokens a second that the server wrote. offered is what it would have
	// written for a client that never delays a request, less what it lost by falling behind.
	rate, offered float64
	// client and server are shares of a core, and slipped is the share of the time that the server fell behind its pace.
	client, server, slipped float64
}

// micros is the client's CPU a token.
func (f flow) micros() float64 { return f.client / f.rate * 1e6 }

// watchFlow begins after the ramp, so no client pays for its start or its report.
func watchFlow(s *server, p *process, l load, duration time.Duration) (flow, error) {
	// By these tokens every connection is past its first reply, whether the client started them together or in turn.
	// The kernel acknowledges each packet of that reply, and far fewer of later ones.
	if err := s.awaitTokens(p, 2*l.streams*l.output); err != nil {
		return flow{}, err
	}
	before, err := read(s, p)
	if err != nil {
		return flow{}, err
	}
	if err := p.runFor(duration); err != nil {
		return flow{}, err
	}
	after, err := read(s, p)
	seconds := after.at.Sub(before.at).Seconds()
	slipped := (after.Slipped - before.Slipped).Seconds() / seconds
	return flow{
		offered: l.offered() * (1 - slipped),
		rate:    float64(after.Tokens-before.Tokens) / seconds,
		client:  (after.client - before.client).Seconds() / seconds,
		server:  (after.server - before.server).Seconds() / seconds,
		slipped: slipped,
	}, err
}

// reading is the server's account and both CPU clocks at one time.
type reading struct {
	paced.Progress
	at             time.Time
	client, server time.Duration
}

func read(s *server, p *process) (reading, error) {
	progress, err := s.progress()
	return reading{Progress: progress, at: time.Now(), server: cpuClock(s.cmd.Process.Pid), client: p.cpuTime()}, err
}
