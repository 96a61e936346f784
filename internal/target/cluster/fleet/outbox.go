package fleet

import (
	"context"
	"sync"
	"time"

	"github.com/servebench/servebench/results"
)

// outbox gathers a follower's samples into reports, so that the load never waits for the store.
// A store that takes none for long makes the leader call the load off, which bounds the backlog.
type outbox struct {
	fleet   Fleet
	session string
	worker  int
	urgent  chan struct{}
	// sent numbers the next report.
	sent int

	mu      sync.Mutex
	isReady bool
	pending []report
	// values is about how many numbers the last pending report holds.
	values int
}

func newOutbox(fleet Fleet, session string, worker int) *outbox {
	return &outbox{fleet: fleet, session: session, worker: worker, urgent: make(chan struct{}, 1)}
}

func (o *outbox) ready() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.isReady = true
	o.last(0)
	nudge(o.urgent)
}

func (o *outbox) add(order int, latest report) {
	const fixedValues = 32
	o.mu.Lock()
	defer o.mu.Unlock()
	last := o.last(order)
	last.Samples, last.IdleUntil = append(last.Samples, latest.Samples...), max(last.IdleUntil, latest.IdleUntil)
	for _, sample := range latest.Samples {
		o.values += fixedValues + len(sample.GapsMicros) + len(sample.TPOT) + len(sample.Detail)/4
		if sample.Reply != nil {
			for _, choice := range *sample.Reply {
				o.values += choice.Size() / 4
			}
		}
	}
}

func (o *outbox) end(order int, window results.Window) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.last(order).Ended = &window
	nudge(o.urgent)
}

// last returns a pending report of that order with room for more.
func (o *outbox) last(order int) *report {
	if count := len(o.pending); count == 0 || o.pending[count-1].Order != order || o.values >= maxReportValues {
		o.pending, o.values = append(o.pending, report{Order: order}), 0
	}
	return &o.pending[len(o.pending)-1]
}

// take returns the pending reports; if beat is set, at least one.
func (o *outbox) take(beat bool) []report {
	o.mu.Lock()
	defer o.mu.Unlock()
	if beat && len(o.pending) == 0 {
		o.last(0)
	}
	reports := o.pending
	o.pending = nil
	for i := range reports {
		reports[i].Ready = o.isReady
	}
	return reports
}

// send uploads the reports in order until the context ends.
func (o *outbox) send(ctx context.Context) {
	var spoke time.Time
	for ctx.Err() == nil {
		for _, next := range o.take(time.Since(spoke) >= beatInterval) {
			for o.put(ctx, next) != nil {
				if !pause(ctx, pollInterval, nil) {
					return
				}
			}
			spoke = time.Now()
		}
		pause(ctx, reportInterval, o.urgent)
	}
}

func (o *outbox) put(ctx context.Context, next report) error {
	next.Written = time.Now()
	err := o.fleet.put(ctx, o.fleet.reportKey(o.session, o.worker, o.sent), next)
	if err == nil {
		o.sent++
	}
	return err
}

// fail spares the leader the wait for silence, if it can. Call it after send has returned.
func (o *outbox) fail(ctx context.Context, reason string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellLimit)
	defer cancel()
	// An upload that was broken off may have arrived, and the leader then waits for the number after it.
	if o.put(ctx, report{Failure: reason}) == nil {
		_ = o.put(ctx, report{Failure: reason})
	}
}
