package live

import (
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/servebench/servebench/internal/progress"
)

const (
	// The interval between plain lines grows to a share of the time so far, and at most to longestInterval.
	intervalShare   = 5
	longestInterval = 15 * time.Minute
	// News gets a line at once: mostNews in a row, and then one in each newsInterval.
	mostNews     = 12
	newsInterval = 10 * time.Minute
)

// lines says when a log gets the figures.
type lines struct {
	first       time.Duration
	began, last time.Time
	told        news
	allowance   *rate.Limiter
}

// news is what a reader wants to hear of as soon as it changes.
type news struct {
	phase            int
	broken, unserved bool
}

func newLines(first time.Duration) *lines {
	return &lines{first: first, began: time.Now(), last: time.Now(), allowance: rate.NewLimiter(rate.Every(newsInterval), mostNews)}
}

func (l *lines) due(phase int, figures []progress.Figure) bool {
	if l.first == 0 {
		return false
	}
	now := news{
		phase:    phase,
		broken:   slices.ContainsFunc(figures, func(f progress.Figure) bool { return f.Broken }),
		unserved: len(figures) > 0 && figures[0].Value == "",
	}
	// Half a tick keeps a line from slipping to the next one.
	waited := time.Since(l.last) + tickInterval/2
	interval := min(max(l.first, l.last.Sub(l.began)/intervalShare), longestInterval)
	if waited < interval && (now == l.told || waited < time.Second || !l.allowance.Allow()) {
		return false
	}
	l.last, l.told = time.Now(), now
	return true
}
