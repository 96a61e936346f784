package paced

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// The routes that give the server's own account. The summary's takes a Selection as JSON.
const (
	ProgressPath = "/paced/progress"
	SummaryPath  = "/paced/summary"
)

// Progress is the load so far.
type Progress struct {
	Tokens       int64
	InFlight     int
	PeakInFlight int
	// FirstRequest is when the first generation was asked for.
	FirstRequest time.Time
	// Slipped is how far the server has fallen behind its pace.
	Slipped time.Duration
}

// Selection picks the whole replies of that length whose requests came in [From, To).
type Selection struct {
	Tokens   int
	From, To time.Time
}

// Summary describes the selected replies.
type Summary struct {
	Requests         int
	MeanTTFT, GapP99 time.Duration
	// MedianIdle is from the end of one reply to the next request. It has a meaning only at batch size 1.
	MedianIdle time.Duration
}

type reply struct {
	arrived, last time.Time
	tokens        int
	ttft          time.Duration
	gapsMicros    []int32
}

type log struct {
	tokens, slipped atomic.Int64

	mu      sync.Mutex
	load    Progress
	replies []reply
}

func (l *log) begin(arrived time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.load.FirstRequest.IsZero() {
		l.load.FirstRequest = arrived
	}
	l.load.InFlight++
	l.load.PeakInFlight = max(l.load.PeakInFlight, l.load.InFlight)
}

func (l *log) end(r reply, whole bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.load.InFlight--; whole {
		l.replies = append(l.replies, r)
	}
}

func (l *log) progress() Progress {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.load.Tokens = l.tokens.Load()
	l.load.Slipped = time.Duration(l.slipped.Load())
	return l.load
}

// summarize shares no code with the statistics that it checks.
func (l *log) summarize(selection Selection) (summary Summary) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var gaps []int32
	var idles []time.Duration
	for i, r := range l.replies {
		if r.tokens == selection.Tokens && !r.arrived.Before(selection.From) && r.arrived.Before(selection.To) {
			summary.Requests++
			summary.MeanTTFT += r.ttft
			gaps = append(gaps, r.gapsMicros...)
			if i > 0 {
				idles = append(idles, r.arrived.Sub(l.replies[i-1].last))
			}
		}
	}
	summary.MeanTTFT /= time.Duration(max(summary.Requests, 1))
	if slices.Sort(gaps); len(gaps) > 0 {
		summary.GapP99 = time.Duration(gaps[(len(gaps)-1)*99/100]) * time.Microsecond
	}
	slices.Sort(idles)
	if len(idles) > 0 {
		summary.MedianIdle = idles[len(idles)/2]
	}
	return summary
}
