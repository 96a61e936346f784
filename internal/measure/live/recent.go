package live

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

const (
	// The figures cover leastStretch and two requests' time, and reach back for fewRequests up to longStretch.
	// They leave an earlier phase out as soon as the present one has either.
	leastStretch, longStretch = 5 * time.Second, time.Minute
	fewRequests               = 10
	// Timings rest on the latest keptSamples of the stretch, which is at most keptTicks long.
	keptSamples, keptTicks = 500, 1200
	// A stall is a silence of stallFactor times the slowest of the latest replies, and at least leastStall.
	stallFactor = 3
	leastStall  = 2 * time.Second
	// blindStall is the least one where a request's time is unknown, or whether any is in flight.
	blindStall = 10 * time.Second
	// leastOutage is how long requests must only fail before that is said.
	leastOutage = time.Second
)

// recent holds the requests that have lately ended, warm-up and all. Its times are real ones.
type recent struct {
	clock     loadgen.Clock
	keepsGaps bool
	// ticks ends with the one under way. It is empty until a request of the series has ended.
	ticks []counts
	// samples is a ring, to which so many were added.
	samples []results.Sample
	added   int
	// latencies is a ring of the latest successes', in seconds on the clock.
	latencies [fewRequests]float64
	successes int

	// served is the latest success, and idle the latest time at which none was awaited.
	served, idle time.Time
	// failures counts those since served. The first came at failing, and the latest was a failure.
	failures int
	failing  time.Time
	failure  results.ErrorClass
}

// counts are those of the requests that ended since a time.
type counts struct {
	from              time.Time
	phase             int
	succeeded, failed int
	// rated leaves out a series' first success, which only starts the time. tokens are those of the others.
	rated, tokens int
}

func newRecent(criteria results.Criteria, clock loadgen.Clock, expected time.Duration) recent {
	r := recent{clock: clock}
	r.latencies[0] = expected.Seconds()
	r.keepsGaps = slices.ContainsFunc(criteria.Percentiles, func(f results.Figure) bool {
		timing := f.Metric().Timing
		return timing != nil && timing.Key == "itl"
	})
	return r
}

// restart forgets the figures of the load before.
func (r *recent) restart() { r.ticks, r.failures, r.idle = nil, 0, time.Now() }

func (r *recent) add(sample *results.Sample) {
	if !sample.OK() && !sample.Failed() {
		return
	}
	now, first := time.Now(), len(r.ticks) == 0
	if first {
		r.ticks = []counts{{from: now}}
	}
	r.keep(sample)
	tick := &r.ticks[len(r.ticks)-1]
	if sample.Failed() {
		if r.failures == 0 {
			r.failing = now
		}
		r.failure = sample.Error
		r.failures++
		tick.failed++
		return
	}
	r.served, r.failures = now, 0
	r.latencies[r.successes%fewRequests] = sample.Latency
	r.successes++
	tick.succeeded++
	if !first {
		tick.rated++
		tick.tokens += *cmp.Or(sample.OutputTokens, new(0))
	}
}

// keep copies what the figures need, so that nothing else of the request stays in memory. Every copy ends at zero.
func (r *recent) keep(s *results.Sample) {
	kept := results.Sample{
		Phase: results.Measured, Class: s.Class, Error: s.Error, Impatient: s.Impatient, Marks: s.Marks, Form: s.Form, Inputs: s.Inputs,
		Start: -s.Latency, Latency: s.Latency, TTFT: copyOf(s.TTFT), TPOT: slices.Clone(s.TPOT),
		InputTokens: copyOf(s.InputTokens), OutputTokens: copyOf(s.OutputTokens),
	}
	if r.keepsGaps {
		kept.GapsMicros = s.GapsMicros
	}
	if len(r.samples) < keptSamples {
		r.samples = append(r.samples, kept)
	}
	r.samples[r.added%keptSamples] = kept
	r.added++
}

func copyOf[T any](value *T) *T {
	if value == nil {
		return nil
	}
	return new(*value)
}

// stretch is what the live figures cover.
type stretch struct {
	counts
	// seconds is on the clock. It is zero while one burst of replies would decide a rate.
	seconds  float64
	samples  []results.Sample
	trouble  string
	unserved time.Duration
}

// cut ends a tick. awaited says that replies are due, and blind that this is only a guess.
func (r *recent) cut(at load, awaited, blind bool) (s stretch) {
	now := time.Now()
	if !awaited {
		r.idle = now
	}
	if len(r.ticks) > 0 {
		r.ticks[len(r.ticks)-1].phase = at.phase
		s = r.latest(now, at)
		r.ticks = append(r.ticks[max(len(r.ticks)-keptTicks, 0):], counts{from: now})
	}
	if trouble, lasted := r.trouble(now, blind); trouble != "" {
		// What was served before would pass for the present.
		s = stretch{counts: counts{failed: r.failures}, seconds: lasted.Seconds(), trouble: trouble, unserved: lasted}
	}
	return s
}

func (r *recent) latest(now time.Time, at load) (s stretch) {
	latency := 0.0
	for _, one := range r.latencies {
		latency += one / float64(min(max(r.successes, 1), fewRequests))
	}
	paused := at.rate != nil && *at.rate == 0
	for _, tick := range slices.Backward(r.ticks) {
		many, long := s.succeeded+s.failed >= fewRequests, s.seconds >= max(leastStretch.Seconds(), 2*latency)
		if long && (many || paused || s.seconds >= longStretch.Seconds()) || tick.phase != at.phase && (long || many && s.seconds >= latency) {
			break
		}
		s.seconds = r.clock.Of(now.Sub(tick.from)).Seconds()
		s.succeeded, s.failed, s.rated, s.tokens = s.succeeded+tick.succeeded, s.failed+tick.failed, s.rated+tick.rated, s.tokens+tick.tokens
	}
	if s.seconds < max(latency, tickInterval.Seconds()) || s.rated == 0 && s.succeeded > 0 {
		s.seconds = 0
	}
	s.samples = make([]results.Sample, min(s.succeeded+s.failed, len(r.samples)))
	for i := range s.samples {
		s.samples[i] = r.samples[(r.added-len(s.samples)+i)%keptSamples]
	}
	return s
}

// trouble words an outage or a stall, and gives its length on the clock.
func (r *recent) trouble(now time.Time, blind bool) (text string, lasted time.Duration) {
	if lasted = r.clock.Of(now.Sub(r.failing)); r.failures > 1 && now.Sub(r.failing) >= leastOutage {
		return fmt.Sprintf("NO SUCCESS for %v (%s)", lasted.Round(time.Second), r.failure), lasted
	}
	least, slowest := leastStall, slices.Max(r.latencies[:])
	if blind || slowest == 0 {
		least = blindStall
	}
	silence := min(now.Sub(r.served), now.Sub(r.idle))
	if lasted = r.clock.Of(silence); silence >= least && lasted.Seconds() >= stallFactor*slowest {
		return fmt.Sprintf("NO REPLY for %v", lasted.Round(time.Second)), lasted
	}
	return "", 0
}

// point has the figures as a run's results define them.
func (s stretch) point(criteria results.Criteria) results.Point {
	tally := results.NewTally(criteria)
	for i := range s.samples {
		tally.Add(&s.samples[i])
	}
	if s.seconds > 0 {
		// The samples stand for all requests of the stretch, so they get their share of its time.
		share := float64(max(len(s.samples), 1)) / float64(max(s.rated+s.failed, 1))
		tally.EndWindow(results.Window{Close: s.seconds * share, Part: true})
	}
	point := tally.Point()
	point.Requests, point.Failed, point.Valid = s.succeeded+s.failed, s.failed, true
	if point.Throughput != nil {
		point.Throughput = new(float64(s.rated) / s.seconds)
	}
	if point.OutputTokensPerSecond != nil {
		point.OutputTokensPerSecond = new(float64(s.tokens) / s.seconds)
	}
	return point
}
