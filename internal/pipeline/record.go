package pipeline

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/host/machine"
	"github.com/servebench/servebench/internal/plan/loadspec"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

func (j *job) newRecord() results.Record {
	s := j.scenario
	developer := developerName()
	internal := strings.FieldsFunc(os.Getenv("BENCH_INTERNAL_DEVELOPERS"), func(r rune) bool { return r == ',' || r == ' ' })
	record := results.Record{
		Timestamp: time.Now().UTC().Truncate(time.Second),
		Simulated: s.Deploy.Target == "sim" || j.server != nil && j.server.simulated, Setup: setupOf(s),
		DeveloperUID: developer, IsInternalDeveloper: slices.Contains(internal, developer),
		ModelRepo: j.repoName(), ModelName: s.ModelName,
		Environment: results.Environment{BenchVersion: j.options.Version, GoVersion: runtime.Version(), Client: machine.Describe()},
	}
	if j.session != nil {
		record.Setup.Side = j.label
	}
	record.SetStatus(results.Pending, "the run began")
	rule := results.DefaultEligibility()
	record.Eligibility = &results.Eligibility{
		MinBattles:      *cmp.Or(s.Eligibility.MinBattles, &rule.MinBattles),
		MaxOutputTokens: *cmp.Or(s.Eligibility.MaxOutputTokens, &rule.MaxOutputTokens),
	}
	if !s.Sweep.Skip {
		record.SLO = &results.SLO{Limit: s.Sweep.SLO.Seconds(), Limits: results.Limits{}}
		for figure, limit := range s.Sweep.Limits {
			record.SLO.Limits[results.Figure(figure)] = limit.Seconds()
		}
	}
	record.Environment.Command = j.secrets.SparingWords().HideAll(scenarios.RedactCommand(j.options.Command))
	record.Environment.Hidden = secret.Fingerprints(j.hiddenValues())
	record.RewardModel = cmp.Or(publicURL(s.RewardModel.URL), results.NoRewardModel)
	record.Environment.Commit = commitOf(s.Dir())
	j.describeLoad(&record, j.api())
	return record
}

// repoName stands for the model in the record. A local one goes by its folder's name,
// which is the same on every machine.
func (j *job) repoName() string {
	if name := j.scenario.Model; j.scenario.Deploy.Target == "attach" || !isLocal(name) {
		return new(secret.Finder).URL(name)
	}
	return filepath.Base(j.scenario.Model)
}

func setupOf(s *scenarios.Scenario) results.Setup {
	setup := results.Setup{Scenario: s.Name, Target: s.Deploy.Target, Engine: s.Deploy.Engine, URL: publicURL(s.Deploy.URL)}
	if s.Deploy.Target != "attach" {
		setup.Quantization = s.Quantize.Mode
	}
	setup.Search = !s.Sweep.Skip && len(s.Sweep.BatchSizes)+len(s.Sweep.Rates) == 0 && s.Workload.Trace == ""
	setup.SimSpeed = simSpeed(s)
	if others := len(s.Deploy.Replicas); others > 0 {
		setup.Replicas = others + 1
	}
	if len(s.Variants) > 0 {
		setup.Variant = s.Variants[0].Name
	}
	if len(s.Deploy.GPUs) > 0 {
		setup.GPU, setup.HourlyPrice = s.Deploy.GPUs[0].Card, s.Deploy.GPUs[0].HourlyPrice
		setup.Cards = max(s.Deploy.GPUs[0].Count, 1) * max(setup.Replicas, 1)
		if card, _ := gpu.Lookup(setup.GPU); setup.HourlyPrice == nil && card.HourlyPrice > 0 {
			setup.HourlyPrice = &card.HourlyPrice
		}
	}
	return setup
}

func developerName() string {
	if name := os.Getenv("BENCH_DEVELOPER"); name != "" {
		return name
	}
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return ""
}

// loadSpec has the API that is really used, which may not be the one asked for.
func (j *job) loadSpec(api string) loadspec.LoadSpec {
	spec := loadspec.Of(j.scenario)
	spec.Model, spec.Workload.API = j.namedModel, api
	return spec
}

func (j *job) describeLoad(record *results.Record, api string) {
	j.loadSpec(api).Describe(record, j.workload.Name(), j.workload.Digest())
	record.Workload.Turns, _ = j.workload.Conversations()
}

func hashOf(parts []any) string {
	encoded, _ := json.Marshal(parts) // validated, so it encodes
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}

func (j *job) saveRecord() error {
	record := j.record
	record.Derive()
	record.SetWarnings(j.secrets.HideAll(j.notes))
	record.Warnings = j.secrets.HideAll(record.Warnings)
	for i := range record.CodedWarnings {
		record.CodedWarnings[i].Detail = j.secrets.Hide(record.CodedWarnings[i].Detail)
	}
	for i := range record.Stages {
		record.Stages[i].Reason = j.secrets.Hide(record.Stages[i].Reason)
	}
	return j.run.Save()
}
