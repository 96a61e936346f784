package history

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/results"
)

// leastOneOffs is how many values, each used once, show that a job makes up a new one every time.
const leastOneOffs = 3

// keyOf leaves out what only a look at all the runs can settle.
func keyOf(r *results.Record) Key {
	var cards []string
	for _, name := range slices.Sorted(maps.Keys(r.GPUCounts)) {
		cards = append(cards, fmt.Sprintf("%d x %s", r.GPUCounts[name], name))
	}
	key := Key{
		Variant: r.Setup.Variant, GPU: cmp.Or(strings.Join(cards, ", "), r.Setup.GPU),
		Replicas: max(r.Setup.Replicas, 1), WorkloadHash: r.Environment.WorkloadHash, Pattern: r.Load.Pattern(), Simulated: r.Simulated,
	}
	if r.Imported != nil {
		key.Imported = r.Imported.Tool
	}
	return key
}

// isProposed reports a pull request's run. A fork may call its branch main, so only a tag makes it a branch's own.
func isProposed(r *results.Record) bool { return r.Environment.PullRequest && r.Tags["branch"] == "" }

// divide splits groups by model, branch, name and URL.
func divide(groups map[Key][]Run) map[Key][]Run {
	by := func(field func(*Key) *string, values func([]Run) []string) {
		divided := map[Key][]Run{}
		for key, runs := range groups {
			for i, value := range values(runs) {
				*field(&key) = value
				divided[key] = append(divided[key], runs[i])
			}
		}
		groups = divided
	}
	by(func(k *Key) *string { return &k.Model }, lasting(func(r *results.Record) string { return r.ModelRepo }, anyFolder))
	by(func(k *Key) *string { return &k.Branch }, branches)
	by(func(k *Key) *string { return &k.Scenario }, lasting(func(r *results.Record) string { return r.Setup.Scenario }, anyNumber, anyName))
	by(func(k *Key) *string { return &k.URL }, lasting(serverOf, anyPort, anyAddress))
	return groups
}

// branches puts the runs from before any was recorded on the commonest, so that an upgrade ends no series.
func branches(runs []Run) []string {
	names, uses, commonest := make([]string, len(runs)), map[string]int{}, ""
	for i, run := range runs {
		if names[i] = cmp.Or(run.record.Tags["branch"], run.record.Environment.Branch); names[i] != "" {
			if uses[names[i]]++; uses[names[i]] > uses[commonest] {
				commonest = names[i]
			}
		}
	}
	for i := 0; i < len(names) && names[i] == ""; i++ {
		names[i] = commonest
	}
	return names
}

// lasting gives each run's value, or its pattern where the values of that pattern are new each time.
// One that keeps coming back is a series of its own; a job that is run again now and then makes none.
func lasting(valueOf func(*results.Record) string, patterns ...func(string) string) func([]Run) []string {
	return func(runs []Run) []string {
		values := make([]string, len(runs))
		for i, run := range runs {
			values[i] = valueOf(run.record)
		}
		for _, patternOf := range patterns {
			uses, oneOffs := map[string]int{}, map[string]int{}
			for _, value := range values {
				uses[value]++
			}
			for value, count := range uses {
				if count == 1 {
					oneOffs[patternOf(value)]++
				}
			}
			for i, value := range values {
				if pattern := patternOf(value); uses[value] < LeastRuns && uses[value]*leastOneOffs <= oneOffs[pattern] {
					values[i] = pattern
				}
			}
		}
		return values
	}
}

// numbered matches a date, a counter or a commit.
var numbered = regexp.MustCompile(`(?:\b[0-9a-f]{7,}\b|[0-9]+)(?:[-_.:T]?(?:\b[0-9a-f]{7,}\b|[0-9]+))*`)

func anyNumber(name string) string { return numbered.ReplaceAllString(name, "*") }

func anyName(string) string { return "*" }

func anyFolder(model string) string {
	if path.IsAbs(model) {
		return "*/" + path.Base(model)
	}
	return model
}

// serverOf is equal for the spellings of one server's URL.
func serverOf(r *results.Record) string {
	address := strings.TrimSuffix(strings.TrimRight(r.Setup.URL, "/"), "/v1")
	return strings.Replace(address, "://localhost:", "://127.0.0.1:", 1)
}

var port = regexp.MustCompile(`:[0-9]+(/|$)`)

func anyPort(address string) string { return port.ReplaceAllString(address, ":*$1") }

// anyAddress is for a container or pod, which gets another each time.
func anyAddress(address string) string {
	parsed, err := url.Parse(strings.Replace(anyPort(address), ":*", "", 1))
	if err != nil || !net.ParseIP(parsed.Hostname()).IsPrivate() {
		return address
	}
	return parsed.Scheme + "://*" + parsed.Path
}
