package paced

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"
)

const tick = time.Millisecond

// wheel writes one lane of streams at each tick, and comes round once a gap. A new stream
// joins the emptiest lane, so every client meets the same even flow of tokens, whether it
// starts its requests together or apart.
type wheel struct {
	firstToken time.Duration
	log        *log
	lanes      [][]*stream

	mu      sync.Mutex
	joining []*stream
}

type stream struct {
	reply
	out    io.Writer
	writes [][]byte
	done   chan error
}

func newWheel(pace Pace, log *log) *wheel {
	return &wheel{firstToken: pace.FirstToken, log: log, lanes: make([][]*stream, max(pace.Gap/tick, 1))}
}

// play returns when it has made the writes, one a gap.
func (w *wheel) play(out io.Writer, writes [][]byte, arrived time.Time) error {
	s := &stream{out: out, writes: writes, done: make(chan error, 1)}
	s.reply = reply{arrived: arrived, tokens: len(writes), gapsMicros: make([]int32, 0, len(writes))}
	w.log.begin(s.arrived)
	w.mu.Lock()
	w.joining = append(w.joining, s)
	w.mu.Unlock()
	err := <-s.done
	w.log.end(s.reply, err == nil)
	return err
}

func (w *wheel) turn(ctx context.Context) {
	due := time.Now()
	for lane := 0; ctx.Err() == nil; lane = (lane + 1) % len(w.lanes) {
		// After a stall the wheel goes on from now, since catching up would send a burst.
		due = due.Add(tick)
		if late := time.Since(due); late > 5*tick {
			due = due.Add(late)
			w.log.slipped.Add(int64(late))
		}
		time.Sleep(time.Until(due))
		w.admit(lane)
		w.lanes[lane] = slices.DeleteFunc(w.lanes[lane], w.advance)
	}
}

func (w *wheel) admit(current int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, s := range w.joining {
		emptiest := current
		for ahead := range w.lanes {
			if lane := (current + ahead) % len(w.lanes); len(w.lanes[lane]) < len(w.lanes[emptiest]) {
				emptiest = lane
			}
		}
		w.lanes[emptiest] = append(w.lanes[emptiest], s)
	}
	w.joining = w.joining[:0]
}

// advance writes the stream's next token if it is due, and reports whether the stream is over.
func (w *wheel) advance(s *stream) bool {
	now, sent := time.Now(), 1
	switch {
	case !s.last.IsZero():
		s.gapsMicros = append(s.gapsMicros, int32(now.Sub(s.last).Microseconds()))
		sent += len(s.gapsMicros)
	case now.Sub(s.arrived) < w.firstToken:
		return false
	default:
		s.ttft = now.Sub(s.arrived)
	}
	s.last = now
	_, err := s.out.Write(s.writes[sent-1])
	w.log.tokens.Add(1)
	if err == nil && sent < s.tokens {
		return false
	}
	s.done <- err
	return true
}
