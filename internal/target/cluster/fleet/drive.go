package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// Drive is loop.Run with the load spread over the fleet. A lost worker is no error: the window
// ends where that worker's samples do, and names it.
func (l *Leader) Drive(ctx context.Context, loop loadgen.Loop, series loadgen.Series) (results.Window, error) {
	if l.fleet.Workers == 1 {
		return loop.Run(ctx, series)
	}
	wanted, err := newOrder(loop, series)
	if err != nil {
		return results.Window{}, err
	}
	start, err := l.give(ctx, wanted)
	if err != nil {
		return results.Window{}, err
	}
	load, cancel := context.WithCancel(ctx)
	defer cancel()
	merged := newMerge(l.fleet.Workers, wanted, series.Observe)
	if series.Began != nil {
		series.Began(start.UTC())
		series.Began = nil
	}
	own := make(chan news, 1024)
	go sendOwnShare(load, loop, series, loadgen.Share{Count: l.fleet.Workers, Origin: start}, own)

	callOff := func() {
		cancel()
		l.post(func(b *board) { b.CalledOff = true })
	}
	window, err := l.collect(ctx, merged, own, callOff)
	callOff()
	window.Origin, window.Workers, window.LostWorker = start.UTC(), l.fleet.Workers, l.losses()
	window, mergeErr := merged.finish(window)
	return window, cmp.Or(err, context.Cause(ctx), mergeErr)
}

// give publishes an order, and returns its start.
func (l *Leader) give(ctx context.Context, wanted order) (time.Time, error) {
	l.orders++
	began := time.Now()
	if err := l.fleet.put(ctx, l.fleet.orderKey(l.session, l.orders), wanted); err != nil {
		return time.Time{}, fmt.Errorf("cannot give the load workers their order: %w", err)
	}
	// The board's upload and two downloads lie ahead, each about as slow as this upload.
	start := time.Now().Add(startDelay + 3*time.Since(began))
	l.post(func(b *board) { b.Order, b.Start, b.CalledOff = l.orders, start, false })
	return start, nil
}

func sendOwnShare(ctx context.Context, loop loadgen.Loop, series loadgen.Series, share loadgen.Share, own chan<- news) {
	window, err := sendShare(ctx, loop, series, share, func(latest report) { own <- news{report: latest} })
	if ctx.Err() != nil {
		err = nil
	}
	own <- news{report: report{Ended: &window}, loss: err}
}

// collect feeds the merge until every worker has ended or is lost, so that no load runs into the
// next window. After an error it waits only for the leader's share, whose window it returns.
func (l *Leader) collect(ctx context.Context, merged *merge, own <-chan news, callOff func()) (window results.Window, err error) {
	ended := make([]bool, l.fleet.Workers)
	for worker := range l.lost {
		ended[worker] = true
	}
	worst, interrupted, calledOff := results.Window{}, ctx.Done(), false
	for !ended[0] || err == nil && slices.Contains(ended, false) {
		if len(l.lost) > 0 || err != nil {
			merged.cut()
		}
		if merged.closed && !calledOff {
			calledOff = true
			callOff()
		}
		var latest news
		select {
		case <-interrupted:
			err, interrupted = cmp.Or(err, context.Cause(ctx)), nil
			continue
		case latest = <-own:
			err = cmp.Or(err, latest.loss)
		case latest = <-l.news:
			if latest.loss != nil {
				l.lost[latest.worker], ended[latest.worker] = latest.loss, true
			}
			if latest.Order != l.orders {
				continue
			}
		}
		if latest.Ended != nil {
			ended[latest.worker], worst.WakeLag = true, max(worst.WakeLag, latest.Ended.WakeLag)
			worst.LongestLag = max(worst.LongestLag, latest.Ended.LongestLag)
			worst.LongestStall, worst.Stalled = max(worst.LongestStall, latest.Ended.LongestStall), max(worst.Stalled, latest.Ended.Stalled)
			if latest.worker == 0 {
				window = *latest.Ended
			}
		}
		if err == nil {
			err = merged.add(latest.worker, latest.report)
		}
	}
	window.WakeLag, window.LongestLag, window.LongestStall, window.Stalled = worst.WakeLag, worst.LongestLag, worst.LongestStall, worst.Stalled
	if len(l.lost) > 0 {
		merged.cut()
	}
	return window, err
}

func (l *Leader) losses() string {
	var losses []string
	for _, worker := range slices.Sorted(maps.Keys(l.lost)) {
		losses = append(losses, l.lost[worker].Error())
	}
	return strings.Join(losses, "; ")
}
