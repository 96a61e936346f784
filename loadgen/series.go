package loadgen

import (
	"context"
	"errors"
	"fmt"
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
	// MaxInFlight, if set, caps the requests in flight that a schedule sends; a closed loop's workers do not count. The rest wait
	// in order, and the wait counts towards their latency. One that waits for a whole Timeout fails unsent. Shares divide it, and a Relay keeps its first series'.
	MaxInFlight int
	// HangUp makes some requests leave early, unless they would time out first.
	HangUp results.HangUp
	// Observe gets every request's sample, one call at a time. An error ends the series.
	Observe func(*results.Sample) error
	// InFlight, if set, counts the requests that have not ended.
	InFlight *atomic.Int64
	// Begun, if set, counts the requests that have got their Index.
	Begun *atomic.Int64
	// Share, if set, leaves the rest of a Loop's load to other processes. A Round is not shared.
	Share *Share
	// Relay, if set, keeps the load on for the next ClosedLoop or OpenLoop, until that starts or the relay is released.
	Relay *Relay
	// Reached, if set, hears of the loop's milestones, in turn with Observe. A Share has none.
	Reached func(Milestone)
	// Began, if set, gets the series' origin before its first sample.
	Began func(origin time.Time)
	// MaxOutage is how long a server that has served, or is down, may fail every request before the loop gives up.
	MaxOutage time.Duration
	// Clock is the one that every time of the series, its loop and its samples is on.
	Clock Clock
}

func (s *Series) check() error {
	if s.Share != nil && s.MaxInFlight > 0 && s.MaxInFlight < s.Share.Count {
		return fmt.Errorf("a cap of %d requests in flight cannot be divided among %d shares", s.MaxInFlight, s.Share.Count)
	}
	return s.Share.check()
}

// Loop decides when a series' requests go out: a ClosedLoop, an OpenLoop, Phases or a Replay.
// When its context ends, a loop returns its window so far with the error.
type Loop interface {
	Run(ctx context.Context, series Series) (results.Window, error)
}

// ErrAllFailed comes with the window of a loop that gave up because every request was failing.
var ErrAllFailed = errors.New("every request failed")

// followUp returns the conversation's next turn, if it has one.
func followUp(request *Request, reply *Reply) (*Request, time.Duration) {
	if request.Next == nil || !reply.Sample.OK() {
		return nil, 0
	}
	text := ""
	if len(reply.Texts) > 0 {
		text = reply.Texts[0]
	}
	next, think := request.Next(text)
	next.Class = request.Class
	next.conversation, next.KeepText = request.conversation, next.KeepText || next.Next != nil
	if next.Reusable == History {
		next.Reusable = reply.history()
	}
	if next.Gap > 0 {
		free := request.behind + seconds(reply.Sample.Latency)
		think = max(think, next.Gap-free)
		next.behind = free + think - next.Gap
	}
	return &next, think
}

// history is the tokens that the next turn shares with this one, by the server's counts. A reply that followed reasoning is not among them.
func (r *Reply) history() (tokens int32) {
	if r.Sample.InputTokens == nil {
		return 0
	}
	if tokens = int32(*r.Sample.InputTokens); r.Sample.OutputTokens != nil && !r.reasoned {
		tokens += int32(*r.Sample.OutputTokens / max(len(r.Texts), 1))
	}
	return tokens
}
