package loadgen

import (
	"time"

	"github.com/servebench/servebench/results"
)

const (
	// makeAhead is how long before its time a step's prompt is made: early enough not to delay it, and not held through a pause.
	makeAhead = 20 * time.Millisecond
	// A first pause over idleAnyway does not hold the window back, since a steady load has such idle sessions too.
	idleAnyway = 15 * time.Second
	// The caches of a sixteenth of the sessions are warmed at once, and of four at least. All at once would time out.
	warmingRounds, leastWarming = 16, 4
)

// Session is an agent's requests, of which several may be in flight at once. No prompt holds a
// reply's text, so a session goes on after a failure.
type Session struct {
	// Steps lists each after those that it waits for.
	Steps []Step
	// Request makes the request of a step.
	Request func(step int) Request
	// From is the step at which a session is joined; those before it count as done. Warm lists those
	// of them whose prompts the server would have cached. They are sent first, and never measured.
	From int
	Warm []int
	// Lead is the share of a pause and a request's time that is left before its first steps.
	Lead float64
	// Then gives the session that takes this one's place when all its steps have ended.
	Then func() *Session
}

// Step is one request of a session. It starts a Pause after the last of the steps that list it as Next has ended.
type Step struct {
	Pause time.Duration
	Next  []int
}

// seat is a closed loop's worker that plays one session after another. The load's lock guards its fields.
type seat struct {
	run *closedRun
	// number keeps its sessions on one replica, and so the replicas evenly loaded.
	number int
	// A seat holds the window shut until it has settled, and again from when it has left until its requests have ended.
	holds, left bool
	// inFlight last changed at changed. overlap sums the time of the requests beyond one, until a sample takes it.
	inFlight         int
	changed, overlap time.Duration
}

// seatSessions starts the seats that are lacking. It needs the lock.
func (r *closedRun) seatSessions() {
	warming := make(chan struct{}, max(leastWarming, r.wanted/warmingRounds))
	for ; r.workers < r.wanted; r.workers++ {
		s, series := &seat{run: r, number: r.share.nth(r.seats)}, r.leg.series
		r.seats++
		s.holdWindow(true)
		go s.work(series, warming, r.stagger.spread)
	}
}

func (s *seat) work(series Series, warming chan struct{}, expected time.Duration) {
	warming <- struct{}{}
	session, id := series.Source(series.Name, s.number).Session, conversationID(s.number)
	on := s.warm(session, id)
	<-warming
	firstPause := func(pause time.Duration) time.Duration {
		return time.Duration(session.Lead * float64(pause+expected))
	}
	if firstPause(session.Steps[session.From].Pause) > idleAnyway {
		s.run.change(func() { s.holdWindow(false) })
	}
	for on = on && s.play(session, id, firstPause); on; {
		session = session.Then()
		on = s.play(session, conversationID(s.number), func(pause time.Duration) time.Duration { return pause })
	}
}

// warm reports whether the load is still on.
func (s *seat) warm(session *Session, id uint64) bool {
	r := s.run
	for _, step := range session.Warm {
		request := session.Request(step)
		request.MaxTokens, request.Reusable, request.conversation = 1, 0, id
		r.mu.Lock()
		if on := !r.over() && !r.draining(); !on || r.streak.suspect() {
			r.mu.Unlock()
			return on
		}
		t, index := r.book(!r.closed), r.streak.begin()
		r.mu.Unlock()
		r.end(t, t.leg.send(patience{limit: t.leg.series.Timeout}, &request, index, results.WarmUp), nil)
	}
	return true
}

// play reports whether the seat goes on to another session.
func (s *seat) play(session *Session, id uint64, firstPause func(time.Duration) time.Duration) (on bool) {
	type ending struct {
		step int
		on   bool
	}
	awaited, ended, running := make([]int32, len(session.Steps)), make(chan ending), 0
	start := func(step int, pause time.Duration) {
		running++
		due := s.run.elapsed() + pause
		go func() { ended <- ending{step, s.send(session, step, id, due)} }()
	}
	for step := session.From; step < len(session.Steps); step++ {
		for _, next := range session.Steps[step].Next {
			awaited[next]++
		}
		if awaited[step] == 0 {
			start(step, firstPause(session.Steps[step].Pause))
		}
	}
	for on = true; running > 0; running-- {
		last := <-ended
		on = on && last.on
		for _, next := range session.Steps[last.step].Next {
			if awaited[next]--; awaited[next] == 0 && on {
				start(next, session.Steps[next].Pause)
			}
		}
	}
	return on
}

func (s *seat) send(session *Session, step int, id uint64, due time.Duration) (on bool) {
	r := s.run
	if !r.sleepUntil(due-r.clock.Of(makeAhead), nil) {
		return false
	}
	request := new(session.Request(step))
	if request.conversation = id; !r.sleepUntil(due, nil) {
		return false
	}
	think, on := s.begin(due)
	if !on {
		return false
	}
	t, index, phase, on := r.admit()
	if !on {
		return false
	}
	reply := t.leg.send(t.leg.patienceOf(index), request, index, phase)
	reply.Sample.Think = think.Seconds()
	if !reply.Sent.IsZero() {
		reply.Sample.Turnaround = max(r.clock.Of(reply.Sent.Sub(r.origin))-due, 0).Round(time.Microsecond).Seconds()
	}
	var pause time.Duration
	r.end(t, reply, func() {
		s.count(-1)
		s.holdWindow(s.left && s.inFlight > 0)
		reply.Sample.Overlap, s.overlap = s.overlap.Seconds(), 0
		if r.streak.suspect() {
			pause = r.streak.pause()
		}
	})
	return pause == 0 || r.sleepUntil(r.elapsed()+pause, nil)
}

// begin gives the time for which the whole session was meant to be idle. A seat beyond the wanted number leaves instead.
func (s *seat) begin(due time.Duration) (think time.Duration, on bool) {
	r := s.run
	r.mu.Lock()
	defer r.mu.Unlock()
	if !s.left && r.workers > r.wanted {
		s.left = true
		s.holdWindow(s.inFlight > 0)
		r.workers--
	}
	if s.left {
		return 0, false
	}
	if s.inFlight == 0 && s.changed > 0 {
		think = max(due-s.changed, 0)
	}
	s.count(1)
	return think, true
}

func (s *seat) count(change int) {
	now := s.run.elapsed()
	s.overlap += time.Duration(max(s.inFlight-1, 0)) * (now - s.changed)
	s.inFlight, s.changed = s.inFlight+change, now
}

func (s *seat) holdWindow(holds bool) {
	s.run.unspread += oneIf(holds) - oneIf(s.holds)
	s.holds = holds
}
