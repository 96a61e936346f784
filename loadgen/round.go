package loadgen

import (
	"context"
	"sync"
	"sync/atomic"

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
	d := startDispatcher(ctx, series)
	var taken atomic.Int64
	var workers sync.WaitGroup
	for range max(1, min(r.Workers, r.Requests)) {
		workers.Go(func() {
			for d.load.Err() == nil {
				index := int(taken.Add(1)) - 1
				if index >= r.Requests {
					return
				}
				d.deliver(d.send(d.numbered(index), index, results.Measured))
			}
		})
	}
	workers.Wait()
	return d.finish()
}
