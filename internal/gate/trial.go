package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/pipeline"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Trial is a comparison to make. Each side is a stored run, a scenario or a URL.
type Trial struct {
	Baseline, Candidate string
	// Latest, if set, picks the baseline.
	Latest *Latest
	// Overrides apply to the sides that are measured.
	Overrides []scenarios.Override
	// Rounds are measured before the first verdict. An inconclusive comparison goes on to MaxRounds.
	// Where that is zero it goes on to four times as many, and only while they would probably decide.
	Rounds, MaxRounds int
	// InTurn deploys only one side at a time, even where there seems to be room for both.
	InTurn bool
	// Calibrate says that the two sides are one target.
	Calibrate bool
	Rules     Rules
	Options   pipeline.Options
}

// Run returns the verdict and the two runs, baseline first. Either is nil if there is none, as after an error. A candidate that it measured keeps the verdict in its record.
func (t Trial) Run(ctx context.Context) (results.Verdict, []*results.Run, error) {
	if t.Latest != nil {
		return t.againstLatest(ctx)
	}
	baseline, candidate, err := t.openSides()
	if err == nil {
		err = candidate.checkBreakable(t.Rules.Required)
	}
	if err != nil {
		return results.Verdict{}, nil, err
	}
	live := baseline.run == nil && candidate.run == nil
	measuresCandidate := candidate.run == nil
	if measuresCandidate && !t.Calibrate {
		own, _ := require.ParseAll(candidate.scenario.Gate.Require) // validated
		t.Rules.Required = slices.Concat(t.Rules.Required, own)
	}
	// A stored side that lacks a figure is refused before anything is deployed.
	if err := t.addPercentiles(baseline, candidate); err != nil {
		return results.Verdict{}, nil, err
	}
	at := onlyLook
	switch {
	case live:
		at, err = t.alternate(ctx, baseline, candidate)
	case measuresCandidate:
		err = t.measureAlone(ctx, candidate, baseline)
	case baseline.run == nil:
		err = t.measureAlone(ctx, baseline, candidate)
	}
	if err == nil {
		err = t.addPercentiles(baseline, candidate)
	}
	runs := []*results.Run{baseline.run, candidate.run}
	if err != nil {
		return results.Verdict{}, runs, err
	}
	c, err := compare(&baseline.run.Record, &candidate.run.Record, t.Rules, at)
	if err != nil {
		return results.Verdict{}, runs, err
	}
	if t.Calibrate {
		c.calibrate()
	} else if live && (baseline.url != candidate.url || baseline.run.Record.Deployment != nil) {
		c.warn("More rounds do not average out differences between deployments, such as their hosts. To see how large those are, compare two deployments of the baseline.")
	}
	if measuresCandidate {
		err = runstore.SaveVerdict(candidate.run, c.Verdict)
	}
	return c.Verdict, runs, err
}

// addPercentiles gives each side that has a run the percentiles that the rules and either side's limits name.
func (t Trial) addPercentiles(baseline, candidate *side) error {
	limited := slices.Concat(baseline.limited(), candidate.limited())
	for _, s := range []*side{baseline, candidate} {
		if s.run == nil {
			continue
		}
		if err := s.run.AddPercentiles(slices.Concat(limited, t.Rules.figures(s == candidate))...); err != nil {
			return failure.Input("the %s: %w", s.name, err)
		}
	}
	return nil
}

func (t Trial) openSides() (baseline, candidate *side, err error) {
	if t.Rounds < 2 || t.Rounds > mostRounds {
		return nil, nil, failure.Input("--rounds must be from 2 to %d", mostRounds)
	} else if t.MaxRounds != 0 && (t.MaxRounds < t.Rounds || t.MaxRounds > mostRounds) {
		return nil, nil, failure.Input("--max-rounds must be from --rounds (%d) to %d", t.Rounds, mostRounds)
	}
	baseline, err = openSide("baseline", t.Baseline, t.Overrides)
	if err == nil {
		candidate, err = openSide("candidate", t.Candidate, t.Overrides)
	}
	if err == nil && (baseline.storesPhases() || candidate.storesPhases() || overridden(t.Overrides, "sweep.phases")) {
		err = errPhases
	}
	if err == nil && baseline.run != nil {
		err = checkBaseline(&baseline.run.Record)
	}
	if err == nil {
		err = cmp.Or(t.Rules.Check(), baseline.complete(candidate, t.Overrides))
	}
	if err == nil {
		err = candidate.complete(baseline, t.Overrides)
	}
	switch {
	case err != nil:
	case baseline.plansPhases() || candidate.plansPhases():
		err = errPhases
	case baseline.run != nil && t.Calibrate:
		err = failure.Input("--calibrate needs a server to measure; give it a scenario or a URL, not a stored run")
	case baseline.run != nil && candidate.run != nil && len(t.Overrides) > 0:
		err = failure.Input("the baseline and the candidate are both stored runs, so nothing is measured; remove the flags that set %s", t.Overrides[0].Path)
	case baseline.run != nil && candidate.run != nil && sameRun(&baseline.run.Record, &candidate.run.Record):
		err = failure.Input("the baseline and the candidate are the same run, %q; name another run as the candidate", baseline.run.Record.SubmissionID)
	case baseline.run == nil && candidate.run == nil && !t.Calibrate && overridden(t.Overrides, "deploy.url"):
		err = failure.Input("--set deploy.url would make the baseline and the candidate one server; give their URLs as --baseline and --candidate")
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

// start deploys a side. other is the record, or the draft, of the side that it is compared with.
func (t Trial) start(ctx context.Context, s *side, other *results.Record) (*liveSide, error) {
	if other.ModelRepo != "" {
		if err := t.chooseModel(ctx, s, other); err != nil {
			return nil, err
		}
	}
	session, run, err := openLive(ctx, s, t.Options, t.Rules.figures(true))
	s.run = run
	return session, unmeasured(s, err)
}

func (t Trial) measureAlone(ctx context.Context, s, stored *side) error {
	t.prepare(s)
	t.Options.Commits = stored.run.Record.DatasetCommits
	if w := s.scenario.Workload; s.url != "" && (w.Dataset+w.Trace != "" || len(w.Mix) > 0) {
		// The file of prompts may have changed, and nothing of it is sent before that is known.
		draft, err := t.draft(ctx, s)
		if err == nil {
			err = t.checkSides(s, draft, &stored.run.Record, "gpu", "simulated")
		}
		if err != nil {
			return err
		}
	}
	session, err := t.start(ctx, s, &stored.run.Record)
	if session == nil {
		return err
	}
	if err := t.checkSides(s, &s.run.Record, &stored.run.Record); err != nil {
		return errors.Join(err, session.Close())
	}
	_ = session.Measure(s.scenario.Sweep, s.scenario.Sweep.Repeats) // Close reports it
	return unmeasured(s, session.Close())
}

func (t Trial) draft(ctx context.Context, s *side) (*results.Record, error) {
	draft, err := pipeline.Draft(ctx, s.scenario, t.Options)
	if err != nil {
		return nil, fmt.Errorf("the %s: %w", s.name, err)
	}
	return draft, nil
}

// checkSides refuses a side's record that does not compare with the other's, in the kinds that are known by now.
func (t Trial) checkSides(s *side, own, other *results.Record, unknown ...string) error {
	if s.name != "baseline" {
		own, other = other, own
	}
	return checkComparable(own, other, slices.Concat(t.Rules.Allowed, unknown))
}

// prepare makes a side measure the loads that the requirements name, which are judged only at the end.
func (t Trial) prepare(s *side) {
	s.scenario.Gate.Require = nil
	sweep := &s.scenario.Sweep
	for _, rule := range t.Rules.Required {
		if len(sweep.Rates) > 0 && rule.At > 0 && !slices.Contains(sweep.Rates, rule.At) {
			sweep.Rates = append(sweep.Rates, rule.At)
		}
		if size := int(rule.At); size > 0 && float64(size) == rule.At && sweep.Rates == nil && !s.scenario.Workload.OnSchedule() {
			if len(sweep.BatchSizes) > 0 && !slices.Contains(sweep.BatchSizes, size) {
				sweep.BatchSizes = append(sweep.BatchSizes, size)
			}
			s.scenario.Gate.Require, sweep.MaxBatchSize = append(s.scenario.Gate.Require, rule.Text), max(sweep.MaxBatchSize, size)
		}
	}
	sweep.Skip = false
}
