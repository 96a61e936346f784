package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/plan/loadspec"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/store"
	"github.com/servebench/servebench/internal/target/kind"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Latest asks for the store's newest passing run that compares with the candidate and has the labels.
type Latest struct {
	Store  *store.Store
	Labels map[string]string
}

// againstLatest measures the candidate first, since only its record says for sure which workload and cards it had.
// The baseline is nil where there is none.
func (t Trial) againstLatest(ctx context.Context) (results.Verdict, []*results.Run, error) {
	candidate, err := openSide("candidate", t.Candidate, t.Overrides)
	if err == nil {
		err = t.Rules.Check()
	}
	measures := err == nil && candidate.run == nil
	switch {
	case err == nil && (candidate.storesPhases() || candidate.plansPhases() || overridden(t.Overrides, "sweep.phases")):
		err = errPhases
	case measures:
		err = t.measureOwnLoad(ctx, candidate)
	case err == nil && len(t.Overrides) > 0:
		err = failure.Input("the candidate is a stored run, so nothing is measured; remove the flags that set %s", t.Overrides[0].Path)
	case err == nil:
		err = candidate.checkBreakable(t.Rules.Required)
	}
	if err != nil {
		return results.Verdict{}, []*results.Run{nil, candidate.run}, err
	}
	baseline := &side{name: "baseline"}
	verdict, err := t.judgeAgainstLatest(ctx, baseline, candidate)
	if err == nil && measures {
		err = runstore.SaveVerdict(candidate.run, verdict)
	}
	return verdict, []*results.Run{baseline.run, candidate.run}, err
}

func (t *Trial) measureOwnLoad(ctx context.Context, s *side) error {
	model, err := t.loadForURL(ctx, s)
	if err == nil {
		err = s.checkBreakable(t.Rules.Required)
	}
	if err != nil {
		return err
	}
	own, _ := require.ParseAll(s.scenario.Gate.Require) // validated
	t.Rules.Required = slices.Concat(t.Rules.Required, own)
	t.prepare(s)
	session, err := t.start(ctx, s, model)
	if session == nil {
		return err
	}
	_ = session.Measure(s.scenario.Sweep, s.scenario.Sweep.Repeats) // Close reports it
	return unmeasured(s, session.Close())
}

// loadForURL gives a URL the load of the newest run that has the labels, and the workload if the flags set one. It returns that run's record.
func (t *Trial) loadForURL(ctx context.Context, s *side) (model *results.Record, err error) {
	if model = new(results.Record); s.url == "" {
		return model, nil
	}
	if err := s.complete(&side{url: s.url}, t.Overrides); err != nil {
		return nil, err
	}
	draft, err := t.draft(ctx, s)
	if err != nil {
		return nil, err
	}
	query := store.Query{Labels: map[string]string{}}
	for _, key := range []string{"gpu", "model"} {
		if value := draft.Labels()[key]; value != "" {
			query.Labels[key] = value
		}
	}
	maps.Copy(query.Labels, t.Latest.Labels)
	if slices.ContainsFunc(t.Overrides, func(o scenarios.Override) bool { return loadspec.ShapesRequests(o.Path) }) {
		query.Workload = draft.Environment.WorkloadHash
	}
	newest, err := t.Latest.Store.Latest(ctx, query)
	if newest == nil || err != nil {
		return model, err
	}
	loadspec.Recover(&newest.Record, newest.Dir)
	t.Options.Commits = newest.Record.DatasetCommits
	if err := s.complete(&side{name: "baseline", run: newest}, t.Overrides); err != nil {
		return nil, err
	}
	// The run continues that one's series.
	setup := newest.Record.Setup
	if s.scenario.Name = cmp.Or(s.scenario.Name, setup.Scenario); len(s.scenario.Deploy.GPUs) == 0 && setup.GPU != "" && kind.Of(setup.Target).Attached {
		s.scenario.Deploy.GPUs = []scenarios.GPU{{Card: setup.GPU}}
	}
	return &newest.Record, nil
}

func (t Trial) judgeAgainstLatest(ctx context.Context, baseline, candidate *side) (verdict results.Verdict, err error) {
	from := t.Latest.Store
	if baseline.run, err = from.Latest(ctx, store.Query{Labels: t.Latest.Labels, Like: &candidate.run.Record, Besides: candidate.run.Record.ID()}); err != nil {
		return verdict, err
	}
	if baseline.run == nil {
		return t.withoutBaseline(ctx, candidate)
	}
	loadspec.Recover(&baseline.run.Record, baseline.run.Dir)
	// Samples may be large, and are needed only for a percentile that the record lacks.
	if t.addPercentiles(baseline, candidate) != nil {
		if err := errors.Join(from.Fetch(ctx, baseline.run), t.addPercentiles(baseline, candidate)); err != nil {
			return verdict, err
		}
	}
	c, err := compare(&baseline.run.Record, &candidate.run.Record, t.Rules, onlyLook)
	return c.Verdict, err
}

// withoutBaseline still fails a candidate that broke or misses a requirement.
func (t Trial) withoutBaseline(ctx context.Context, candidate *side) (results.Verdict, error) {
	record := &candidate.run.Record
	if err := t.addPercentiles(candidate, candidate); err != nil {
		return results.Verdict{}, err
	}
	c := newComparison(new(results.Record), record, t.Rules, onlyLook)
	c.Verdict = require.Judge(record, t.Rules.Required)
	if broke, err := c.judgeFault(); broke || c.Result != results.Pass {
		return c.Verdict, err
	}
	wanted := "this model, workload, load and GPU"
	if len(t.Latest.Labels) > 0 {
		wanted += ", and " + results.LabelText(t.Latest.Labels)
	}
	c.Result, c.Summary = results.NoBaseline, fmt.Sprintf("Nothing was compared: the store %s has no other passing run with %s.", t.Latest.Store.Location, wanted)
	// A change of workload must not pass for a first night.
	other, err := t.Latest.Store.Latest(ctx, store.Query{Labels: t.Latest.Labels, Besides: record.ID()})
	if other != nil {
		loadspec.Recover(&other.Record, other.Dir)
		c.Summary += fmt.Sprintf(" The newest passing run, %s, differs in %s.", other.Record.ID(), unlikeness(&other.Record, record))
	}
	return c.Verdict, err
}

// unlikeness names what keeps a run from being another's baseline.
func unlikeness(baseline, candidate *results.Record) string {
	var parts []string
	found, kinds := differing(baseline, candidate)
	for i, difference := range found {
		if kinds[i] != "" || difference.Name == "model" {
			parts = append(parts, fmt.Sprintf("%s (%s against %s)", difference.Name, difference.Baseline, difference.Candidate))
		}
	}
	if len(parts) == 0 {
		return "its loads, variant or GPU"
	}
	return strings.Join(parts, ", ")
}
