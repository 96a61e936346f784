package sim

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// fixedEngine gives every request the same timings once it has a place.
type fixedEngine struct {
	ttft, itl time.Duration
	capacity  int64
	places    *semaphore.Weighted

	running, waiting, promptTokens, outputTokens atomic.Int64
}

func newFixedEngine(config Config) *fixedEngine {
	capacity := int64(config.MaxSequences)
	if capacity == 0 {
		capacity = math.MaxInt64
	}
	return &fixedEngine{ttft: config.TTFT, itl: config.ITL, capacity: capacity, places: semaphore.NewWeighted(capacity)}
}

func (e *fixedEngine) generate(ctx context.Context, j job, reached func(position int) error) error {
	sequences := int64(len(j.lengths))
	places := min(sequences, e.capacity)
	e.waiting.Add(sequences)
	err := e.places.Acquire(ctx, places)
	e.waiting.Add(-sequences)
	if err != nil {
		return err
	}
	defer e.places.Release(places)
	e.running.Add(sequences)
	defer e.running.Add(-sequences)

	start := time.Now()
	timer := time.NewTimer(maxTiming)
	defer timer.Stop()
	for position := 0; position < j.longest; {
		before := position
		if position++; reached == nil {
			position = j.longest
		}
		due := float64(e.ttft+time.Duration(position-1)*e.itl) * j.stretch
		timer.Reset(time.Duration(due) - time.Since(start))
		select {
		case <-timer.C:
		case <-ctx.Done():
			return ctx.Err()
		}
		if before == 0 {
			e.promptTokens.Add(int64(j.promptTokens))
		}
		e.outputTokens.Add(int64(j.outputTokens(position) - j.outputTokens(before)))
		if reached != nil {
			if err := reached(position); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *fixedEngine) load() load {
	return load{
		running:      e.running.Load(),
		waiting:      e.waiting.Load(),
		promptTokens: e.promptTokens.Load(),
		outputTokens: e.outputTokens.Load(),
	}
}
