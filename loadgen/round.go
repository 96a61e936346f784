package loadgen

import (
	"context"
	"sync"

	"github.com/servebench/servebench/results"
)

// Round sends an exact number of requests and measures them all, with no warm-up. Of a
// conversation it sends the first turn.
type Round struct {
	Requests int
	// Workers is how many are in flight at once; zero means one.
	Workers int
}

// Run returns when the last request has ended.
func (r Round) Run(ctx context.Context, series Series) error {
	series.Share, series.Relay = nil, nil
	l := startLoad(ctx, series)
	var workers sync.WaitGroup
	for range max(1, min(r.Workers, r.Requests)) {
		workers.Go(func() {
			for {
				l.mu.Lock()
				if l.ctx.Err() != nil || l.streak.next >= r.Requests {
					l.mu.Unlock()
					return
				}
				index, t := l.streak.begin(), l.book(true)
				l.mu.Unlock()
				// A round is sent whole, however many fail.
				l.end(t, t.leg.send(t.leg.patienceOf(index), t.leg.numbered(index), index, results.Measured), func() { l.streak.allFailing = false })
			}
		})
	}
	workers.Wait()
	return l.leg.finish()
}
