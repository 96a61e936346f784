package fleet

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// sendShare runs one worker's part of a loop, and tells of each sample. While the worker has nothing in flight
// it tells of that, or the merge would wait through a whole phase for a sample that never comes.
func sendShare(ctx context.Context, loop loadgen.Loop, series loadgen.Series, share loadgen.Share, tell func(report)) (results.Window, error) {
	var begun, told atomic.Int64
	share.Begun = &begun
	series.Share = &share
	series.Observe = func(sample *results.Sample) error {
		tell(report{Samples: []*results.Sample{sample}})
		told.Add(1)
		return nil
	}
	// Like the loop's, this origin is on the monotonic clock.
	looked := time.Now()
	origin := looked.Add(share.Origin.Sub(looked))
	defer progress.Every(reportInterval, func() {
		// Only the look before counts: what fell due while this process was held up has yet to begin.
		if looked.After(origin) && told.Load() == begun.Load() {
			tell(report{IdleUntil: looked.Sub(origin).Seconds()})
		}
		looked = time.Now()
	})()
	return loop.Run(ctx, series)
}
