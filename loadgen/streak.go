package loadgen

import "github.com/servebench/servebench/results"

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
}

func (s *failureStreak) begin() (index int) {
	s.inFlight++
	s.next++
	return s.next - 1
}

func (s *failureStreak) suspect() bool { return s.weight >= suspectWeight }

func (s *failureStreak) end(sample *results.Sample) {
	s.inFlight--
	switch {
	case sample.Error == results.ClassCancelled:
		return
	case sample.OK():
		s.weight, s.measured = 0, false
		return
	case !s.suspect():
		if s.weight++; sample.Error == results.ClassTimeout {
			s.weight += 3
		}
		s.waiting, s.waitingBelow = s.inFlight, s.next
	case sample.Index < s.waitingBelow:
		s.waiting--
	}
	s.measured = s.measured || sample.Phase == results.Measured
	s.allFailing = s.allFailing || s.suspect() && s.waiting == 0 && s.measured
}
