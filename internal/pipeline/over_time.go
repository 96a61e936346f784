package pipeline

import (
	"context"
	"fmt"
	"time"

	"github.com/servebench/servebench/internal/measure"
)

// runOverTime measures the outage of a server that something restarts, where any other sweep would end at its death.
func (s *Session) runOverTime(ctx context.Context, task measure.Task) error {
	if s.server.Endure == nil {
		return s.runTask(ctx, task)
	}
	end := s.server.Endure(func(death error) {
		s.progress.Log.Warn("profile: " + death.Error())
		s.progress.Note("The load went on after %s.", s.causeOf(death))
	})
	err := s.runTask(ctx, task)
	if death := end(); death != nil && err != nil && ctx.Err() == nil {
		return s.serverDied(fmt.Errorf("%w\nit was not back when the load ended: %s", death, err.Error()))
	}
	return err
}

// dated places a death among the slices of a run that it has ended.
func (s *Session) dated(death error, at time.Time) error {
	record := s.Record()
	if len(record.Slices) == 0 || record.Setup.SimSpeed > 1 {
		return death
	}
	return fmt.Errorf("%w\nthat was %.1f s after the first slice began; the slices until then are kept", death, at.Sub(record.SlicesFrom).Seconds())
}
