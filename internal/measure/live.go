package measure

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

const (
	liveInterval = 250 * time.Millisecond
	// liveReplies is how many of the latest replies the live figures cover.
	liveReplies = 1000
)

// live follows the series being measured. A request costs it two atomic additions;
// samples reach it off the requests' path, and the arithmetic waits for a tick.
type live struct {
	inFlight atomic.Int64
	// shared is set when other workers send too, whose requests in flight are unknown.
	shared, simulated bool

	mu     sync.Mutex
	series liveSeries
}

type liveSeries struct {
	progress profiles.Progress
	due      time.Time
	// heard is when the latest request ended.
	heard time.Time
	// steady is when the last warm-up request ended, from the series' origin.
	steady float64
	// ends are those of the successes since then; latencies are of the measured ones.
	ends, latencies ring
}

// ring keeps the latest values, in no order.
type ring struct {
	values [liveReplies]float64
	added  int
}

func (r *ring) add(value float64) { r.values[r.added%liveReplies], r.added = value, r.added+1 }

func (r *ring) sorted() []float64 {
	return slices.Sorted(slices.Values(r.values[:min(r.added, liveReplies)]))
}

// showLive reports the subject's series until stop is called.
func (h Here) showLive(subject *profiles.Subject, simulated bool) (stop func()) {
	l := &live{shared: h.Drive != nil, simulated: simulated}
	subject.InFlight, subject.Watch = &l.inFlight, l.watch
	return progress.Every(liveInterval, func() {
		if parts, remaining := l.status(); parts != nil {
			h.Progress.Status(remaining, parts...)
		}
	})
}

func (l *live) watch(progress profiles.Progress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, sample := &l.series, progress.Sample
	switch {
	case sample == nil:
		s.steady, s.ends.added, s.latencies.added = 0, 0, 0
	case sample.Phase == results.WarmUp:
		s.steady, s.ends.added = sample.Start+sample.Latency, 0
	case sample.OK():
		// A carried reply is part of this series' flow, and its own series no longer reports.
		if s.ends.add(sample.Start + sample.Latency); sample.Phase == results.Measured {
			s.latencies.add(sample.Latency)
		}
	}
	s.progress, s.heard = progress, time.Now()
	s.due = s.heard.Add(progress.Remaining)
}

// status puts first what a narrow window should keep.
func (l *live) status() (parts []string, remaining time.Duration) {
	l.mu.Lock()
	s := l.series
	l.mu.Unlock()
	p := s.progress
	if p.Label == "" {
		return nil, 0
	}
	parts = []string{p.Label, fmt.Sprintf("%d done", p.Done)}
	if p.Done == 0 && p.Sample != nil && (p.Sample.Phase == results.WarmUp || p.Sample.Phase == results.Carried) {
		parts[1] = "warming up"
	} else if p.Total > 0 {
		parts[1] = fmt.Sprintf("%d/%d", p.Done, p.Total)
	}
	if p.Failed > 0 {
		parts = append(parts, fmt.Sprintf("%d failed", p.Failed))
	}
	if !l.shared {
		parts = append(parts, fmt.Sprintf("%d in flight", l.inFlight.Load()))
	}
	if figures := s.figures(); len(figures) > 0 {
		if l.simulated {
			figures[0] = "simulated " + figures[0]
		}
		parts = append(parts, figures...)
	}
	if p.Failed == 0 && p.Done > 0 {
		parts = append(parts, "0 failed")
	}
	return parts, max(time.Until(s.due), 0)
}

// rate is unknown over a stretch much shorter than a request, where one burst of replies would decide it.
func (s *liveSeries) rate(latencies []float64) (perSecond float64, known bool) {
	ends := s.ends.sorted()
	if len(ends) == 0 {
		return 0, false
	}
	from, count := s.steady, len(ends)
	if s.ends.added > liveReplies {
		from, count = ends[0], count-1
	}
	// A silence longer than the slowest reply is a stall, and lowers the rate.
	stall := max(time.Since(s.heard).Seconds()-latencies[len(latencies)-1], 0)
	stretch := ends[len(ends)-1] + stall - from
	return float64(count) / stretch, stretch > latencies[0]/2
}

func (s *liveSeries) figures() (figures []string) {
	latencies := s.latencies.sorted()
	if len(latencies) == 0 {
		return nil
	}
	if rate, known := s.rate(latencies); known {
		figures = append(figures, threeDigits(rate)+" req/s")
	}
	for _, p := range []float64{50, 90, 99} {
		value, unit := stat.Quantile(p/100, stat.Empirical, latencies, nil), "s"
		if value < 1 {
			value, unit = value*1000, "ms"
		}
		figures = append(figures, fmt.Sprintf("p%g %s%s", p, threeDigits(value), unit))
	}
	return figures
}

func threeDigits(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}
