// Package live shows how a load is going while it runs: on a terminal, in plain lines and to Prometheus.
// A request costs it two atomic additions. Samples reach it off the requests' path, and the arithmetic waits for a tick.
package live

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/internal/measure/monitor"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

const tickInterval = 500 * time.Millisecond

// Options say what to show, and where.
type Options struct {
	Progress *progress.Reporter
	Record   *results.Record
	// Criteria and Rules name the figures that are shown beside their bounds.
	Criteria results.Criteria
	Rules    []require.Rule
	// Expected is a guess at a lone request's duration; zero if there is none.
	Expected time.Duration
	// Shared is set when other workers send too, whose requests in flight are unknown.
	Shared bool
	// Engine, if set, gives the engine's state now, or nil.
	Engine func() *results.ServerUsage
	// LinesEvery, if set, is the first interval between plain lines. Without it the stage's heartbeats carry the figures.
	LinesEvery time.Duration
	// Exporter may be nil.
	Exporter *Exporter
}

// watcher follows one subject's series.
type watcher struct {
	Options
	clock     loadgen.Clock
	simulated bool
	inFlight  atomic.Int64

	// These belong to the tick.
	board    *board
	lines    *lines
	exported *exportedRun

	mu       sync.Mutex
	progress profiles.Progress
	due      time.Time
	loop     loadgen.Loop
	// origin is the series', on the clock; zero until it has begun.
	origin time.Time
	recent recent
}

// Watch shows the subject's series until stop is called. Set the subject's Drive first, if it is to have one.
func Watch(subject *profiles.Subject, options Options) (stop func()) {
	w := &watcher{Options: options, clock: subject.Clock, simulated: options.Record.Simulated, lines: newLines(options.LinesEvery)}
	w.board = newBoard(options.Criteria, options.Rules)
	w.recent = newRecent(w.board.criteria, subject.Clock, options.Expected)
	w.exported = options.Exporter.add(options.Record)
	subject.InFlight, subject.Watch = &w.inFlight, w.watch
	if subject.Drive != nil {
		subject.Drive = w.around(subject.Drive)
	}
	stopTicking := progress.Every(tickInterval, w.tick)
	return func() {
		stopTicking()
		w.exported.end()
	}
}

// around learns each loop's load, and counts the requests that end after their series has left the view.
func (w *watcher) around(drive monitor.Drive) monitor.Drive {
	return func(ctx context.Context, loop loadgen.Loop, series loadgen.Series) (results.Window, error) {
		w.locked(func() { w.loop = loop })
		began, observe := series.Began, series.Observe
		series.Began = func(origin time.Time) {
			w.locked(func() { w.origin = origin })
			if began != nil {
				began(origin)
			}
		}
		series.Observe = func(sample *results.Sample) error {
			w.exported.count(sample)
			return observe(sample)
		}
		return drive(ctx, loop, series)
	}
}

func (w *watcher) locked(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *watcher) watch(state profiles.Progress) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if state.Sample == nil {
		w.loop, w.origin = nil, time.Time{}
		w.recent.restart()
	} else {
		w.recent.add(state.Sample)
	}
	w.progress, w.due = state, time.Now().Add(state.Remaining)
}

// state is all that is shown of one moment.
type state struct {
	load load
	// point holds the figures of the recent stretch.
	point results.Point
	// trouble is set while no request succeeds, which has been so for unserved.
	trouble  string
	unserved time.Duration
	inFlight *float64
	engine   results.ServerUsage
}

func (w *watcher) tick() {
	w.mu.Lock()
	done, remaining, inFlight := w.progress, max(time.Until(w.due), 0), w.inFlight.Load()
	now := state{load: loadOf(w.loop, done.Label, w.origin, w.clock.At(time.Now()))}
	stretch := w.recent.cut(now.load, inFlight > 0 || w.Shared && now.load.level() > 0, w.Shared)
	w.mu.Unlock()
	if done.Label == "" {
		return
	}
	now.point, now.trouble, now.unserved = stretch.point(w.board.criteria), stretch.trouble, stretch.unserved
	if !w.Shared {
		now.inFlight = new(float64(inFlight))
	}
	if w.Engine != nil {
		if engine := w.Engine(); engine != nil {
			now.engine = *engine
		}
	}
	if now.load.timed {
		remaining = w.clock.Wall(now.load.left)
	}
	readings := w.board.read(now)
	figures := figuresOf(now.trouble, readings)
	w.Progress.Show(remaining, figures, w.heading(now.load, done)...)
	w.exported.set(now, readings)
	if w.lines.due(now.load.phase, figures) {
		w.Progress.Tell()
	}
}

// heading has the label of simulated figures in its first part, which the narrowest window keeps.
func (w *watcher) heading(load load, p profiles.Progress) []string {
	parts := []string{load.label, fmt.Sprintf("%d done", p.Done)}
	if w.simulated {
		parts[0] += " (simulated)"
	}
	switch {
	case p.Done == 0 && p.Sample != nil && !load.timed && (p.Sample.Phase == results.WarmUp || p.Sample.Phase == results.Carried):
		parts[1] = "warming up"
	case p.Total > 0:
		parts[1] = fmt.Sprintf("%d/%d", p.Done, p.Total)
	}
	if p.Failed > 0 {
		parts = append(parts, fmt.Sprintf("%d failed", p.Failed))
	}
	return parts
}
