package cluster

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/results"
)

// workerReport is a worker's view. It keeps the status and the log's main lines for the other side to show.
type workerReport struct {
	progress.View
	mu    sync.Mutex
	state snapshot
	// courses have yet to be sent.
	courses []json.RawMessage
}

func (r *workerReport) change(edit func(*snapshot)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit(&r.state)
}

func (r *workerReport) current() (snapshot, []json.RawMessage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state, r.courses
}

// addCourse does not wait for the store, whose outage must not end the load.
func (r *workerReport) addCourse(course results.Course) error {
	encoded, err := json.Marshal(course)
	if err == nil {
		r.change(func(*snapshot) { r.courses = append(r.courses, encoded) })
	}
	return err
}

func (r *workerReport) dropCourses(count int) {
	r.change(func(*snapshot) { r.courses = slices.Delete(r.courses, 0, count) })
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
