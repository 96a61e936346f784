package gate

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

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
		t.say("round %d of %d", round.Repeats, t.Rounds)
		if order[0].Measure(round, t.Rounds) != nil || inTurn && order[0].Suspend() != nil || order[1].Measure(round, t.Rounds) != nil {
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
			round.Rates = []float64{points[0].Rate, nearest.Rate}
			for _, rule := range t.Rules.Required {
				round.Rates = append(round.Rates, cmp.Or(rule.At, nearest.Rate))
			}
			round.Rates = slices.Compact(slices.Sorted(slices.Values(round.Rates)))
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
	t.say("%s: expect %s or more", text, total.Round(time.Second))
}

func (t Trial) say(format string, args ...any) {
	slog.New(t.Options.View.Handler("")).Info(fmt.Sprintf(format, args...))
}
