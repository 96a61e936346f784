package loadgen

import (
	"cmp"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/results"
)

// suspectWeight is ten quick failures in a row, or three timeouts, which cost far more to wait for.
const suspectWeight = 10

// failureStreak numbers the requests and notices a server that fails them all. A
// streak alone does not prove that: a server that sheds part of the load fails many
// requests at once while others are being served. So the requests in flight when the
// streak grew suspect must fail too. It takes no lock.
type failureStreak struct {
	// allFailing stays set, and only once a measured request has failed, so that the point shows why.
	allFailing bool

	next, inFlight int
	weight         int
	measured       bool
	// waiting counts the requests in flight with a number below waitingBelow.
	waiting, waitingBelow int

	// patience is the seconds for which the server may fail, and since when it has.
	patience, since float64
	// mayReturn says that it has served or been down. One that only ever refuses these requests gets no patience.
	mayReturn bool
	// usual is the latency of the latest successes; zero before the first.
	usual time.Duration
	// share is set if other processes send part of the load.
	share *Share
	// begun is the series' Begun.
	begun *atomic.Int64
}

func (s *failureStreak) begin() (index int) {
	if s.share != nil && s.share.Begun != nil {
		s.share.Begun.Add(1)
	}
	if s.begun != nil {
		s.begun.Add(1)
	}
	s.inFlight++
	s.next++
	return s.next - 1
}

func (s *failureStreak) suspect() bool { return s.weight >= suspectWeight }

func (s *failureStreak) end(sample *results.Sample) {
	s.inFlight--
	end := sample.Start + sample.Latency
	switch sample.Error {
	case "", results.ClassConnect, results.ClassReset, results.ClassServer:
		s.mayReturn = true
	}
	switch {
	case sample.OK():
		latency := max(seconds(sample.Latency), 1)
		s.weight, s.measured, s.since, s.usual = 0, false, max(s.since, end), (7*cmp.Or(s.usual, latency)+latency)/8
		return
	case sample.Error == results.ClassCancelled:
		return
	case !sample.Failed() || sample.Unsent():
		// It says nothing of the server, and need no longer be waited for.
		if s.suspect() && sample.Index < s.waitingBelow {
			s.waiting--
		}
		return
	case !s.suspect():
		if s.weight == 0 {
			s.since = max(s.since, sample.Start)
		}
		if s.weight++; sample.Error == results.ClassTimeout {
			s.weight += 3
		}
		s.waiting, s.waitingBelow = s.inFlight, s.next
	case sample.Index < s.waitingBelow:
		s.waiting--
	}
	s.measured = s.measured || sample.Phase == results.Measured
	s.allFailing = s.allFailing || s.suspect() && s.waiting == 0 && s.measured && (!s.mayReturn || end-s.since >= s.patience)
}

// pause keeps a worker from flooding a server that fails its requests at once. Through an outage the workers
// keep about their usual pace, so that its failures do not outnumber a long run's successes.
func (s *failureStreak) pause() time.Duration {
	const least, longestMean = 10 * time.Millisecond, time.Second
	// A share that has had no success may have been idle while the server served the others.
	if s.patience == 0 || !s.mayReturn && s.share == nil {
		return least
	}
	return least + rand.N(2*min(cmp.Or(s.usual, longestMean), longestMean))
}

// Lookout applies a lone loop's rule for giving up to the samples of all shares, taken in order of start.
type Lookout struct {
	// MaxOutage is that of the Series.
	MaxOutage time.Duration

	streak failureStreak
	// servedUntil is when the last success ended. A failure that began before then met a server that served.
	servedUntil float64
}

// GivesUp takes the next sample, and reports whether the load must end with ErrAllFailed.
func (l *Lookout) GivesUp(sample *results.Sample) bool {
	if sample.OK() {
		l.servedUntil = max(l.servedUntil, sample.Start+sample.Latency)
	}
	if sample.OK() || sample.Start >= l.servedUntil {
		l.streak.patience = l.MaxOutage.Seconds()
		numbered := *sample
		numbered.Index = l.streak.begin()
		l.streak.end(&numbered)
	}
	return l.streak.allFailing
}
