package cluster

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/progress"
)

// workerReport is a worker's view. It keeps the status and the log's main lines for the other side to show.
type workerReport struct {
	progress.View
	mu    sync.Mutex
	state snapshot
}

func (r *workerReport) change(edit func(*snapshot)) snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit(&r.state)
	return r.state
}

func (r *workerReport) Status(_ string, remaining time.Duration, parts ...string) {
	r.change(func(s *snapshot) { s.Progress, s.Remaining = parts, remaining })
}

func (r *workerReport) Figures(_ string, figures []progress.Figure) {
	r.change(func(s *snapshot) { s.Figures = figures })
}

func (r *workerReport) Handler(label string) slog.Handler {
	return slog.NewMultiHandler(r.View.Handler(label), lineCollector{r})
}

type lineCollector struct{ *workerReport }

func (lineCollector) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo
}

func (c lineCollector) WithAttrs([]slog.Attr) slog.Handler { return c }

func (c lineCollector) WithGroup(string) slog.Handler { return c }

func (c lineCollector) Handle(_ context.Context, record slog.Record) error {
	c.change(func(s *snapshot) { s.Lines = append(s.Lines, record.Message) })
	return nil
}
