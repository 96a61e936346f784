package fleet

import (
	"errors"
	"fmt"
	"time"

	"github.com/servebench/servebench/internal/weights/publish/s3"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// board is the leader's present wish.
type board struct {
	// Session is random, and sets this fleet's objects apart from an earlier one's.
	Session string
	Beat    int
	Written time.Time
	// Order numbers the latest window, whose load goes from Start until it is called off.
	Order     int
	Start     time.Time
	CalledOff bool
	Dismissed bool
}

// order describes one window's whole load. It is kept off the board because a trace is large.
type order struct {
	Series      string
	Timeout     time.Duration
	MaxOutage   time.Duration
	MaxInFlight int
	HangUp      results.HangUp
	Closed      *loadgen.ClosedLoop `json:",omitempty"`
	Open        *loadgen.OpenLoop   `json:",omitempty"`
	Phases      *loadgen.Phases     `json:",omitempty"`
	Replay      *loadgen.Replay     `json:",omitempty"`
}

func newOrder(loop loadgen.Loop, series loadgen.Series) (order, error) {
	o := order{Series: series.Name, Timeout: series.Timeout, MaxOutage: series.MaxOutage, MaxInFlight: series.MaxInFlight, HangUp: series.HangUp}
	switch loop := loop.(type) {
	case loadgen.ClosedLoop:
		o.Closed = &loop
	case loadgen.OpenLoop:
		o.Open = &loop
	case loadgen.Phases:
		o.Phases = &loop
	case loadgen.Replay:
		o.Replay = &loop
	default:
		return o, fmt.Errorf("workers cannot share a %T", loop)
	}
	return o, nil
}

func (o order) loop() (loadgen.Loop, error) {
	switch {
	case o.Closed != nil:
		return *o.Closed, nil
	case o.Open != nil:
		return *o.Open, nil
	case o.Phases != nil:
		return *o.Phases, nil
	case o.Replay != nil:
		return *o.Replay, nil
	}
	return nil, errors.New("the order names no load")
}

// report is what a worker has to tell since its last.
type report struct {
	Written time.Time
	Ready   bool
	// Failure is why the worker gives up. No report follows it.
	Failure string            `json:",omitempty"`
	Order   int               `json:",omitempty"`
	Samples []*results.Sample `json:",omitempty"`
	// IdleUntil, if set, is a moment of the series before which none of the worker's further samples went out.
	IdleUntil float64 `json:",omitempty"`
	// Ended comes with the order's last samples.
	Ended *results.Window `json:",omitempty"`
}

// skew tells of a message that was read before it was written, which proves that the writer's clock is ahead.
func skew(written time.Time, writer, reader string) error {
	if ahead := time.Until(written); ahead > skewLimit {
		return fmt.Errorf("%s clock is at least %.1f s ahead of %s; synchronize the nodes' clocks", writer, ahead.Seconds(), reader)
	}
	return nil
}

// storeTrouble adds to a complaint of silence that the fault may be the store's.
func storeTrouble(err error) string {
	if err == nil || errors.Is(err, s3.ErrNotFound) {
		return ""
	}
	return fmt.Sprintf(" (reading from the bucket: %v)", err)
}
