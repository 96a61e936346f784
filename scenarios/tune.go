package scenarios

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/results"
)

// Tune sets up bench tune. Other commands ignore it.
type Tune struct {
	// Scenario keys, each with the values to try. Without set or args, the engine's default space is searched.
	Set map[string][]*JSON `yaml:"set,omitempty"`
	// The server's flags, each with the values to try; "" gives the flag alone, and null leaves it out.
	Args map[string][]*JSON `yaml:"args,omitempty"`
	// What a candidate must meet, beside gate.require.
	Require []string `yaml:"require,omitempty"`
	// throughput, the default, cost or energy.
	Objective string `yaml:"objective,omitempty"`
	// The most trials, the starting point among them; by default 12. The confirmation's starts come on top.
	MaxStarts int `yaml:"max_starts,omitempty"`
	// The time allowed, with the confirmation.
	MaxTime time.Duration `yaml:"max_time,omitempty"`
	// The confirmation's rounds, which double if they do not decide; by default 4.
	Rounds int `yaml:"rounds,omitempty"`
}

// MaxCandidates bounds the combinations of a tuning's values.
const MaxCandidates = 5000

var (
	flagName = regexp.MustCompile(`^--?[^\s=-][^\s=]*$`)
	// judgingKeys say how a candidate is judged, so changing one would win without serving more.
	judgingKeys = []string{"tune", variantsKey, "gate", "score", "stress", "sweep"}
)

func (c checker) tune() {
	t := c.Tune
	if t.Objective != "" {
		c.oneOf("tune.objective", t.Objective, "objective", results.Objectives)
	}
	c.require(t.MaxStarts == 0 && !c.Gives("tune.max_starts") || 2 <= t.MaxStarts && t.MaxStarts <= 200, "tune.max_starts", "must be from 2 to 200, not %d", t.MaxStarts)
	c.require(t.Rounds == 0 && !c.Gives("tune.rounds") || 2 <= t.Rounds && t.Rounds <= 100, "tune.rounds", "must be from 2 to 100, not %d", t.Rounds)
	c.optionalTime("tune.max_time", t.MaxTime)
	c.requirements("tune.require", t.Require)
	candidates := 1
	for section, settings := range map[string]map[string][]*JSON{"tune.set": t.Set, "tune.args": t.Args} {
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			path, values := join(section, name), settings[name]
			candidates = min(candidates*max(len(values), 1), MaxCandidates+1)
			c.require(len(values) > 0, path, "needs a list of values, such as [32, 64]")
			texts := make([]string, len(values))
			for i, value := range values {
				texts[i] = value.text()
			}
			slices.Sort(texts)
			c.require(len(slices.Compact(texts)) == len(values), path, "lists a value twice; keep one")
			if section == "tune.args" {
				c.require(flagName.MatchString(name), path, "must be one flag, such as --max-num-seqs")
				continue
			}
			c.require(!slices.ContainsFunc(judgingKeys, func(key string) bool { return within(name, key) || within(key, name) }), path,
				"says how candidates are judged, so it must be the same for all; set it outside tune")
			for _, value := range values {
				scratch := &Scenario{origins: origins{}}
				scratch.apply(c.tunedChanges(name, value, c.problems), c.problems)
			}
		}
	}
	c.require(candidates <= MaxCandidates, "tune", "has more than the limit of %d candidates; list fewer values", MaxCandidates)
}

func (j *JSON) text() string {
	if j == nil {
		return "null"
	}
	return string(*j)
}

// tunedChanges count as written where their list is, so that paths are relative to its file and mistakes name its line.
func (s *Scenario) tunedChanges(key string, value *JSON, problems *Problems) []change {
	at := s.origins.of(join("tune.set", key))
	return parseOverrides([]Override{{key, value.text()}}, func(string) origin { return at }, problems)
}

// Tuned returns the scenario's only run, with one value for each of some keys and flags. A flag replaces the one in deploy.args.
func (s *Scenario) Tuned(set, args map[string]*JSON) (*Scenario, error) {
	var problems Problems
	tuned := s.clone()
	tuned.dropTune()
	for _, key := range slices.Sorted(maps.Keys(set)) {
		tuned.applyCommandLine(s.tunedChanges(key, set[key], &problems), &problems)
	}
	cells := tuned.expand(&problems)
	if len(cells) > 1 {
		problems.add(s.origins.of(""), "", "expands to %d runs, and a tuning starts from one; pick it with --set deploy.gpus=GPU and --set variants=", len(cells))
	}
	if err := problems.err(); err != nil {
		return nil, err
	}
	deploy := &cells[0].Deploy
	for flag, value := range args {
		if value == nil && len(deploy.withoutFlag(deploy.Command, flag)) < len(deploy.Command) {
			problems.add(s.origins.of(join("tune.args", flag)), join("tune.args", flag), "cannot be left out while deploy.command has it; move it to deploy.args")
		}
		deploy.Args = deploy.withoutFlag(deploy.Args, flag)
	}
	deploy.Args = append(deploy.Args, TunedWords(args)...)
	checker{cells[0], &problems}.target(nil)
	return cells[0], problems.err()
}

// dropTune keeps the section out of runs, which it does not describe.
func (s *Scenario) dropTune() {
	s.Tune = Tune{}
	s.origins.forget("tune")
}

// TunedWords are what flags add to the end of a server's command line.
func TunedWords[Value ~string](args map[string]*Value) (words []string) {
	for _, flag := range slices.Sorted(maps.Keys(args)) {
		switch value := args[flag]; {
		case value == nil:
		case *value == "":
			words = append(words, flag)
		default:
			words = append(words, flag, string(*value))
		}
	}
	return words
}

func (d *Deploy) withoutFlag(args []string, flag string) (others []string) {
	for i := 0; i < len(args); i++ {
		name, _, attached := strings.Cut(args[i], "=")
		if !IsFlag(name) || !engine.Named(d.Engine).SameFlag(name, flag) {
			others = append(others, args[i])
			continue
		}
		for !attached && i+1 < len(args) && !IsFlag(args[i+1]) {
			i++
		}
	}
	return others
}

// IsFlag tells a flag from a value, which may be a negative number.
func IsFlag(word string) bool {
	_, err := strconv.ParseFloat(word, 64)
	return err != nil && strings.HasPrefix(word, "-")
}
