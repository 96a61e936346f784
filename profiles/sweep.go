package profiles

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// defaultRequests sizes a listed point that has neither a count nor a duration.
const defaultRequests = 200

// Sweep measures a server at rising batch sizes.
type Sweep struct {
	// BatchSizes are measured as listed. Without them the sweep searches for the limit, up to MaxBatchSize.
	BatchSizes   []int
	MaxBatchSize int
	// Requests or Duration sizes each point.
	Requests int
	Duration time.Duration
	Timeout  time.Duration
	// Repeats is how many times the whole sweep is run. A point pools its repeats and keeps each one's figures.
	Repeats  int
	Criteria results.Criteria
	// Expected is a guess at a lone request's duration; it saves some warm-up.
	Expected time.Duration
	// Earlier holds points to continue from, whose samples are in the subject's run.
	Earlier []results.Point
	// OnPoint, if set, gets all points so far and the one just measured. An error ends the sweep.
	OnPoint func(all []results.Point, latest results.Point) error
}

// Run returns the points by rising load, also those finished before an error. When a
// server fails every request the sweep ends there, with that point marked invalid.
func (s Sweep) Run(ctx context.Context, subject Subject) ([]results.Point, error) {
	if len(s.BatchSizes) == 0 {
		return nil, errors.New("a sweep needs batch sizes")
	}
	m, err := newMeter(s, subject)
	if err != nil {
		return nil, err
	}
	if err = s.walk(ctx, m); errors.Is(err, loadgen.ErrAllFailed) {
		err = nil
	}
	return m.points(), err
}

func (s Sweep) walk(ctx context.Context, m *meter) error {
	size := windowSize{requests: s.Requests, duration: s.Duration}
	if size == (windowSize{}) {
		size.requests = defaultRequests
	}
	var plan []int
	for repeat := range max(s.Repeats, 1) {
		for _, batchSize := range slices.Sorted(slices.Values(s.BatchSizes)) {
			if m.windowsAt(batchSize) <= repeat {
				plan = append(plan, batchSize)
			}
		}
	}
	for i, batchSize := range plan {
		if err := m.measure(ctx, batchSize, size, plan[i+1:]); err != nil {
			return err
		}
	}
	return nil
}
