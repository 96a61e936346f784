package transfer

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"
)

// Meter adds up the bytes of parallel transfers. A nil one counts nothing.
type Meter struct {
	mutex       sync.Mutex
	done, total int64
	report      func(done, total int64)
}

// NewMeter returns a meter that tells report, which may be nil, of each change.
func NewMeter(total int64, report func(done, total int64)) *Meter {
	if report == nil {
		return nil
	}
	report(0, total)
	return &Meter{total: total, report: report}
}

// Add counts bytes, or takes them back if negative.
func (m *Meter) Add(bytes int64) {
	if m == nil || bytes == 0 {
		return
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.done += bytes
	m.report(m.done, m.total)
}

// Attempt is one try at a request.
type Attempt struct {
	meter    *Meter
	patience time.Duration
	watchdog *time.Timer

	// net/http may go on reading a request's body after the reply has come.
	mutex sync.Mutex
	moved int64
	over  bool
}

// Try runs do, and cancels it once no byte has moved for as long as patience.
// If it fails, the bytes that it counted are taken back.
func (m *Meter) Try(ctx context.Context, patience time.Duration, do func(context.Context, *Attempt) error) (stalled bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := fmt.Errorf("no answer for %s", patience)
	attempt := &Attempt{meter: m, patience: patience, watchdog: time.AfterFunc(patience, func() { cancel(stall) })}
	err = do(ctx, attempt)

	attempt.mutex.Lock()
	defer attempt.mutex.Unlock()
	attempt.over = true
	attempt.watchdog.Stop()
	if err == nil {
		return false, nil
	}
	m.Add(-attempt.moved)
	if context.Cause(ctx) == stall { //nolint:errorlint // this very error
		return true, stall
	}
	return false, err
}

// Count returns a reader whose bytes go on the meter and show that the attempt is alive.
func (a *Attempt) Count(source io.Reader) io.Reader { return countingReader{source, a} }

type countingReader struct {
	source  io.Reader
	attempt *Attempt
}

func (r countingReader) Read(buffer []byte) (int, error) {
	n, err := r.source.Read(buffer)
	a := r.attempt
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if !a.over && n > 0 {
		a.watchdog.Reset(a.patience)
		a.moved += int64(n)
		a.meter.Add(int64(n))
	}
	return n, err
}
