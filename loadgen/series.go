package loadgen

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/results"
)

// Series is a run of requests under one load: what to send, and who gets the samples.
// Sender, Source and Observe must be set.
type Series struct {
	Name   string
	Sender Sender
	Source Source
	// Timeout bounds each request; zero means no bound.
	Timeout time.Duration
	// Observe gets every request's sample, one call at a time. An error ends the series.
	Observe func(*results.Sample) error
	// Share, if set, leaves the rest of a Loop's load to other processes. A Round is not shared.
	Share *Share
	// Clock is the one that every time of the series, its loop and its samples is on.
	Clock Clock
}

// Loop decides when a series' requests go out: a ClosedLoop, an OpenLoop or a Replay.
type Loop interface {
	Run(ctx context.Context, series Series) (results.Window, error)
}

// ErrAllFailed comes with the window of a loop that gave up because every request was failing.
var ErrAllFailed = errors.New("every request failed")

// dispatcher sends a series' requests and hands their samples to the observer on
// another goroutine, so that a slow disk or terminal delays no request.
type dispatcher struct {
	series Series
	share  Share
	origin time.Time
	// load ends when the loop has what it needs; parent only when the caller gives up.
	parent, load context.Context
	stop         context.CancelFunc

	samples    chan *results.Sample
	recounts   sync.WaitGroup
	observed   chan struct{}
	observeErr error

	conversations atomic.Int64
}

// startDispatcher returns at the series' origin.
func startDispatcher(ctx context.Context, series Series) *dispatcher {
	d := &dispatcher{
		series: series, share: Share{Count: 1}, origin: time.Now(), parent: ctx,
		samples: make(chan *results.Sample, 4096), observed: make(chan struct{}),
	}
	d.load, d.stop = context.WithCancel(ctx)
	go func() {
		defer close(d.observed)
		for sample := range d.samples {
			if d.observeErr == nil {
				if d.observeErr = series.Observe(sample); d.observeErr != nil {
					d.stop()
				}
			}
		}
	}()
	if series.Share != nil {
		// Adding to the present keeps the monotonic clock, which a time from elsewhere lacks.
		d.share, d.origin = *series.Share, d.origin.Add(series.Share.Origin.Sub(d.origin))
		d.sleepUntil(0, nil)
	}
	return d
}

// alone says that the loop sees the whole load, and so can tell when to end it.
func (d *dispatcher) alone() bool { return d.series.Share == nil }

func (d *dispatcher) elapsed() time.Duration { return d.series.Clock.Of(time.Since(d.origin)) }

// began is the origin as a Window holds it.
func (d *dispatcher) began() time.Time { return d.series.Clock.At(d.origin).UTC() }

// sleepUntil waits for an offset from the origin, and reports whether the load is still on.
func (d *dispatcher) sleepUntil(offset time.Duration, hurry <-chan struct{}) bool {
	if wait := offset - d.elapsed(); wait > 0 {
		timer := time.NewTimer(d.series.Clock.Wall(wait))
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-hurry:
		case <-d.load.Done():
		}
	}
	return d.load.Err() == nil
}

// fresh takes the source's next request.
func (d *dispatcher) fresh() Request {
	return d.numbered(d.share.nth(int(d.conversations.Add(1)) - 1))
}

func (d *dispatcher) numbered(number int) Request {
	request := d.series.Source(d.series.Name, number)
	if request.Next != nil {
		request.conversation, request.KeepText = number+1, true
	}
	return request
}

// followUp returns the conversation's next turn, if it has one.
func followUp(request Request, reply *Reply) (next Request, think time.Duration, ok bool) {
	if request.Next == nil || !reply.Sample.OK() {
		return Request{}, 0, false
	}
	text := ""
	if len(reply.Texts) > 0 {
		text = reply.Texts[0]
	}
	next, think = request.Next(text)
	next.conversation, next.KeepText = request.conversation, next.KeepText || next.Next != nil
	return next, think, true
}

func (d *dispatcher) send(request Request, index int, phase results.Phase) *Reply {
	ctx := d.load
	if d.series.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, d.series.Clock.Wall(d.series.Timeout))
		defer cancel()
	}
	reply := d.series.Sender.Send(ctx, request)
	d.series.Clock.Convert(&reply.Sample)
	// A request that we called off says nothing about the server.
	if reply.Sample.Error == results.ClassCancelled {
		phase = results.CoolDown
	}
	reply.Sample.Index, reply.Sample.Phase, reply.Sample.Start = index, phase, d.series.Clock.Of(reply.Sent.Sub(d.origin)).Seconds()
	return &reply
}

func (d *dispatcher) deliver(reply *Reply) {
	if reply.recount == nil {
		d.samples <- &reply.Sample
		return
	}
	d.recounts.Go(func() {
		reply.recount(d.parent, &reply.Sample)
		d.samples <- &reply.Sample
	})
}

// finish waits for the observer. Call it once every request has been delivered.
func (d *dispatcher) finish() error {
	d.stop()
	d.recounts.Wait()
	close(d.samples)
	<-d.observed
	if d.observeErr != nil {
		return d.observeErr
	}
	return context.Cause(d.parent)
}
