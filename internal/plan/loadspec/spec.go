// Package loadspec owns the one description of a run's load and requests. It feeds the workload's
// hash, the record's load, and a gate that repeats a stored run.
package loadspec

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/target/kind"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// LoadSpec is the part of a scenario that shapes the load and the requests. It takes whole sections,
// so a new key in one of them is stored and repeated without an entry here.
type LoadSpec struct {
	// Model is the name that the user asked an attached server for; empty for the server's first.
	Model     string
	Params    scenarios.GenerationParams
	Formatter scenarios.Formatter
	// Workload has no headers, which may be one server's secrets.
	Workload scenarios.Workload
	Sweep    scenarios.Sweep
	Reward   scenarios.Endpoint
}

var sections = []string{"generation_params", "formatter", "workload", "sweep", "reward_model"}

// ShapesRequests reports a scenario's key that bears on what each request holds, and not on when it is sent.
func ShapesRequests(key string) bool {
	section, _, _ := strings.Cut(key, ".")
	return section != "sweep" && slices.Contains(sections, section) && !strings.HasPrefix(key, "workload.headers")
}

// Of takes the spec from a scenario of one run.
func Of(s *scenarios.Scenario) LoadSpec {
	spec := LoadSpec{Params: s.GenerationParams, Formatter: s.Formatter, Workload: s.Workload, Sweep: s.Sweep, Reward: s.RewardModel}
	// A run that repeats this load stores replies only if it is asked to.
	spec.Sweep.SaveReplies = false
	if spec.Workload.Headers = nil; kind.Of(s.Deploy.Target).Attached {
		spec.Model = s.Model
	}
	return spec
}

// Scenario sends this load, and has defaults for the rest.
func (l LoadSpec) Scenario() *scenarios.Scenario {
	s := scenarios.Default()
	s.Model, s.GenerationParams, s.Formatter, s.Workload, s.Sweep, s.RewardModel = l.Model, l.Params, l.Formatter, l.Workload, l.Sweep, l.Reward
	return s
}

// Describe writes the spec into a record. source and digest name the file of prompts and its rows.
func (l LoadSpec) Describe(r *results.Record, source, digest string) {
	r.GenerationParams, r.Formatter = results.GenerationParams(l.Params), new(results.Formatter(l.Formatter))
	r.Workload, r.Environment.WorkloadHash = l.requests(source), l.Hash(digest)
	text, _ := l.Scenario().Marshal() // it has no variants, whose values alone could fail
	r.Load = keysOf(text)
	if whole := l.wholeHash(digest); whole != r.Environment.WorkloadHash && r.Environment.Hidden != nil {
		r.Environment.Hidden[WholeHash] = secret.Fingerprint(whole)
	}
}

func (l LoadSpec) requests(source string) results.Workload {
	w := l.Workload
	return results.Workload{
		Source: source, API: w.API, Stream: w.Stream, Inputs: w.Inputs, Output: w.Output, Seed: w.Seed,
		InputSpread: w.InputSpread, OutputSpread: w.OutputSpread, SharedPrefix: w.SharedPrefix,
		Turns: w.Turns, ThinkTime: w.ThinkTime.Seconds(), ReusePrompts: w.ReusePrompts,
	}
}

// Hash covers what the requests hold, and not the salt or a file's name. Stored runs are matched
// by it, so a new part may be added only where it is set.
// It covers no hidden value, which could be guessed from it.
func (l LoadSpec) Hash(digest string) string {
	l.Workload.ExtraBody = PublicBody(l.Workload.ExtraBody)
	return l.wholeHash(digest)
}

// WholeHash labels the fingerprint of the hash that the first release gave a workload with hidden values.
const WholeHash = "workload_hash"

// Matches reports whether a stored hash is this spec's.
func (l LoadSpec) Matches(hash, digest string) bool {
	return hash == l.Hash(digest) || hash == l.wholeHash(digest)
}

// SameRequests compares two runs' hashes, of which one may cover hidden values.
func SameRequests(one, other results.Environment) bool {
	succeeds := func(later, earlier results.Environment) bool {
		return later.Hidden[WholeHash] != "" && later.Hidden[WholeHash] == secret.Fingerprint(earlier.WorkloadHash)
	}
	return one.WorkloadHash == other.WorkloadHash || succeeds(one, other) || succeeds(other, one)
}

// PublicBody returns extra_body with REDACTED for its hidden values, for use in a hash.
func PublicBody(body map[string]any) map[string]any {
	encoded, _ := json.Marshal(body) // validated, so it encodes
	var finder secret.Finder
	text := finder.ScenarioText(secret.BodyKey, string(encoded))
	if len(finder.Found) == 0 {
		return body
	}
	var public map[string]any
	_ = yaml.Unmarshal([]byte(text), &public) // it was just written
	return public
}

func (l LoadSpec) wholeHash(digest string) string {
	w := l.Workload
	parts := []any{l.requests(digest), l.Params, w.ExtraBody, l.Formatter, w.TraceSpeed, w.TraceStart, w.TraceEnd}
	// Ranking adds to each latency.
	if l.Reward.URL != "" {
		parts = append(parts, "ranked")
	}
	if w.JoinLines {
		parts = append(parts, "joined")
	}
	if further := furtherKeys(w); further != "" {
		parts = append(parts, further)
	}
	// The digest covers all that the classes send, wherever it was written.
	if len(w.Mix) > 0 {
		parts = []any{digest}
	}
	encoded, _ := json.Marshal(parts) // validated, so it encodes
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}

// furtherKeys is the text of the keys that are set and have no place of their own in the hash, so that a new key enters it unasked.
func furtherKeys(w scenarios.Workload) string {
	// The digest covers the files, as they were read.
	w.Dataset, w.DatasetColumn, w.Trace, w.TraceUnit = "", "", "", ""
	w.JoinLines, w.TraceSpeed, w.TraceStart, w.TraceEnd, w.ExtraBody = false, 0, 0, 0, nil
	w.API, w.Stream, w.Output, w.Seed, w.ReusePrompts = "", false, "", 0, false
	w.InputSpread, w.OutputSpread, w.SharedPrefix, w.Turns, w.ThinkTime = 0, 0, 0, 0, 0
	text, _ := yaml.Marshal(w) // validated, so it encodes
	if none, _ := yaml.Marshal(scenarios.Workload{}); string(text) == string(none) {
		return ""
	}
	return string(text)
}

// keysOf reads a spec's keys from a scenario's text. It checks none, so a file that the scenario names may be gone.
func keysOf(text []byte) results.Load {
	var file map[string]yaml.Node
	if yaml.Unmarshal(text, &file) != nil {
		return results.Load{}
	}
	load := results.Load{}
	if model := file["model"]; model.Value != "" {
		load["model"] = valueOf(&model)
	}
	for _, section := range sections {
		for entry := range slices.Chunk(file[section].Content, 2) {
			if key := section + "." + entry[0].Value; len(entry) == 2 && key != "workload.headers" {
				load[key] = valueOf(entry[1])
			}
		}
	}
	return load
}

// valueOf writes a value on one line, as an override takes it.
func valueOf(n *yaml.Node) string {
	switch {
	case n.Kind != yaml.ScalarNode:
		n.Style = yaml.FlowStyle
	case n.Style == 0:
		return n.Value
	default:
		n.Style = yaml.DoubleQuotedStyle
	}
	text, _ := yaml.Marshal(n) // it was read from valid text
	return strings.TrimSpace(string(text))
}

// Overrides gives a record's load as changes to a scenario. It takes only a spec's own keys, so that
// an edited record cannot choose a program or a server.
func Overrides(load results.Load) (overrides []scenarios.Override) {
	for _, key := range slices.Sorted(maps.Keys(load)) {
		section, _, _ := strings.Cut(key, ".")
		if key == "model" || slices.Contains(sections, section) && key != section && !strings.HasPrefix(key, "workload.headers") {
			value := load[key]
			if key == secret.MixKey && namesVariables(value) {
				value = secret.Redacted
			}
			overrides = append(overrides, scenarios.Override{Path: key, Value: value})
		}
	}
	return overrides
}

// namesVariables reports a mix with ${NAME} in a header. A record must not choose which of our variables are sent.
func namesVariables(mix string) bool {
	s, _ := scenarios.Default().With(scenarios.Override{Path: secret.MixKey, Value: mix}) // whoever applies it hears of its mistakes
	return slices.ContainsFunc(s.Classes(), func(class *scenarios.Scenario) bool {
		return strings.Contains(fmt.Sprint(class.Workload.Headers), "$")
	})
}
