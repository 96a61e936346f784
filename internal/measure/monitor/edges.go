package monitor

import (
	"context"
	"sync"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// Drive runs one loop, as profiles.Subject.Drive does.
type Drive = func(context.Context, loadgen.Loop, loadgen.Series) (results.Window, error)

// span is a stretch of time, with both its ends.
type span struct{ from, to time.Time }

func (s span) holds(moment time.Time) bool { return !moment.Before(s.from) && !moment.After(s.to) }

// Around returns drive with the engine's counters read before and after each loop, so that a window
// has them however short it is. A nil drive runs the loop in this process.
func (m *Monitor) Around(drive Drive) Drive {
	return func(ctx context.Context, loop loadgen.Loop, series loadgen.Series) (window results.Window, err error) {
		began := m.now()
		m.readEngines(ctx)
		if drive == nil {
			window, err = loop.Run(ctx, series)
		} else {
			window, err = drive(ctx, loop, series)
		}
		m.readEngines(ctx)
		m.locked(func() { m.driven[series.Name] = span{began, m.now()} })
		return window, err
	}
}

func (m *Monitor) readEngines(ctx context.Context) {
	var reading sync.WaitGroup
	for _, e := range m.engines {
		reading.Go(func() { m.readEngine(ctx, e) })
	}
	reading.Wait()
}
