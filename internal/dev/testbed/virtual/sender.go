package virtual

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

// Each reply has this many tokens, of which the first takes a tenth of its running time.
const tokens, prefillShare = 64, 0.1

// Start returns the server as a subject. Call it inside a synctest bubble.
func (s Server) Start(seed uint64) profiles.Subject { return s.StartOn(loadgen.Clock{}, seed) }

// StartOn is Start on a clock that may run fast, which saves the CPU of the load generator's idle ticks.
func (s Server) StartOn(clock loadgen.Clock, seed uint64) profiles.Subject {
	running := &sender{engine: s.engine(seed), clock: clock, born: time.Now()}
	running.timer = time.AfterFunc(math.MaxInt64, func() { running.change(func() {}) })
	running.timer.Stop()
	return profiles.Subject{Sender: running, Clock: clock, Source: func(string, int) loadgen.Request { return loadgen.Request{} }}
}

type sender struct {
	mu     sync.Mutex
	engine *engine
	clock  loadgen.Clock
	born   time.Time
	timer  *time.Timer
}

// change brings the engine up to the present, edits it, and sets the timer for its next event.
func (s *sender) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.clock.Of(time.Since(s.born)).Seconds()
	for ended := s.engine.advance(now); ended != nil; ended = s.engine.advance(now) {
		close(ended.done)
	}
	edit()
	if next := s.engine.nextChange(); math.IsInf(next, 1) {
		s.timer.Stop()
	} else {
		s.timer.Reset(s.clock.Wall(time.Duration((next-now)*float64(time.Second))) + 1)
	}
}

func (s *sender) Send(ctx context.Context, _ loadgen.Request) loadgen.Reply {
	reply := loadgen.Reply{Sent: time.Now()}
	sample := &reply.Sample
	var j *job
	s.change(func() {
		if j = s.engine.admit(); j != nil {
			j.done = make(chan struct{})
		}
	})
	if j == nil {
		refusing := s.clock.Wall(5 * time.Millisecond)
		time.Sleep(refusing)
		sample.Latency, sample.Status, sample.Error, sample.Detail = refusing.Seconds(), 429, results.ClassRateLimited, "HTTP 429"
		return reply
	}
	select {
	case <-j.done:
		sample.Latency = time.Since(reply.Sent).Seconds()
		wait := (j.began - j.arrived) / max(s.clock.Speed, 1)
		ttft := wait + prefillShare*(sample.Latency-wait)
		sample.TTFT, sample.TPOT = &ttft, []float64{(sample.Latency - ttft) / (tokens - 1)}
		sample.Status, sample.OutputTokens, sample.TokenSource = 200, new(tokens), results.TokensFromUsage
	case <-ctx.Done():
		s.change(func() { s.engine.drop(j) })
		sample.Latency, sample.Error = time.Since(reply.Sent).Seconds(), results.ClassCancelled
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			sample.Error = results.ClassTimeout
		}
	}
	return reply
}
