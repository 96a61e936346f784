package pipeline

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

// report says how the current stage is going, on the live line and in heartbeats.
func (s *sequence) report(status string, remaining time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status, s.due = status, time.Now().Add(remaining)
	s.show(strings.TrimSuffix(s.current+": "+status, ": "), remaining)
}

func (s *sequence) startHeartbeat(name string, started time.Time) (stop func()) {
	s.mu.Lock()
	s.current = name
	s.mu.Unlock()
	if at := slices.Index(s.planned, name); at >= 0 {
		s.showStages(s.planned, at)
	}
	s.report("", 0)
	beats := 0
	stopBeating := every(heartbeatInterval, func() {
		level := levelProgress
		if beats++; beats > shownHeartbeats && beats%shownHeartbeats != 0 {
			level = slog.LevelDebug
		}
		s.log.Log(context.Background(), level, s.heartbeat(started), "stage", name,
			"goroutines", runtime.NumGoroutine(), "heap_bytes", liveHeap())
	})
	return func() {
		stopBeating()
		s.show("", 0)
	}
}

// liveHeap is what the latest collection kept. Reading it stops no goroutine, so it moves no timing.
func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func (s *sequence) heartbeat(started time.Time) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	text := fmt.Sprintf("%s: still running after %s", s.current, brief(time.Since(started)))
	if s.status != "" {
		text += "; " + s.status
	}
	if left := time.Until(s.due); left >= time.Second {
		text += ", about " + left.Round(time.Second).String() + " left"
	}
	return text
}

// every calls do at each interval. Once stop has returned, no call is under way.
func every(interval time.Duration, do func()) (stop func()) {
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
