package gate

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/servebench/servebench/internal/retry"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// server is a side that measures when it is told to, as a liveSide does.
type server interface {
	Scout(scenarios.Sweep) ([]results.Point, error)
	IdleLatency() time.Duration
	Measure(sweep scenarios.Sweep, rounds int) error
	Suspend() error
	Record() *results.Record
}

// alternate deploys both sides and measures their rounds. It returns the look at which they ended.
func (t Trial) alternate(ctx context.Context, baseline, candidate *side) (at look, err error) {
	t.prepare(baseline)
	addLimits(&baseline.scenario.Sweep, candidate.scenario.Sweep.Limits)
	candidate.scenario.Sweep, candidate.scenario.Gate = baseline.scenario.Sweep, baseline.scenario.Gate
	at = t.looks()[0]
	draft, err := t.checkBeforeDeploying(ctx, baseline, candidate)
	if err != nil {
		return at, err
	}
	started := time.Now()
	first, err := t.start(ctx, baseline, draft)
	if first == nil {
		return at, err
	}
	defer func() { err = cmp.Or(err, unmeasured(baseline, first.Close())) }()
	deploying := time.Since(started)
	round, roundTakes, err := t.planRound(first, baseline.scenario)
	if err != nil {
		return at, unmeasured(baseline, err)
	}
	whyInTurn := first.session.Conflict(candidate.scenario)
	if t.InTurn {
		whyInTurn = "--in-turn was given"
	}
	t.announce(round, roundTakes, deploying, whyInTurn)
	if whyInTurn != "" {
		if err := first.Suspend(); err != nil {
			return at, unmeasured(baseline, err)
		}
	}
	second, err := t.start(ctx, candidate, first.Record())
	if second == nil {
		return at, err
	}
	defer func() { err = cmp.Or(err, unmeasured(candidate, second.Close())) }()
	if err := t.checkSides(baseline, first.Record(), second.Record()); err != nil {
		return at, err
	}
	at = t.takeRounds(ctx, first, second, round, whyInTurn != "")
	if whyInTurn != "" {
		_ = first.Suspend() // the candidate closes first, and may need the machine to be scored
	}
	return at, nil
}

// takeRounds measures the sides as AB, BA, AB, so that a machine that drifts harms both alike.
// It ends early if a side breaks, and closing that side then says why.
func (t Trial) takeRounds(ctx context.Context, baseline, candidate server, round scenarios.Sweep, inTurn bool) (at look) {
	// The candidate is up now, so it goes first.
	one, other := candidate, baseline
	looks := t.looks()
	// Rounds of a steady length fall into step with a server's periodic pauses, which then hit one side more.
	// So each side first idles for a random time, of up to half of what the last one took.
	random := rand.New(rand.NewPCG(uint64(time.Now().UnixNano()), 0)) // repeatable on a test's clock
	var took time.Duration
	measure := func(side server) error {
		_ = retry.Sleep(ctx, time.Duration(random.Float64()*float64(took)/2)) // the side reports an interrupt
		if started := time.Now(); !inTurn {                                   // a deployment's time varies by itself
			defer func() { took = time.Since(started) }()
		}
		return side.Measure(round, at.rounds)
	}
	for round.Repeats = 0; ; t.say("inconclusive after %d rounds, so going on to %d", at.rounds, looks[0].rounds) {
		for at, looks = looks[0], looks[1:]; round.Repeats < at.rounds; one, other = other, one {
			round.Repeats++
			t.say("round %d of %d", round.Repeats, at.rounds)
			if measure(one) != nil || inTurn && one.Suspend() != nil || measure(other) != nil {
				return at
			}
		}
		c := newComparison(baseline.Record(), candidate.Record(), t.Rules, at)
		if len(looks) == 0 || c.weigh() != nil || c.resultOfChanges() != results.Inconclusive || t.MaxRounds == 0 && !c.mayDecideAt(looks[len(looks)-1]) {
			return at
		}
	}
}

// checkBeforeDeploying returns the record that the candidate would start with.
func (t Trial) checkBeforeDeploying(ctx context.Context, baseline, candidate *side) (*results.Record, error) {
	ours, ourErr := t.draft(ctx, baseline)
	theirs, theirErr := t.draft(ctx, candidate)
	if err := cmp.Or(ourErr, theirErr); err != nil {
		return nil, err
	}
	// Only its server can tell an attached side's card, or that it is simulated.
	if baseline.url != "" || candidate.url != "" || ours.Setup.Target != theirs.Setup.Target {
		return theirs, t.checkSides(baseline, ours, theirs, "gpu", "simulated")
	}
	return theirs, t.checkSides(baseline, ours, theirs)
}

func (t Trial) announce(round scenarios.Sweep, takes, deploying time.Duration, whyInTurn string) {
	text := fmt.Sprintf("%d rounds at batch sizes %v", t.Rounds, round.BatchSizes)
	if len(round.BatchSizes) == 0 {
		text = fmt.Sprintf("%d rounds at rates %v", t.Rounds, round.Rates)
	}
	total := deploying + 2*time.Duration(t.Rounds)*takes
	if whyInTurn != "" {
		t.say("the baseline and the candidate are deployed one at a time, because %s", whyInTurn)
		text, total = text+", with the sides deployed in turn", total+time.Duration(t.Rounds)*deploying
	} else {
		total += time.Duration(t.Rounds) * takes / 2 // the idle times
	}
	text = fmt.Sprintf("%s: expect %s or more", text, total.Round(time.Second))
	if looks := t.looks(); len(looks) > 1 {
		text += fmt.Sprintf(", and up to %d rounds if these are inconclusive", looks[len(looks)-1].rounds)
	}
	t.say("%s", text)
}

func (t Trial) say(format string, args ...any) {
	slog.New(t.Options.View.Handler("")).Info(fmt.Sprintf(format, args...))
}
