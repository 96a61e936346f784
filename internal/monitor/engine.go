package monitor

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/routes"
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
	if m.options.APIKey != "" && address.User == nil {
		headers.Set("Authorization", "Bearer "+m.options.APIKey)
	}
	for name, values := range m.options.Headers {
		headers[http.CanonicalHeaderKey(name)] = values
	}
	return m.newScraper(address.String(), headers, m.options.TLS, engineMetrics()), nil
}

func (m *Monitor) watchEngine(ctx context.Context, replica int, serverURL string) {
	s, err := m.engineScraper(serverURL)
	if err != nil {
		return // no request can go there either, which the run reports
	}
	defer s.close()
	worked := false
	for attempt := 1; ; attempt++ {
		found, err := s.scrape(ctx)
		if err == nil {
			err = m.addEngineReading(found, replica)
		}
		switch {
		case err == nil:
			worked = true
		case ctx.Err() != nil:
			return
		case worked:
			m.locked(func() { m.serverTrouble = err })
		case errors.Is(err, errTooLarge):
			m.note(topicServerLost, "the server's /metrics is not read: %v; name the engine itself and not a collector of many", err)
			return
		case errors.Is(err, errNoMetrics) || attempt == firstAttempts:
			return
		}
		if !pause(ctx, about(engineInterval)) {
			return
		}
	}
}

func (m *Monitor) addEngineReading(found page, replica int) error {
	for _, d := range dialects {
		if state, ok := d.read(found); ok {
			state.Replica = replica
			m.add(results.Reading{Time: time.Now(), Source: d.engine, Server: &state})
			return nil
		}
	}
	return errNoMetrics
}
