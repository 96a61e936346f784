package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// errCutShort ends a run whose comparison broke off for a cause that is not its own.
var errCutShort = errors.New("the comparison ended before this run was measured in full")

// liveSide is a deployed side. It remembers its first error, which Close reports.
type liveSide struct {
	ctx     context.Context
	session *pipeline.Session
	run     *results.Run
	// figures are those that the comparison names, which the scenario may not.
	figures []results.Figure
	err     error
	// roundsLeft counts those that were planned and not measured.
	roundsLeft int
}

// openLive returns nil after an error, and no run if the side never got a folder.
func openLive(ctx context.Context, s *side, options pipeline.Options, figures []results.Figure) (*liveSide, *results.Run, error) {
	options.Side = s.name
	session, run, err := pipeline.Open(ctx, s.scenario, options)
	if err != nil {
		return nil, run, err
	}
	if err := session.Probe(ctx); err != nil {
		return nil, run, session.Close(ctx, err)
	}
	return &liveSide{ctx: ctx, session: session, run: run, figures: figures}, run, nil
}

func (l *liveSide) remember(err error) error {
	l.err = cmp.Or(l.err, err)
	return err
}

func (l *liveSide) Record() *results.Record    { return l.session.Record() }
func (l *liveSide) IdleLatency() time.Duration { return l.session.IdleLatency() }
func (l *liveSide) Suspend() error             { return l.remember(l.session.Suspend(l.ctx)) }

// Measure brings the run's points up to the sweep's repeats, of which there will be so many rounds in the end.
func (l *liveSide) Measure(sweep scenarios.Sweep, rounds int) error {
	l.roundsLeft = rounds - sweep.Repeats
	err := l.session.Measure(l.ctx, sweep)
	err = cmp.Or(err, l.run.AddPercentiles(l.figures...))
	if MayRecover(err, l.Record(), sweep, rounds) {
		return nil
	}
	return l.remember(err)
}

// MayRecover reports that a sweep failed only for failures that the remaining rounds may outweigh.
// One failure is 5% of a first round of 20 requests, and 0.5% of ten such rounds.
func MayRecover(err error, record *results.Record, sweep scenarios.Sweep, rounds int) bool {
	if !errors.Is(err, failure.ErrModel) || record.Status == results.Failed {
		return false
	}
	points := record.Points()
	beyondRecovery := func(p results.Point) bool {
		allowed := sweep.MaxFailureRate * float64(p.Requests*rounds) / float64(sweep.Repeats)
		return len(p.Windows) < sweep.Repeats || !p.Valid && (p.ClientAtFault() || p.Failed == 0 || p.Failed == p.Requests || float64(p.Failed) > allowed)
	}
	return sweep.Repeats < rounds && slices.ContainsFunc(points, func(p results.Point) bool { return !p.Valid }) && !slices.ContainsFunc(points, beyondRecovery)
}

// Scout measures a sweep and returns its valid points, at least one, but keeps none of them in the run.
func (l *liveSide) Scout(sweep scenarios.Sweep) ([]results.Point, error) {
	err := l.session.Measure(l.ctx, sweep)
	points := slices.DeleteFunc(slices.Clone(l.Record().Points()), func(p results.Point) bool { return !p.Valid || p.Overloaded })
	// A search may well find where the server breaks.
	if len(points) == 0 || err != nil && !errors.Is(err, failure.ErrModel) {
		return nil, l.remember(errors.Join(err, errors.New("the search found no load that the server can sustain")))
	}
	return points, l.remember(l.session.Discard(l.ctx))
}

// Close tears the side down. It keeps a run from passing without points, or without all its rounds.
func (l *liveSide) Close() error {
	cause := cmp.Or(l.err, l.ctx.Err())
	if cause == nil && (len(l.Record().Points()) == 0 || l.roundsLeft > 0) {
		cause = errCutShort
	}
	if err := l.session.Close(l.ctx, cause); !errors.Is(err, errCutShort) {
		return err
	}
	return nil // whoever cut it short knows why
}
