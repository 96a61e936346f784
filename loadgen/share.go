package loadgen

import (
	"fmt"
	"time"
)

// Share is one process's part of a load that several send, each with the same loop and source.
// It takes every Count-th arrival or closed-loop worker, and prompts that no other share takes.
//
// One share cannot tell when the whole has measured enough, or that every request fails, so its loop
// goes on until its context ends or it has nothing left to send. Its samples are numbered from zero
// without gaps. A closed loop marks as measured all that follow its own warm-up.
type Share struct {
	Index, Count int
	// Origin is the common start. Arrivals that were due before the loop began are charged the delay.
	Origin time.Time
}

func (s *Share) check() error {
	if s != nil && (s.Index < 0 || s.Index >= s.Count || s.Origin.IsZero()) {
		return fmt.Errorf("share %d of %d needs an index from zero to below the count, and an origin", s.Index, s.Count)
	}
	return nil
}

// nth is the number, within the whole, of this share's item n.
func (s *Share) nth(n int) int { return n*s.Count + s.Index }

// of is how many of total items fall to this share.
func (s *Share) of(total int) int { return max(total-s.Index+s.Count-1, 0) / s.Count }
