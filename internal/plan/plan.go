// Package plan resolves a scenario of one run into everything that the stages need to know of it.
package plan

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/timespan"
	"github.com/servebench/servebench/internal/plan/loadspec"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/target/kind"
	"github.com/servebench/servebench/internal/weights"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Plan is a run before it starts. It never changes: the methods that begin with With return another.
type Plan struct {
	// Scenario is the plan's own copy, with the settings that follow from its dataset.
	Scenario *scenarios.Scenario
	Target   kind.Kind
	Given    Given
	// Env holds the server's variables as they are sent. The scenario keeps each ${NAME}, and is stored so.
	Env   map[string]string
	Load  Load
	Score Score
	// Notes are warnings about the scenario itself.
	Notes []string
}

// Given is what a plan takes from outside its scenario. Resolve fills in what is missing from this process's
// variables, so a plan's own Given makes the same plan on another machine.
type Given struct {
	// Salt keeps the prompts from being those of any other run.
	Salt uint64
	// WorkDir is where a server of ours starts, if not in the scenario's folder.
	WorkDir string
	// Revision is the commit that a resumed run began with.
	Revision string
	// Commits pins Hub datasets, by the names that the scenario gives them. Resolve adds to it.
	Commits map[string]string
	// Draw reaches the Hub for them. Without it only the cache is read.
	Draw Draw `json:"-"`
	// MaxClientLag is zero unless the user has set it.
	MaxClientLag time.Duration
	// Variables are those that the scenario refers to, and GraderKeys the keys of the endpoints that it names.
	Variables, GraderKeys map[string]string
	Baseline              Baseline
	// Names are not secrets, whatever key they resemble.
	Names []string
	// Unchecked skips the checks of keys and of the baseline, where nothing is sent or another process has made them.
	Unchecked bool
}

// Outline is a plan for which nothing has been read. It answers what follows from the scenario's keys alone.
func Outline(cell *scenarios.Scenario) Plan {
	return Plan{Scenario: new(*cell), Target: kind.Of(cell.Deploy.Target)}
}

// Resolve reads the files that the scenario names, and uses no network but Given.Draw. After an error the plan still knows its Secrets.
func Resolve(cell *scenarios.Scenario, given Given) (Plan, error) {
	p := Outline(cell)
	p.Given, p.Notes = given, unexpanded(cell)
	if given.Commits == nil {
		p.Given.Commits = map[string]string{}
	}
	p.Given.WorkDir = cmp.Or(given.WorkDir, cell.Deploy.WorkDir, cell.Dir())
	p.Given.GraderKeys = graderKeys(cell, given.GraderKeys)
	p.Load.askedModel = loadspec.Of(cell).Model
	expanded := expand(cell, given.Variables)
	p.Load.Headers, p.Env, p.Given.Variables = expanded.headers, expanded.env, expanded.used
	if !given.Unchecked {
		if err := cmp.Or(expanded.err, p.checkSecrets(), p.readClientLag(), p.findBaseline()); err != nil {
			return p, err
		}
	}
	if err := p.loadWorkload(); err != nil {
		return p, err
	}
	return p, p.loadConversations()
}

func (p *Plan) readClientLag() error {
	text := os.Getenv("BENCH_MAX_CLIENT_LAG")
	if text == "" {
		return nil
	}
	lag, err := timespan.Parse(text)
	if err != nil || lag <= 0 {
		return failure.Input("BENCH_MAX_CLIENT_LAG must be a duration above zero, such as 50ms")
	}
	p.Given.MaxClientLag = lag
	return nil
}

func (p Plan) with(change func(*scenarios.Scenario)) Plan {
	p.Scenario = new(*p.Scenario)
	change(p.Scenario)
	return p
}

// WithModel names the model that an attached server turned out to have.
func (p Plan) WithModel(name string) Plan {
	return p.with(func(s *scenarios.Scenario) { s.Model = name })
}

// WithAPI settles the API.
func (p Plan) WithAPI(api string) Plan {
	return p.with(func(s *scenarios.Scenario) { s.Workload.API = api })
}

// WithSweep measures other loads.
func (p Plan) WithSweep(sweep scenarios.Sweep) Plan {
	return p.with(func(s *scenarios.Scenario) { s.Sweep = sweep })
}

// WithNewPrompts has the same workload under another salt.
func (p Plan) WithNewPrompts() (Plan, error) {
	p = p.with(func(*scenarios.Scenario) {})
	p.Given.Salt++
	err := p.loadWorkload()
	return p, err
}

// Labels tell apart the runs of a matrix: by card and variant, then by the number of cards, and then by their order.
func Labels(cells []*scenarios.Scenario) []string {
	setups := make([]results.Setup, len(cells))
	for i, cell := range cells {
		setups[i] = Outline(cell).Setup()
	}
	labels, seen := make([]string, len(cells)), map[string]int{}
	for i, setup := range setups {
		card := setup.GPU
		if slices.ContainsFunc(setups, func(other results.Setup) bool { return other.GPU == setup.GPU && other.Cards != setup.Cards }) {
			card = fmt.Sprintf("%dx %s", setup.Cards, card)
		}
		labels[i] = strings.TrimSpace(card + " " + setup.Variant)
		seen[labels[i]]++
		if count := seen[labels[i]]; count > 1 {
			labels[i] += fmt.Sprintf(" #%d", count)
		}
	}
	return labels
}

// ModelName stands for the model in the record. A local one goes by its folder's name, which is the same on every machine.
func (p Plan) ModelName() string {
	if name := p.Scenario.Model; p.Target.Attached || !weights.IsLocal(name) {
		return new(secret.Finder).URL(name)
	}
	return filepath.Base(p.Scenario.Model)
}

// Weights says which weights the run serves.
func (p Plan) Weights() weights.Spec {
	s := p.Scenario
	return weights.Spec{
		Source: s.Model, Revision: cmp.Or(p.Given.Revision, s.Revision), Name: p.ModelName(),
		Quantize: s.Quantize, Publish: s.Publish, WorkDir: p.Given.WorkDir, Engine: s.Deploy.Engine,
	}
}

// Requirements are those of the scenario's gate.
func (p Plan) Requirements() []require.Rule {
	rules, _ := require.ParseAll(p.Scenario.Gate.Require) // validated
	return rules
}
