package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

const (
	defaultRequests = 200
	// scoutRequests sizes the points of the quick search for the baseline's limit.
	scoutRequests = 8
)

// Trial is a comparison to make. Each side is a stored run, a scenario or a URL.
type Trial struct {
	Baseline, Candidate string
	// Overrides apply to the sides that are measured.
	Overrides []scenarios.Override
	Rounds    int
	// InTurn deploys only one side at a time, even where there seems to be room for both.
	InTurn bool
	// Calibrate says that the two sides are one target.
	Calibrate bool
	Rules     Rules
	Options   pipeline.Options
}

// Run returns the verdict and the two runs, baseline first. A candidate that it measured keeps the verdict in its record.
func (t Trial) Run(ctx context.Context) (results.Verdict, []*results.Run, error) {
	baseline, candidate, err := t.openSides()
	if err != nil {
		return results.Verdict{}, nil, err
	}
	live := baseline.run == nil && candidate.run == nil
	measuresCandidate := candidate.run == nil
	if measuresCandidate && !t.Calibrate {
		own, _ := require.ParseAll(candidate.scenario.Gate.Require) // validated
		t.Rules.Required = slices.Concat(t.Rules.Required, own)
	}
	switch {
	case live:
		err = t.alternate(ctx, baseline, candidate)
	case measuresCandidate:
		err = t.measureAlone(ctx, candidate, baseline)
	case baseline.run == nil:
		err = t.measureAlone(ctx, baseline, candidate)
	}
	if err != nil {
		return results.Verdict{}, nil, err
	}
	runs := []*results.Run{baseline.run, candidate.run}
	c, err := compare(&baseline.run.Record, &candidate.run.Record, t.Rules, live)
	if err != nil {
		return results.Verdict{}, runs, err
	}
	if t.Calibrate {
		c.calibrate()
	} else if live && (baseline.url != candidate.url || baseline.run.Record.Deployment != nil) {
		c.warn("Rounds do not average away what is fixed for a deployment, such as its host. To see that offset, compare two deployments of the baseline.")
	}
	if measuresCandidate {
		err = pipeline.SaveVerdict(candidate.run, c.Verdict)
	}
	return c.Verdict, runs, err
}

func (t Trial) openSides() (baseline, candidate *side, err error) {
	if t.Rounds < 2 || t.Rounds > mostRounds {
		return nil, nil, failure.Input("--rounds must be from 2 to %d", mostRounds)
	}
	baseline, err = openSide("baseline", t.Baseline, t.Overrides)
	if err == nil {
		candidate, err = openSide("candidate", t.Candidate, t.Overrides)
	}
	if err == nil {
		err = cmp.Or(t.Rules.Check(), baseline.complete(candidate, t.Overrides), candidate.complete(baseline, t.Overrides))
	}
	switch {
	case err != nil:
	case baseline.run != nil && t.Calibrate:
		err = failure.Input("calibration measures; give it a scenario or a URL, not a stored run")
	case baseline.run != nil && candidate.run != nil && len(t.Overrides) > 0:
		err = failure.Input("both sides are stored runs, so nothing is measured; remove the flags that set %s", t.Overrides[0].Path)
	case baseline.run != nil:
		err = checkBaseline(&baseline.run.Record)
	}
	return baseline, candidate, err
}

// unmeasured keeps a side that could not be deployed from passing for bad input or for a verdict.
func unmeasured(s *side, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if s.run == nil {
		return fmt.Errorf("the %s: %w", s.name, err)
	}
	if s.name == "candidate" && errors.Is(err, failure.ErrModel) {
		return nil // its record says why, and the comparison fails on that
	}
	return fmt.Errorf("the %s could not be measured: %s", s.name, err.Error())
}

func (t Trial) start(ctx context.Context, s *side) (*pipeline.Session, error) {
	session, run, err := pipeline.Open(ctx, s.scenario, s.name, t.Options)
	s.run = run
	return session, unmeasured(s, err)
}

func (t Trial) measureAlone(ctx context.Context, s, stored *side) error {
	s.follow(&stored.run.Record)
	t.prepare(s)
	session, err := t.start(ctx, s)
	if session == nil {
		return err
	}
	if err := checkComparable(&stored.run.Record, &s.run.Record, t.Rules.Allowed); err != nil {
		return errors.Join(err, session.Close())
	}
	_ = session.Measure(s.scenario.Sweep) // Close reports it
	return unmeasured(s, session.Close())
}

// prepare makes a side measure the batch sizes that the requirements name, which are judged only at the end.
func (t Trial) prepare(s *side) {
	s.scenario.Gate.Require = nil
	sweep := &s.scenario.Sweep
	for _, rule := range t.Rules.Required {
		if size := int(rule.At); size > 0 && sweep.Rates == nil && s.scenario.Workload.Trace == "" {
			if len(sweep.BatchSizes) > 0 && !slices.Contains(sweep.BatchSizes, size) {
				sweep.BatchSizes = append(sweep.BatchSizes, size)
			}
			s.scenario.Gate.Require, sweep.MaxBatchSize = append(s.scenario.Gate.Require, rule.Text), max(sweep.MaxBatchSize, size)
		}
	}
	sweep.Skip = false
}

// alternate measures the sides as AB, BA, AB, so that a machine that drifts harms both alike.
func (t Trial) alternate(ctx context.Context, baseline, candidate *side) (err error) {
	t.prepare(baseline)
	candidate.scenario.Sweep, candidate.scenario.Gate = baseline.scenario.Sweep, baseline.scenario.Gate
	if err := t.checkBeforeDeploying(baseline, candidate); err != nil {
		return err
	}
	started := time.Now()
	first, err := t.start(ctx, baseline)
	if first == nil {
		return err
	}
	defer func() { err = cmp.Or(err, unmeasured(baseline, first.Close())) }()
	deploying := time.Since(started)
	round, roundTakes, err := t.planRound(first, baseline)
	if err != nil {
		return unmeasured(baseline, err)
	}
	inTurn := t.InTurn || pipeline.MustTakeTurns(baseline.scenario, candidate.scenario)
	t.announce(round, roundTakes, deploying, inTurn)
	if inTurn {
		if err := first.Suspend(); err != nil {
			return unmeasured(baseline, err)
		}
	}
	second, err := t.start(ctx, candidate)
	if second == nil {
		return err
	}
	defer func() { err = cmp.Or(err, unmeasured(candidate, second.Close())) }()
	if err := checkComparable(&baseline.run.Record, &candidate.run.Record, t.Rules.Allowed); err != nil {
		return err
	}
	// The candidate is up now, so it goes first.
	order := []*pipeline.Session{second, first}
	for round.Repeats = 1; round.Repeats <= t.Rounds; round.Repeats++ {
		if order[0].Measure(round) != nil || inTurn && order[0].Suspend() != nil || order[1].Measure(round) != nil {
			return nil // closing the side that broke says why
		}
		slices.Reverse(order)
	}
	return nil
}

func (t Trial) checkBeforeDeploying(baseline, candidate *side) error {
	var drafts []*results.Record
	for _, s := range []*side{baseline, candidate} {
		draft, err := pipeline.Draft(s.scenario, t.Options)
		if err != nil {
			return fmt.Errorf("the %s: %w", s.name, err)
		}
		drafts = append(drafts, draft)
	}
	// Only its server can tell an attached side's card, or that it is simulated.
	allowed := t.Rules.Allowed
	if baseline.url != "" || candidate.url != "" || drafts[0].Setup.Target != drafts[1].Setup.Target {
		allowed = slices.Concat(allowed, []string{"gpu", "simulated"})
	}
	return checkComparable(drafts[0], drafts[1], allowed)
}

// planRound sizes one round, and finds its points if none are listed. takes is zero when unknown.
func (t Trial) planRound(session *pipeline.Session, baseline *side) (round scenarios.Sweep, takes time.Duration, err error) {
	round = baseline.scenario.Sweep
	latencyAt := func(float64) float64 { return session.LoneLatency().Seconds() }
	if len(round.BatchSizes)+len(round.Rates) == 0 && baseline.scenario.Workload.Trace == "" {
		scout := round
		if scout.Duration, scout.Repeats, scout.Requests = 0, 1, scoutRequests; round.Rates != nil {
			scout.Requests *= 8
		}
		points, err := session.Scout(scout)
		if err != nil {
			return round, 0, err
		}
		nearest := nearestToLimit(points, baseline.run.Record.SLO.All())
		latencyAt = func(load float64) float64 {
			return *nearestBy(points, func(p results.Point) float64 { return p.Load() - load }).LatencyMean
		}
		if round.Rates != nil {
			round.Rates = slices.Compact([]float64{points[0].Rate, nearest.Rate})
		} else {
			round.BatchSizes = slices.Compact(slices.Sorted(slices.Values(append(require.BatchSizes(t.Rules.Required), 1, nearest.BatchSize))))
		}
	}
	if round.Duration /= time.Duration(t.Rounds); round.Duration == 0 && baseline.scenario.Workload.Trace == "" {
		round.Requests = (cmp.Or(round.Requests, defaultRequests) + t.Rounds - 1) / t.Rounds
	}
	var seconds float64
	for _, size := range round.BatchSizes {
		seconds += round.Duration.Seconds() + latencyAt(float64(size))*(float64(round.Requests)/float64(size)+min(float64(size), 3))
	}
	for _, rate := range round.Rates {
		seconds += round.Duration.Seconds() + float64(round.Requests)/rate + 3*latencyAt(rate)
	}
	return round, time.Duration(seconds * float64(time.Second)), nil
}

func nearestBy(points []results.Point, distance func(results.Point) float64) results.Point {
	return slices.MinFunc(points, func(a, b results.Point) int { return cmp.Compare(math.Abs(distance(a)), math.Abs(distance(b))) })
}

// nearestToLimit is the largest load where no point reaches the limit, whatever the noise says.
func nearestToLimit(points []results.Point, limits results.Limits) results.Point {
	answer := limits.Answer(points)
	if load := cmp.Or(answer.BatchSize, answer.Rate); load != nil {
		return nearestBy(points, func(p results.Point) float64 { return p.Load() - *load })
	} else if answer.AtLeast != nil {
		return points[len(points)-1]
	}
	return points[0]
}

func (t Trial) announce(round scenarios.Sweep, takes, deploying time.Duration, inTurn bool) {
	text := fmt.Sprintf("%d rounds at batch sizes %v", t.Rounds, round.BatchSizes)
	if len(round.BatchSizes) == 0 {
		text = fmt.Sprintf("%d rounds at rates %v", t.Rounds, round.Rates)
	}
	total := deploying + 2*time.Duration(t.Rounds)*takes
	if inTurn {
		text, total = text+", with the sides deployed in turn", total+time.Duration(t.Rounds)*deploying
	}
	slog.New(t.Options.View.Handler("")).Info(fmt.Sprintf("%s: expect %s or more", text, total.Round(time.Second)))
}
