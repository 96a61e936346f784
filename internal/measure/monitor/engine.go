package monitor

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/internal/endpoint/routes"
	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/results"
)

const (
	engineInterval = time.Second
	// firstAttempts is how often a server that is busy or out of reach is asked before it has ever answered.
	firstAttempts = 3
)

// engineScraper finds the server, and logs in to it, as the requests do.
func (m *Monitor) engineScraper(serverURL string) (*scraper, error) {
	address, err := url.Parse(strings.TrimSpace(serverURL))
	if err != nil {
		return nil, err
	}
	root, _ := routes.Prefixes(address.Path)
	address.Path = root + "/metrics"
	headers := http.Header{}
	if key := m.options.APIKeys[serverURL]; key != "" && address.User == nil {
		headers.Set("Authorization", "Bearer "+key)
	}
	for name, values := range m.options.Headers {
		headers[http.CanonicalHeaderKey(name)] = values
	}
	return m.newScraper(address.String(), headers, m.options.TLS, engineMetrics()), nil
}

// replicaScraper is one replica's metrics.
type replicaScraper struct {
	replica int
	// turn is held for a scrape, which keeps the readings in order, and guards the rest.
	turn    chan struct{}
	scraper *scraper
	// failures counts the scrapes before the first that worked.
	failures int
	// away is set from a scrape that found no engine until the next reading.
	worked, away bool
	// silent says that the latest scrape failed.
	givenUp, silent atomic.Bool
	// falls is guarded by the monitor's lock.
	falls falls
}

func (m *Monitor) watchEngine(ctx context.Context, e *replicaScraper) {
	defer e.scraper.close()
	for m.readEngine(ctx, e) {
		if !m.pause(ctx, about(engineInterval)) {
			return
		}
	}
}

// readEngine takes one reading, and reports whether the engine is worth asking again.
func (m *Monitor) readEngine(ctx context.Context, e *replicaScraper) bool {
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return false
	}
	if e.givenUp.Load() {
		return false
	}
	asked := m.now()
	found, err := e.scraper.scrape(ctx)
	if err == nil {
		err = m.addEngineReading(found, e, asked)
	}
	e.silent.Store(err != nil)
	switch {
	case err == nil:
		e.worked, e.away = true, false
	case ctx.Err() != nil:
	case e.worked:
		e.away = e.away || isAway(err)
		m.locked(func() { m.serverTrouble = err })
	case errors.Is(err, errTooLarge):
		m.note(topicServerLost, "the server's /metrics is not read: %v; name the engine itself and not a collector of many", err)
		e.givenUp.Store(true)
	default:
		e.failures++
		e.givenUp.Store(errors.Is(err, errNoMetrics) || e.failures == firstAttempts)
	}
	return !e.givenUp.Load()
}

func (m *Monitor) addEngineReading(found page, e *replicaScraper, asked time.Time) error {
	for _, name := range engine.Names() {
		if state, ok := readEngine(name, found); ok {
			state.Replica, state.WasAway = e.replica, e.away
			m.locked(func() { e.falls.add(&state) })
			now := m.now()
			m.add(results.Reading{Time: now, Age: now.Sub(asked).Seconds(), Source: name, Server: &state})
			return nil
		}
	}
	return errNoMetrics
}
