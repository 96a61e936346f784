package progress

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	heartbeatInterval = 30 * time.Second
	// Past this many, only one heartbeat in as many is shown, which keeps a long stage's output short.
	shownHeartbeats = 10
)

// Status says how the current stage is going, on the live line and in heartbeats. remaining is zero when unknown.
func (r *Reporter) Status(remaining time.Duration, parts ...string) { r.Show(remaining, nil, parts...) }

// Show is Status with live figures.
func (r *Reporter) Show(remaining time.Duration, figures []Figure, parts ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status = strings.Join(WithFigures(parts, figures), ", ")
	r.due = time.Now().Add(remaining)
	parts = slices.Clone(parts)
	switch {
	case r.stage == "":
	case len(parts) == 0:
		parts = []string{r.stage}
	default:
		parts[0] = r.stage + ": " + parts[0]
	}
	r.view.Figures(r.Label, figures)
	r.view.Status(r.Label, remaining, parts...)
}

// Tell logs the status now. From then on the stage's heartbeats stay out of plain output.
func (r *Reporter) Tell() {
	r.mu.Lock()
	r.told = true
	r.mu.Unlock()
	text, _ := r.heartbeat()
	r.Log.Log(context.Background(), LevelDetail, text)
}

// Say is Status for work of unknown length.
func (r *Reporter) Say(status string) { r.Status(0, status) }

// EnterStage shows the stage among those that are planned, and logs a heartbeat until leave is called.
func (r *Reporter) EnterStage(name string, planned []string) (leave func()) {
	r.mu.Lock()
	r.stage, r.entered, r.told = name, time.Now(), false
	r.mu.Unlock()
	if at := slices.Index(planned, name); at >= 0 {
		r.view.Stages(r.Label, planned, at)
	}
	r.Status(0)
	beats := 0
	stopBeating := Every(heartbeatInterval, func() {
		beats++
		text, told := r.heartbeat()
		level := LevelDetail
		if told || beats > shownHeartbeats && beats%shownHeartbeats != 0 {
			level = slog.LevelDebug
		}
		r.Log.Log(context.Background(), level, text, "stage", name,
			"goroutines", runtime.NumGoroutine(), "heap_bytes", liveHeap())
	})
	return func() {
		stopBeating()
		r.view.Status(r.Label, 0)
	}
}

// liveHeap is what the latest collection kept. Reading it stops no goroutine, so it moves no timing.
func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func (r *Reporter) heartbeat() (text string, told bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	text = fmt.Sprintf("%s: still running after %s", r.stage, Brief(time.Since(r.entered)))
	if r.status != "" {
		text += "; " + r.status
	}
	if left := time.Until(r.due); left >= time.Second {
		text += ", about " + left.Round(time.Second).String() + " left"
	}
	return text, r.told
}

// Every calls do at each interval. Once stop has returned, no call is under way.
func Every(interval time.Duration, do func()) (stop func()) {
	done := make(chan struct{})
	var ticking sync.WaitGroup
	ticking.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				do()
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		ticking.Wait()
	}
}

// Brief rounds a duration for a person.
func Brief(duration time.Duration) string {
	switch {
	case duration < time.Second:
		return duration.Round(time.Millisecond).String()
	case duration < time.Minute:
		return duration.Round(100 * time.Millisecond).String()
	default:
		return duration.Round(time.Second).String()
	}
}
