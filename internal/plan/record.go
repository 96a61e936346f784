package plan

import (
	"cmp"
	"maps"
	"os"
	"os/user"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/host/cards"
	"github.com/servebench/servebench/internal/host/machine"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/results"
)

// Record is what a run starts with. version is bench's own, and command the command line that asks for the run.
func (p Plan) Record(version string, command []string, secrets secret.Set) results.Record {
	s, developer := p.Scenario, Developer()
	internal := strings.FieldsFunc(os.Getenv("BENCH_INTERNAL_DEVELOPERS"), func(r rune) bool { return r == ',' || r == ' ' })
	rule := results.DefaultEligibility()
	record := results.Record{
		Timestamp: time.Now().UTC().Truncate(time.Second), Simulated: p.Target.Simulated, Setup: p.Setup(),
		DeveloperUID: developer, IsInternalDeveloper: slices.Contains(internal, developer),
		ModelRepo: p.ModelName(), ModelName: s.ModelName,
		Environment: results.Environment{
			BenchVersion: version, GoVersion: runtime.Version(), Client: machine.Describe(), MaxClientLag: p.Given.MaxClientLag.Seconds(),
			Command: secrets.SparingWords().HideAll(new(secret.Finder).CommandLine(command)), Hidden: secret.Fingerprints(p.hiddenValues()),
		},
	}
	record.SetTags(s.Tags)
	describeCheckout(&record.Environment, s.Dir())
	if len(p.Given.Commits) > 0 {
		record.DatasetCommits = maps.Clone(p.Given.Commits)
	}
	record.SetStatus(results.Pending, "the run began")
	record.RewardModel = cmp.Or(secret.PublicURL(s.RewardModel.URL), results.NoRewardModel)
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
	p.DescribeLoad(&record, p.API())
	return record
}

// Setup is the part of the record that says what was measured.
func (p Plan) Setup() results.Setup {
	s := p.Scenario
	setup := results.Setup{Scenario: s.Name, Target: s.Deploy.Target, Engine: s.Deploy.Engine, URL: secret.PublicURL(s.Deploy.URL)}
	if !p.Target.Attached {
		setup.Quantization = s.Quantize.Mode
	}
	setup.Search = p.Searches()
	setup.SimSpeed = p.SimSpeed()
	if others := len(s.Deploy.Replicas); others > 0 {
		setup.Replicas = others + 1
	}
	if len(s.Variants) > 0 {
		setup.Variant = s.Variants[0].Name
	}
	if len(s.Deploy.GPUs) > 0 {
		setup.GPU, setup.HourlyPrice = s.Deploy.GPUs[0].Card, s.Deploy.GPUs[0].HourlyPrice
		setup.Cards = max(s.Deploy.GPUs[0].Count, 1) * max(setup.Replicas, 1)
		if card, _ := cards.Lookup(setup.GPU); setup.HourlyPrice == nil && card.HourlyPrice > 0 {
			setup.HourlyPrice = &card.HourlyPrice
		}
	}
	return setup
}

// Developer is whom the record and a cluster's objects name as the run's owner.
func Developer() string {
	if name := os.Getenv("BENCH_DEVELOPER"); name != "" {
		return name
	}
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return ""
}
