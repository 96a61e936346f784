package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/scenarios"
)

// workDirComment starts the first line of a stored scenario whose server may use relative
// paths. They are relative to the original file, and not to the copy.
const workDirComment = "# The server's working folder was "

// StoredScenario is the scenario as a run's folder keeps it, without its secrets.
func (p Plan) StoredScenario() ([]byte, error) {
	text, err := p.Scenario.Marshal()
	if p.Given.WorkDir == "" || !p.Target.Uses("deploy.launcher") {
		return text, err
	}
	return append([]byte(workDirComment+strconv.QuoteToASCII(p.Given.WorkDir)+"\n"), text...), err
}

// StoredWorkDir reads Given.WorkDir back from a stored scenario.
func StoredWorkDir(stored []byte) string {
	line, _, _ := bytes.Cut(stored, []byte("\n"))
	quoted, _ := bytes.CutPrefix(line, []byte(workDirComment))
	dir, _ := strconv.Unquote(string(quoted)) // empty for any other line
	return dir
}

// StoredBaseline is a stored scenario's score.against, where a sibling's folder has taken the place of its name.
func StoredBaseline(stored []byte) string { return storedSettings(stored)["score.against"] }

// Differences names the keys in which a scenario is not the stored one.
func Differences(stored []byte, cell *scenarios.Scenario) []string {
	differences := scenarioDifferences(storedSettings(stored), settingsOf(cell))
	// The stored one also has the API or the output that its dataset chose.
	if len(differences) == 1 && cell.Workload.Dataset != "" {
		if p, err := Resolve(cell, Given{Unchecked: true}); err == nil {
			return scenarioDifferences(storedSettings(stored), settingsOf(p.Scenario))
		}
	}
	return differences
}

// settingsOf gives each key of a scenario as it is stored.
func settingsOf(s *scenarios.Scenario) map[string]string {
	text, _ := s.Marshal() // a cell has no variants, whose values alone could fail
	return storedSettings(text)
}

// storedSettings hides again, since an earlier release stored more.
func storedSettings(text []byte) map[string]string {
	var document yaml.Node
	settings := map[string]string{}
	if yaml.Unmarshal(text, &document) != nil || len(document.Content) == 0 {
		return settings
	}
	new(secret.Finder).Scenario("", document.Content[0])
	var add func(key string, n *yaml.Node)
	add = func(key string, n *yaml.Node) {
		if n.Kind == yaml.MappingNode && key != secret.BodyKey && key != secret.PatchKey {
			for pair := range slices.Chunk(n.Content, 2) {
				add(strings.TrimPrefix(key+"."+pair[0].Value, "."), pair[1])
			}
			return
		}
		// An empty list is stored, and reads back as none.
		if settings[key] = n.Value; len(n.Content) > 0 {
			var value any
			_ = n.Decode(&value) // it was read as YAML
			settings[key] = fmt.Sprint(value)
		}
	}
	add("", document.Content[0])
	return settings
}

// changeNoFigure are the keys that a resume may change. A copy takes its name from its file.
var changeNoFigure = []string{
	"name", "deploy.force", "deploy.slurm.time", "deploy.slurm.account", "deploy.ssh.lease", "deploy.ssh.binary", "deploy.ssh.forward_credentials",
}

func scenarioDifferences(stored, given map[string]string) (differences []string) {
	keys := slices.Concat(slices.Collect(maps.Keys(stored)), slices.Collect(maps.Keys(given)))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if stored[key] != given[key] && !slices.Contains(changeNoFigure, key) {
			differences = append(differences, fmt.Sprintf("%s (%.80s there, %.80s here)", key, cmp.Or(stored[key], "none"), cmp.Or(given[key], "none")))
		}
	}
	return differences
}
