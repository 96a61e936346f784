package history

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/io/textfile"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/results"
)

const maxScenarioBytes = 1 << 20

// explain says what else changed where a figure did.
func explain(changes []Change, runs []Run, differences func(before, after *results.Record) []results.Difference) {
	for i := range changes {
		change := &changes[i]
		before, after := runs[change.Around[0]], runs[change.Around[1]]
		if before.Commit != "" && after.Commit != "" && before.Commit != after.Commit {
			change.Commits = before.Commit + ".." + after.Commit
		}
		if differences != nil {
			change.Differences = differences(withoutPort(before.record), withoutPort(after.record))
		}
		ours, theirs := before.settings(), after.settings()
		if change.NoScenario = ours == nil || theirs == nil; !change.NoScenario {
			change.Differences = append(change.Differences, furtherDifferences(ours, theirs, change.Differences)...)
		}
	}
}

// withoutPort drops what differs in every local run.
func withoutPort(r *results.Record) *results.Record {
	copied, command := *r, r.Environment.ServerCommand
	if i := slices.Index(command, "--port"); i >= 0 && i+1 < len(command) {
		copied.Environment.ServerCommand = slices.Concat(command[:i], command[i+2:])
	}
	copied.Setup.URL = anyPort(serverOf(r))
	return &copied
}

// furtherDifferences lists the keys that differ, but for those that the records have shown.
func furtherDifferences(before, after map[string]string, shown []results.Difference) (found []results.Difference) {
	both := maps.Clone(before)
	maps.Copy(both, after)
	for _, key := range slices.Sorted(maps.Keys(both)) {
		d := results.Difference{Name: key, Baseline: cmp.Or(before[key], "none"), Candidate: cmp.Or(after[key], "none")}
		repeats := func(other results.Difference) bool {
			named := strings.HasSuffix(other.Name, key[strings.LastIndex(key, ".")+1:]) || key == "quantize.mode"
			return named && other.Baseline == d.Baseline && other.Candidate == d.Candidate || other.Name == "arguments" && key == "deploy.args"
		}
		if before[key] != after[key] && !slices.ContainsFunc(shown, repeats) {
			found = append(found, d)
		}
	}
	return found
}

// settings has the keys of the run's stored scenario, or is nil if it has none.
func (r Run) settings() map[string]string {
	for _, path := range r.copies {
		dir := filepath.Dir(path)
		// A copied record may lie beside some other scenario.
		_, err := os.Stat(filepath.Join(dir, "log.jsonl"))
		if filepath.Base(path) != runpath.Record || err != nil && filepath.Base(dir) != r.RunID && filepath.Base(dir) != r.ID {
			continue
		}
		var document yaml.Node
		text, err := textfile.Read(filepath.Join(dir, runpath.Scenario), maxScenarioBytes)
		if err != nil || yaml.Unmarshal(text, &document) != nil || len(document.Content) == 0 {
			continue
		}
		// An earlier release stored some secrets as they were.
		new(secret.Finder).Scenario("", document.Content[0])
		keys := map[string]string{}
		flatten(keys, "", document.Content[0])
		return keys
	}
	return nil
}

func flatten(keys map[string]string, key string, n *yaml.Node) {
	switch {
	case key == "name" || key == "tags" || key == "deploy.url": // labels, and what the series says
	case n.Kind == yaml.MappingNode:
		for i := 0; i+1 < len(n.Content); i += 2 {
			flatten(keys, strings.TrimPrefix(key+"."+n.Content[i].Value, "."), n.Content[i+1])
		}
	case n.Kind == yaml.ScalarNode:
		keys[key] = n.Value
	default:
		n.Style = yaml.FlowStyle
		text, _ := yaml.Marshal(n) // it was YAML
		keys[key] = strings.Join(strings.Fields(string(text)), " ")
	}
}
