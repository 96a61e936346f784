package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/endpoint"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/measure"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/plan/loadspec"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/target/kind"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

const earlierScoreNote = "A later scoring did not finish, so the family-friendly score is the earlier one. bench score --resume continues it."

// rescore adds the score stage to a stored run whose server still answers.
func rescore(ctx context.Context, path string, cell *scenarios.Scenario, options Options) (_ *results.Run, err error) {
	p, err := prepareChecked(ctx, cell, options, origin{})
	if err != nil {
		return nil, err
	}
	defer func() { err = p.progress.Public(err) }()
	connection, err := p.attach(ctx)
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	stored, err := results.Open(path)
	if err != nil {
		return nil, err
	}
	original, err := scenarios.Load(filepath.Join(stored.Dir, runpath.Scenario))
	if err != nil {
		return nil, err
	}
	if p.scorer.Elsewhere, err = otherServer(connection, &stored.Record); err != nil {
		return nil, err
	}
	run, err := runstore.Lock(stored, p.progress)
	if err != nil {
		return nil, err
	}
	defer run.Unlock()
	run.KeepNotes()
	// A judge that is down changes nothing. The record's reward model stays the one in its latencies.
	if err := p.scorer.CheckGraders(ctx, new(results.Record)); err != nil {
		return nil, err
	}
	settings, err := p.plan.Scenario.Marshal()
	if err == nil {
		err = run.WriteFile(runstore.RescoringFile, settings)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot save the scoring's settings: %w", err)
	}
	onlyScored := original.Stress.Skip && original.Sweep.Skip && len(original.Gate.Require) == 0
	err = p.scoreAgain(ctx, run, connection, onlyScored)
	return stored, errors.Join(err, run.Save(), runstore.WriteReport(stored))
}

// scoreAgain replaces a run's score stage. onlyScored says that the run has no other work.
func (p prepared) scoreAgain(ctx context.Context, run *runstore.Run, connection *endpoint.Endpoint, onlyScored bool) error {
	record, before := &run.Record, run.Record.Quality
	unfinished := func(s results.Stage) bool { return s.Status != results.StageOK && s.Status != results.StageSkipped }
	ours := func(s results.Stage) bool { return s.Name == measure.Score || s.Name == gradersStage }
	stoppedHere := slices.ContainsFunc(record.Stages, func(s results.Stage) bool { return ours(s) && unfinished(s) })
	// An unfinished stage would tell a gate that the run's own measuring stopped, so one is stored only if that is so.
	stages := new(slices.DeleteFunc(slices.Clone(record.Stages), ours))
	if stoppedHere {
		record.Stages, stages = *stages, &record.Stages
	}
	// Said at the start, so that it is also there after a kill.
	if p.plan.Scenario.Score.Judge.URL != "" && before.FamilyFriendlyScore != nil {
		p.progress.Note(earlierScoreNote)
	}
	alone := sequence{stages: stages, save: run.Save, progress: p.progress, planned: []string{measure.Score}}
	err := alone.runAll(ctx, stage{measure.Score, func(ctx context.Context) error {
		return p.scorer.Around(run, connection, func() error { return p.scorer.Score(ctx, connection, run) })
	}})
	if err == nil {
		record.Stages = *stages
	}
	if record.FamilyFriendly != before.FamilyFriendly {
		p.progress.DropNotes(earlierScoreNote)
	}
	record.Derive()
	if require.Rejudge(record) {
		p.progress.Log.Warn(fmt.Sprintf("the run's verdict is now %s: %s", record.Gate.Result, record.Gate.Summary))
	}
	// A run that only scored has passed now. Another has stages left for --resume, or keeps its outcome.
	if stoppedHere && onlyScored && record.Status != results.Failed && !slices.ContainsFunc(record.Stages, unfinished) {
		record.Outcome = results.OutcomePassed
	}
	return err
}

// otherServer refuses a server whose replies are plainly not the run's, and names one that is merely another.
func otherServer(server *endpoint.Endpoint, r *results.Record) (string, error) {
	address, model := secret.PublicURL(server.URLs[0]), endpoint.ShownName(server.Model.ID)
	base := func(url string) string {
		return strings.TrimSuffix(strings.TrimRight(secret.PublicURL(url), "/"), "/v1")
	}
	own := base(address) == base(r.Setup.URL) || r.Deployment != nil && base(address) == base(r.Deployment.URL)
	renamed := server.Model.ID != r.ModelRepo
	switch {
	case server.Simulated != r.Simulated:
		return "", failure.Input("only one of the run and the server at %s is simulated, so its replies do not belong in that run", address)
	case renamed && slices.ContainsFunc(server.Models, func(m loadgen.Model) bool { return m.ID == r.ModelRepo }):
		return "", failure.Input("the run measured %s, so replies of %s do not belong in it; score that one with --url alone", endpoint.ShownName(r.ModelRepo), model)
	case !own && len(server.Models) > 0 && !server.Listed():
		return "", failure.Input("%s serves %s and not %s; if that is the same model, name it with --model", address, server.ModelNames(), model)
	case !own || renamed:
		return model + " at " + address, nil
	}
	return "", nil
}

// scenarioOfServer keeps a stored run's way of making requests, and attaches to its server.
func scenarioOfServer(path string, overrides []scenarios.Override) (*scenarios.Scenario, error) {
	run, err := runstore.Open(path)
	if err != nil {
		return nil, err
	}
	if err := run.Record.CheckMeasured("be scored"); err != nil {
		return nil, failure.Input("%w", err)
	}
	if run.Record.Imported != nil {
		return nil, failure.Input("%s was imported, so its requests are unknown; score its server with --url alone", run.Dir)
	}
	settings := filepath.Join(run.Dir, runstore.RescoringFile)
	if _, err := os.Stat(settings); err != nil {
		settings = filepath.Join(run.Dir, runpath.Scenario)
	}
	stored, err := scenarios.Load(settings)
	if err != nil {
		return nil, err
	}
	attached := scenarios.Default()
	attached.Model, attached.Deploy = run.Record.ModelRepo, scenarios.Deploy{Target: kind.Attach, URL: plan.LiveURL(&run.Record), CACert: stored.Deploy.CACert}
	attached.GenerationParams, attached.Formatter, attached.Workload = stored.GenerationParams, stored.Formatter, stored.Workload
	attached.Workload.Mix = nil // scoring sends conversations of its own
	attached.RewardModel, attached.Score = stored.RewardModel, scoringAskedFor(stored.Score, overrides)
	attached.Workload.API, attached.Workload.Trace = run.Record.Workload.API, ""
	attached.Workload.TraceSpeed, attached.Workload.TraceStart, attached.Workload.TraceEnd, attached.Workload.TraceUnit = 0, 0, 0, ""
	if attached.Deploy.URL == "" && !changes(overrides, "deploy.url") {
		return nil, failure.Input("the server of %s is gone; give the --url at which the same model runs, or score its scenario", run.Dir)
	}
	changed, err := attached.With(overrides...)
	if err != nil {
		return nil, err
	}
	if changed.Score.Judge.URL != "" && replyRecipe(changed) != replyRecipe(attached) {
		return nil, failure.Input("the sampling, lengths, formatter, API and use of a reward model are those of %s, and a score with others does not belong in it; "+
			"score the server with --url alone", run.Dir)
	}
	return onlyCell(changed)
}

// replyRecipe is equal where the same model would reply alike.
func replyRecipe(s *scenarios.Scenario) string {
	body := loadspec.PublicBody(s.Workload.ExtraBody)                                                                 // a stored scenario lacks its secrets
	encoded, _ := json.Marshal([]any{s.GenerationParams, s.Formatter, s.Workload.API, body, s.RewardModel.URL != ""}) // validated, so it encodes
	return string(encoded)
}

// scoringAskedFor leaves out the half of a stored scoring that the overrides do not name, if they name the other.
func scoringAskedFor(s scenarios.Score, overrides []scenarios.Override) scenarios.Score {
	judging, comparing := changes(overrides, "score.judge.url"), changes(overrides, "score.against", "score.reference")
	if judging || comparing {
		s.Judge, s.Against, s.Reference = scenarios.Endpoint{}, "", false
	}
	if comparing && !judging {
		s.Rubric, s.FlaggedLabels, s.SafeLabels, s.WantedError = "", nil, nil, 0
	}
	return s
}

func onlyCell(scenario *scenarios.Scenario) (*scenarios.Scenario, error) {
	cells, err := scenario.Expand()
	if err != nil {
		return nil, err
	}
	return cells[0], nil
}
