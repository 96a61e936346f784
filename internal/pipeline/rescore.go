package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/gate/require"
	"github.com/servebench/servebench/internal/plan/loadspec"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

const earlierScoreNote = "A later scoring did not finish, so the family-friendly score is the earlier one. bench score --resume continues it."

// rescore adds the score stage to a stored run whose server still answers.
func rescore(ctx context.Context, path string, cell *scenarios.Scenario, options Options) (*results.Run, error) {
	j := newJob(cell, options, false)
	if err := j.check(); err != nil {
		return nil, j.labelled(err)
	}
	if err := j.attach(ctx); err != nil {
		return nil, j.labelled(err)
	}
	defer j.server.close()
	run, err := results.Open(path)
	if err != nil {
		return nil, err
	}
	original, err := scenarios.Load(filepath.Join(run.Dir, scenarioFile))
	if err := cmp.Or(err, j.checkSameModel(&run.Record)); err != nil {
		return nil, j.labelled(err)
	}
	if err := j.adopt(run); err != nil {
		return nil, err
	}
	defer j.unlock()
	j.keepNotes()
	record, before := j.record, j.record.Quality
	unfinished := func(s results.Stage) bool { return s.Status != results.StageOK && s.Status != results.StageSkipped }
	ours := func(s results.Stage) bool { return s.Name == scoreStage || s.Name == gradersStage }
	// A judge that is down changes nothing. The record's reward model stays the one in its latencies.
	err = j.checkGraders(ctx)
	if record.RewardModel = before.RewardModel; err != nil {
		return nil, j.labelled(err)
	}
	if err := j.saveRescoring(); err != nil {
		return nil, err
	}
	stoppedHere := slices.ContainsFunc(record.Stages, func(s results.Stage) bool { return ours(s) && unfinished(s) })
	stages := record.Stages
	record.Stages = slices.DeleteFunc(slices.Clone(stages), ours)
	// An unfinished stage would tell a gate that the run's own measuring stopped, so one is stored only if that is so.
	if !stoppedHere {
		j.save = func() error {
			defer func(running []results.Stage) { record.Stages = running }(record.Stages)
			record.Stages = stages
			return j.saveRecord()
		}
	}
	// Said at the start, so that it is also there after a kill.
	if j.graders.judge != nil && before.FamilyFriendlyScore != nil {
		j.note(earlierScoreNote)
	}
	err = j.runAll(ctx, []stage{{scoreStage, j.score}})
	if err != nil && !stoppedHere {
		record.Stages = stages
	}
	if record.FamilyFriendly != before.FamilyFriendly {
		j.dropNotes(earlierScoreNote)
	}
	if record.Derive(); require.Rejudge(record) {
		j.log.Warn(fmt.Sprintf("the run's verdict is now %s: %s", record.Gate.Result, record.Gate.Summary))
	}
	// A run that only scored has passed now. Another has stages left for --resume, or keeps its outcome.
	onlyScored := original.Stress.Skip && original.Sweep.Skip && len(original.Gate.Require) == 0
	if stoppedHere && onlyScored && record.Status != results.Failed && !slices.ContainsFunc(record.Stages, unfinished) {
		record.Outcome = results.OutcomePassed
	}
	return run, j.labelled(errors.Join(err, j.saveRecord(), writeReport(run)))
}

// checkSameModel refuses a server whose replies are plainly not the run's, and notes one that is merely another.
func (j *job) checkSameModel(r *results.Record) error {
	s, address := j.server, publicURL(j.scenario.Deploy.URL)
	base := func(url string) string { return strings.TrimSuffix(strings.TrimRight(publicURL(url), "/"), "/v1") }
	own := base(address) == base(r.Setup.URL) || r.Deployment != nil && base(address) == base(r.Deployment.URL)
	renamed := s.model.ID != r.ModelRepo
	switch {
	case s.simulated != r.Simulated:
		return failure.Input("only one of the run and the server at %s is simulated, so its replies do not belong in that run", address)
	case renamed && slices.ContainsFunc(s.models, func(m loadgen.Model) bool { return m.ID == r.ModelRepo }):
		return failure.Input("the run measured %s, so replies of %s do not belong in it; score that one with --url alone", shownName(r.ModelRepo), shownName(s.model.ID))
	case !own && len(s.models) > 0 && !s.lists(s.models):
		return failure.Input("%s serves %s and not %s; if that is the same model, name it with --model", address, s.modelNames(), shownName(s.model.ID))
	case !own || renamed:
		j.graders.elsewhere = shownName(s.model.ID) + " at " + address
	}
	return nil
}

func (j *job) saveRescoring() error {
	settings, err := j.scenario.Marshal()
	if err == nil {
		err = j.writeFile(rescoringFile, settings)
	}
	if err != nil {
		return fmt.Errorf("cannot save the scoring's settings: %w", err)
	}
	return nil
}

// scenarioOfServer keeps a stored run's way of making requests, and attaches to its server.
func scenarioOfServer(path string, overrides []scenarios.Override) (*scenarios.Scenario, error) {
	run, err := openStored(path)
	if err != nil {
		return nil, err
	}
	if run.Record.Imported != nil {
		return nil, failure.Input("%s was imported, so its requests are unknown; score its server with --url alone", run.Dir)
	}
	settings := filepath.Join(run.Dir, rescoringFile)
	if _, err := os.Stat(settings); err != nil {
		settings = filepath.Join(run.Dir, scenarioFile)
	}
	stored, err := scenarios.Load(settings)
	if err != nil {
		return nil, err
	}
	attached := scenarios.Default()
	attached.Model, attached.Deploy = run.Record.ModelRepo, scenarios.Deploy{Target: "attach", URL: liveURL(&run.Record), CACert: stored.Deploy.CACert}
	attached.GenerationParams, attached.Formatter, attached.Workload = stored.GenerationParams, stored.Formatter, stored.Workload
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
	return hashOf([]any{s.GenerationParams, s.Formatter, s.Workload.API, loadspec.PublicBody(s.Workload.ExtraBody), s.RewardModel.URL != ""})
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
