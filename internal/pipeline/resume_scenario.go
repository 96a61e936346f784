package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/scenarios"
)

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

// scenarioDifferences leaves out what changes no figure: deploy.force, and the name, which a copy takes from its file.
func scenarioDifferences(stored, given map[string]string) (differences []string) {
	keys := slices.Concat(slices.Collect(maps.Keys(stored)), slices.Collect(maps.Keys(given)))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if stored[key] != given[key] && key != "name" && key != "deploy.force" {
			differences = append(differences, fmt.Sprintf("%s (%.80s there, %.80s here)", key, cmp.Or(stored[key], "none"), cmp.Or(given[key], "none")))
		}
	}
	return differences
}

// checkHiddenValues lets a credential be renewed. Any other hidden value may be a setting.
func (j *job) checkHiddenValues(stored map[string]string, dir string) (notes []string, err error) {
	now := secret.Fingerprints(j.hiddenValues())
	for _, label := range slices.Sorted(maps.Keys(now)) {
		switch was := stored[label]; {
		case was == "" || was == now[label] || secret.IsCredential(label):
		case secret.Comparable(was, now[label]):
			return nil, failure.Input("the hidden value of %s differs from that of %s, so new figures would not belong in that run; start a new one", label, dir)
		default:
			notes = append(notes, fmt.Sprintf("The hidden value of %s could not be compared with the one that the run began with, whose fingerprint has another key.", label))
		}
	}
	return notes, nil
}
