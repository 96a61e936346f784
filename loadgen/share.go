package loadgen

import (
	"fmt"
	"sync/atomic"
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
	// Begun, if set, counts the requests that have been given their index.
	Begun *atomic.Int64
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

// after is the share of the items that follow the first few, numbered from zero.
func (s *Share) after(few int) Share {
	return Share{Index: (s.Index + s.Count - few%s.Count) % s.Count, Count: s.Count}
}
