package loadgen

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/results"
)

// leg is one series' part of a load. It sends that series' requests, and hands their samples
// to the observer on another goroutine, so that a slow disk or terminal delays no request.
type leg struct {
	series Series
	load   *load
	// parent ends only when the caller gives up.
	parent  context.Context
	unwatch func() bool
	// offset is the series' origin, and firstIndex the number of its first request, within the load.
	offset     time.Duration
	firstIndex int

	// next took the load over, which closes relieved.
	next     *leg
	relieved chan struct{}
	// pending counts the requests whose samples the series has yet to get.
	pending sync.WaitGroup

	events     chan event
	observed   chan struct{}
	observeErr error

	conversations atomic.Int64
}

// event is a sample or else a milestone. They share a queue, so that a milestone follows the samples before it.
type event struct {
	sample    *results.Sample
	milestone Milestone
}

func newLeg(ctx context.Context, series Series, l *load, offset time.Duration) *leg {
	g := &leg{
		series: series, load: l, parent: ctx, unwatch: context.AfterFunc(ctx, l.stop), offset: offset,
		relieved: make(chan struct{}), events: make(chan event, 4096), observed: make(chan struct{}),
	}
	go func() {
		defer close(g.observed)
		for e := range g.events {
			switch {
			case g.observeErr != nil:
			case e.sample == nil:
				series.Reached(e.milestone)
			default:
				if g.observeErr = series.Observe(e.sample); g.observeErr != nil {
					l.stop()
				}
			}
		}
	}()
	return g
}

func (g *leg) reach(milestone Milestone) {
	if g.series.Reached != nil && g.load.alone {
		g.events <- event{milestone: milestone}
	}
}

func (g *leg) elapsed() time.Duration { return g.load.elapsed() - g.offset }

// began is the origin as a Window holds it.
func (g *leg) began() time.Time { return g.load.clock.At(g.load.origin).Add(g.offset).UTC() }

// relievedAt is Window.Relieved. Call it after finish.
func (g *leg) relievedAt() float64 {
	if g.next == nil {
		return 0
	}
	return (g.next.offset - g.offset).Seconds()
}

// fresh takes the source's next request.
func (g *leg) fresh() *Request { return g.numbered(g.nextNumber()) }

func (g *leg) nextNumber() int { return g.load.share.nth(int(g.conversations.Add(1)) - 1) }

func (g *leg) numbered(number int) *Request {
	request := g.series.Source(g.series.Name, number)
	if request.Next != nil {
		request.conversation, request.KeepText = conversationID(number), true
	}
	return &request
}

// send gives the sample its index and start within the load. The request is left without its input.
func (g *leg) send(p patience, request *Request, index int, phase results.Phase) *Reply {
	ctx, clock := g.load.ctx, g.load.clock
	if p.limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, clock.Wall(p.limit))
		defer cancel()
	}
	if inFlight := g.series.InFlight; inFlight != nil {
		inFlight.Add(1)
		defer inFlight.Add(-1)
	}
	reply := g.series.Sender.Send(ctx, request.takeInput())
	clock.Convert(&reply.Sample)
	reply.Sample.ReusableTokens = int(max(request.Reusable, 0))
	reply.Sample.Class = request.Class
	if reply.Sample.Impatient = p.impatient; p.impatient && reply.Sample.Failed() {
		// A dial may notice the deadline before the context does.
		if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
			p.runOut(&reply.Sample)
		}
	}
	// A request that we called off says nothing about the server.
	if reply.Sample.Error == results.ClassCancelled {
		phase = results.CoolDown
	}
	reply.Sample.Index, reply.Sample.Phase, reply.Sample.Start = index, phase, clock.Of(reply.Sent.Sub(g.load.origin)).Seconds()
	return &reply
}

// finish waits for the series' requests and its observer, and ends the load unless another
// loop has it. Call it once the series will book no more.
func (g *leg) finish() error {
	l := g.load
	l.mu.Lock() // whoever saw the load still on has booked by now
	pending := &g.pending
	l.mu.Unlock()
	pending.Wait()

	l.mu.Lock()
	last := g.next == nil
	if last {
		l.stop()
	}
	allFailing := last && l.alone && l.streak.allFailing
	l.mu.Unlock()
	g.unwatch()
	close(g.events)
	<-g.observed
	switch {
	case g.observeErr != nil:
		return g.observeErr
	case g.parent.Err() == nil && allFailing:
		return ErrAllFailed
	}
	return context.Cause(g.parent)
}
