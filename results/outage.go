package results

import (
	"cmp"
	"math"
	"slices"
)

// An outage lasts at least leastOutage seconds and hits at least leastHit requests, or one that timed out.
// A reply stalls when it is silent for that long, and for stallTimes the usual wait for a first token.
const (
	leastOutage = 1.0
	leastHit    = 3
	stallTimes  = 5
	// One reply is enough if it is silent for loneSeconds and loneTimes the usual wait, as at batch size 1.
	loneSeconds, loneTimes = 3.0, 30
	// A request that failed within edge seconds of an outage is one of its own.
	edge = 0.5
)

// Outage is a stretch in which the server served nobody: every request failed, or no reply got any output.
// Its ends are as exact as the gaps between requests.
type Outage struct {
	// Start counts from the start of the first slice.
	Start   float64 `json:"start"`
	Seconds float64 `json:"seconds"`
	// Failed counts the requests that failed in it, and Stalled those that waited through it and succeeded.
	Failed  int `json:"failed"`
	Stalled int `json:"stalled,omitempty"`
	// Ongoing says that the server had not come back when the load ended, so the outage lasted longer.
	Ongoing bool `json:"ongoing,omitempty"`
	// RecoverySeconds is how long after its end the limits held again; nil if they did not.
	RecoverySeconds *float64 `json:"recovery_seconds"`
}

// End is on the clock of Start.
func (o Outage) End() float64 { return o.Start + o.Seconds }

// longestOutage is the whole length of the longest that touches a stretch.
func longestOutage(outages []Outage, from, to float64) (longest float64) {
	for _, outage := range outages {
		if outage.Start < to && outage.End() > from {
			longest = max(longest, outage.Seconds)
		}
	}
	return longest
}

// outageWatch takes the samples in the order in which they went out.
type outageWatch struct {
	criteria Criteria
	// A server that sheds load always has a success under way, and one that is only busy always gives someone a token.
	failures, stalls silences
	// These are logarithms: of the time to a reply's first output, and of the lengths that it grows with.
	firstWait, inputTokens, outputTokens runningMean
	// lately follows the latest first waits, and forgets the queue of a spike that has passed.
	lately float64
	found  []watchedOutage
}

type watchedOutage struct {
	Outage
	after *recovery
}

// period is a stretch of a series' time.
type period struct{ from, to float64 }

// trouble is a request that the server failed or left waiting.
type trouble struct {
	period
	timedOut bool
}

// silence is a period in which hit requests had trouble. Its weight is how many of them blame the whole server.
type silence struct {
	period
	hit, weight int
	ongoing     bool
}

// silences finds the stretches that hold troubles and no sign of life.
type silences struct {
	// alive is in order, and its periods do not touch. All life before quietSince has been dealt with.
	alive      []period
	quietSince float64
	troubles   []trouble
}

func (w *outageWatch) add(sample *Sample) {
	sent, end := sample.Start+sample.SendLag+sample.Queued, sample.Start+sample.Latency
	switch {
	case sample.OK():
		w.failures.live(period{sent, end})
		w.followOutput(sample, sent, end)
	case sample.Unsent():
		return
	case sample.Error == ClassHungUp:
		w.followHungUp(sample, end)
	case sample.Error == ClassTimeout && sent < end:
		w.failures.troubles = append(w.failures.troubles, trouble{period: period{sent, end}, timedOut: true})
	case sample.Failed() && sample.Error != ClassTimeout && sample.Error != ClassClient:
		w.failures.troubles = append(w.failures.troubles, trouble{period: period{end, end}})
	}
	w.settle(sent)
	if last := len(w.found) - 1; last >= 0 && sample.Phase == Measured && sent >= w.found[last].End() {
		w.found[last].after.add(sample)
	}
}

// followOutput splits a success into the periods in which its output flowed, and its stalls.
func (w *outageWatch) followOutput(sample *Sample, sent, end float64) {
	// A reply that is not streamed gives all its output at its end.
	at, size := end, timesUsual(&w.inputTokens, sample.InputTokens)
	if sample.TTFT != nil {
		at = sample.Start + *sample.TTFT
	} else {
		size = max(size, timesUsual(&w.outputTokens, sample.OutputTokens))
	}
	w.noteWait(at - sent)
	longest, flowing := max(leastOutage, stallTimes*w.usualWait()), at
	if at-sent > max(longest, stallTimes*w.usualWait()*size) {
		w.stalls.troubles = append(w.stalls.troubles, trouble{period: period{sent, at}})
	}
	for _, micros := range sample.GapsMicros {
		gap := float64(micros) / 1e6
		if at+gap > end+reordering {
			break // the gaps of further choices follow
		}
		if gap > longest {
			w.stalls.live(period{flowing, at})
			w.stalls.troubles, flowing = append(w.stalls.troubles, trouble{period: period{at, at + gap}}), at+gap
		}
		at += gap
	}
	w.stalls.live(period{flowing, end})
}

func (w *outageWatch) noteWait(seconds float64) {
	wait, weight := math.Log(max(seconds, 1e-6)), 1.0/8
	// A stall must not make itself usual.
	if wait > w.lately+math.Log(stallTimes) {
		weight /= 8
	}
	w.firstWait.add(wait)
	w.lately += max(weight, onlyIf(w.firstWait.count <= 8, 1/w.firstWait.count)) * (wait - w.lately)
}

func (w *outageWatch) usualWait() float64 { return math.Exp(min(w.firstWait.orZero(), w.lately)) }

// timesUsual adds a length to those seen, and compares it with them.
func timesUsual(usual *runningMean, tokens *int) float64 {
	if tokens == nil || *tokens < 1 {
		return 1
	}
	usual.add(math.Log(float64(*tokens)))
	return float64(*tokens) / math.Exp(usual.orZero())
}

// followHungUp takes the output that a request got before it left as a sign of life.
func (w *outageWatch) followHungUp(sample *Sample, end float64) {
	if sample.TTFT == nil {
		return
	}
	first := sample.Start + *sample.TTFT
	flowing := period{first, first}
	for _, micros := range sample.GapsMicros {
		gap := float64(micros) / 1e6
		if gap > leastOutage || flowing.to+gap > end {
			break
		}
		flowing.to += gap
	}
	w.stalls.live(flowing)
	w.failures.live(flowing)
}

// settle takes the silences that ended by a moment, before which no further request went out.
func (w *outageWatch) settle(moment float64) {
	w.failures.sweep(moment, func(s silence) {
		if s.weight >= leastHit {
			w.note(Outage{Start: s.from, Seconds: s.to - s.from, Failed: s.hit, Ongoing: s.ongoing})
		}
	})
	w.stalls.sweep(moment, func(s silence) {
		seconds, last := s.to-s.from, len(w.found)-1
		goesOn := last >= 0 && w.found[last].Start <= s.to && w.found[last].End()+reordering >= s.from
		// The waits of requests that a queue held up may span a silence that is no longer than usual.
		if seconds > stallTimes*w.usualWait() && (s.weight >= leastHit || goesOn || seconds > max(loneSeconds, loneTimes*w.usualWait())) {
			w.note(Outage{Start: s.from, Seconds: seconds, Stalled: s.hit})
		}
	})
}

// note joins an outage to those that it touches, as when a hang first times requests out and then lets the rest through.
func (w *outageWatch) note(outage Outage) {
	for last := len(w.found) - 1; last >= 0 && w.found[last].End()+leastOutage >= outage.Start; last-- {
		earlier := w.found[last].Outage
		start, end := min(earlier.Start, outage.Start), max(earlier.End(), outage.End())
		outage = Outage{Start: start, Seconds: end - start, Failed: earlier.Failed + outage.Failed, Stalled: earlier.Stalled + outage.Stalled, Ongoing: outage.Ongoing}
		w.found = w.found[:last]
	}
	w.found = append(w.found, watchedOutage{outage, newRecovery(w.criteria, outage.End())})
}

func (w *outageWatch) end(window Window) {
	w.settle(math.Inf(1))
	// Replies also seem silent while this process does not run.
	w.found = slices.DeleteFunc(w.found, func(o watchedOutage) bool { return o.Failed == 0 && window.LongestStall > o.Seconds/2 })
}

// between gives the outages of a window, from its opening.
func (w *outageWatch) between(open, end float64) (outages []Outage) {
	for i, found := range w.found {
		outage := found.Outage
		if outage.End() <= open || outage.Start >= end {
			continue
		}
		outage.Start, outage.Seconds = max(outage.Start-open, 0), outage.End()-max(outage.Start, open)
		outage.RecoverySeconds, _ = found.after.result(false)
		if i+1 < len(w.found) {
			next := w.found[i+1].Start
			outage.RecoverySeconds = cmp.Or(found.after.before(next), outage.RecoverySeconds, new(next-found.End()))
		}
		outages = append(outages, outage)
	}
	return outages
}

func (s *silences) live(p period) {
	first, _ := slices.BinarySearchFunc(s.alive, p.from, func(other period, from float64) int { return cmp.Compare(other.to, from) })
	last := first
	for ; last < len(s.alive) && s.alive[last].from <= p.to; last++ {
		p = period{min(p.from, s.alive[last].from), max(p.to, s.alive[last].to)}
	}
	s.alive = slices.Replace(s.alive, first, last, p)
}

// sweep reports each silence that ended by a moment. An infinite moment ends the last one too.
func (s *silences) sweep(moment float64, found func(silence)) {
	for len(s.alive) > 0 && s.alive[0].from <= moment {
		if next := s.alive[0]; next.from > s.quietSince {
			s.judge(period{s.quietSince, next.from}, found)
		}
		s.quietSince, s.alive = max(s.quietSince, s.alive[0].to), s.alive[1:]
	}
	if math.IsInf(moment, 1) {
		s.judge(period{s.quietSince, moment}, found)
	}
	if len(s.troubles) == cap(s.troubles) || len(s.troubles) > 0 && s.troubles[0].to < s.quietSince-edge {
		s.troubles = slices.DeleteFunc(s.troubles, func(t trouble) bool { return t.to < s.quietSince-edge })
	}
}

func (s *silences) judge(quiet period, found func(silence)) {
	if quiet.to-quiet.from < leastOutage {
		return
	}
	seen, hit, weight := period{quiet.to, quiet.from}, 0, 0
	for _, t := range s.troubles {
		if t.to >= quiet.from-edge && t.from < quiet.to+edge {
			hit++
		}
		if t.to < quiet.from || t.from >= quiet.to {
			continue
		}
		seen = period{min(seen.from, max(t.from, quiet.from)), max(seen.to, min(t.to, quiet.to))}
		// A request that hung while others were served says nothing about a silence that it only touches.
		switch began := t.from >= quiet.from-reordering; {
		case t.timedOut && began && t.to <= quiet.to+reordering:
			weight += leastHit
		case !t.timedOut || began:
			weight++
		}
	}
	if weight == 0 {
		return
	}
	// The server is known to be back only with the next success, unless the load paused before it.
	if usualGap := (seen.to - seen.from) / float64(hit); quiet.to-seen.to <= leastOutage+10*usualGap {
		seen.to = quiet.to
	}
	if seen.to-seen.from >= leastOutage {
		found(silence{seen, hit, weight, math.IsInf(quiet.to, 1)})
	}
}
