package monitor

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/servebench/servebench/results"
)

const (
	engineInterval = time.Second
	// firstAttempts is how often a server that is busy or out of reach is asked before it has ever answered.
	firstAttempts = 3
)

func (m *Monitor) watchEngine(ctx context.Context, replica int, root string) {
	s := m.newScraper(strings.TrimSuffix(strings.TrimRight(root, "/"), "/v1")+"/metrics", m.options.Headers, m.options.TLS, engineMetrics())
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
