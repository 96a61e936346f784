package gate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/plan/loadspec"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/results"
)

// trait is something about a run. Runs that differ in one of a kind are not compared unless that kind is allowed.
type trait struct{ name, kind, value string }

func traits(r *results.Record) []trait {
	var cards []string
	for _, name := range slices.Sorted(maps.Keys(r.GPUCounts)) {
		cards = append(cards, fmt.Sprintf("%d x %s", r.GPUCounts[name], name))
	}
	env, host := r.Environment, r.Environment.Client
	// Tools differ in what they call throughput, so two tools' imports are as unlike as an import and a run.
	tool := "bench"
	if r.Imported != nil {
		tool = r.Imported.Tool + ", imported"
	}
	all := []trait{
		{"measuring tool", "imported", tool},
		{"simulated", "simulated", fmt.Sprint(r.Simulated)}, {"GPU", "gpu", cmp.Or(strings.Join(cards, ", "), r.Setup.GPU)},
		{"model", "", r.ModelRepo}, {"model revision", "", r.ModelRevision}, {"quantization", "", r.Setup.Quantization},
		{"target", "", r.Setup.Target}, {"URL", "", r.Setup.URL}, {"engine", "", r.Setup.Engine}, {"engine version", "", env.EngineVersion},
		{"image", "", env.Image}, {"driver", "", env.Driver}, {"bench version", "", env.BenchVersion},
		{"client", "", fmt.Sprintf("%s, %d cores", host.CPU, host.Cores)},
	}
	load := r.Load
	if len(r.Rates) > 0 || load["sweep.rates"] != "" {
		all = append(all, trait{"arrival", "workload", load["sweep.arrival"]}, trait{"burstiness", "workload", load.Burstiness()})
	}
	all = append(all, trait{"start", "workload", cmp.Or(load["sweep.start"], "staggered")})
	all = append(all, trait{"max_in_flight", "workload", load["sweep.max_in_flight"]}, trait{"cancel", "workload", load.HangUp().String()})
	// The source is named by the workload's hash, since a file may be renamed or changed.
	workload := r.Workload
	workload.Source = ""
	for _, settings := range []any{r.GenerationParams, workload} {
		var fields map[string]json.RawMessage
		encoded, _ := json.Marshal(settings)
		_ = json.Unmarshal(encoded, &fields) // it was a struct
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if value := string(fields[name]); value != "null" {
				all = append(all, trait{name, "workload", strings.Trim(value, `"`)})
			}
		}
	}
	return all
}

// differing lists the traits that two runs do not share, with the kind of each.
func differing(baseline, candidate *results.Record) (found []results.Difference, kinds []string) {
	ours, theirs := traits(baseline), traits(candidate)
	valueIn := func(all []trait, name string) string {
		if i := slices.IndexFunc(all, func(t trait) bool { return t.name == name }); i >= 0 {
			return cmp.Or(all[i].value, "none")
		}
		return "none"
	}
	for _, t := range slices.Concat(ours, theirs) {
		if t.name == "burstiness" && (burstinessUnknown(baseline) || burstinessUnknown(candidate)) {
			continue
		}
		if difference := (results.Difference{Name: t.name, Baseline: valueIn(ours, t.name), Candidate: valueIn(theirs, t.name)}); difference.Baseline != difference.Candidate &&
			!slices.Contains(found, difference) {
			found, kinds = append(found, difference), append(kinds, t.kind)
		}
	}
	one, other := baseline.Environment.WorkloadHash, candidate.Environment.WorkloadHash
	if !loadspec.SameRequests(baseline.Environment, candidate.Environment) && one != "" && other != "" && !slices.Contains(kinds, "workload") {
		found, kinds = append(found, behindHashes(baseline, candidate)), append(kinds, "workload")
	}
	hidden, hiddenKinds := hiddenDifferences(baseline, candidate)
	return append(found, hidden...), append(kinds, hiddenKinds...)
}

func burstinessUnknown(r *results.Record) bool {
	return r.Load["sweep.arrival"] == "gamma" && r.Load.Burstiness() == ""
}

// behindHashes names what makes two hashes differ, where the runs' loads show it.
func behindHashes(baseline, candidate *results.Record) results.Difference {
	keys := slices.Concat(slices.Sorted(maps.Keys(baseline.Load)), slices.Sorted(maps.Keys(candidate.Load)))
	for _, key := range keys {
		hashed := strings.HasPrefix(key, "formatter.") || strings.HasPrefix(key, "workload.trace_") || key == secret.BodyKey || key == secret.MixKey
		if ours, theirs := baseline.Load[key], candidate.Load[key]; hashed && ours != theirs {
			// A load that was recovered from an earlier release's scenario may hold secrets.
			if finder := new(secret.Finder); key == secret.BodyKey {
				ours, theirs = finder.ScenarioText(key, ours), finder.ScenarioText(key, theirs)
			}
			return results.Difference{Name: key, Baseline: cmp.Or(ours, "none"), Candidate: cmp.Or(theirs, "none")}
		}
	}
	return results.Difference{
		Name:     "prompts, formatter or extra body",
		Baseline: baseline.Workload.Source + " " + baseline.Environment.WorkloadHash, Candidate: candidate.Workload.Source + " " + candidate.Environment.WorkloadHash,
	}
}

// Differences lists what two runs did not share, their figures aside.
func Differences(baseline, candidate *results.Record) []results.Difference {
	found, _ := differing(baseline, candidate)
	ours, theirs := arguments(baseline), arguments(candidate)
	only := func(words, others []string) string {
		return cmp.Or(strings.Join(slices.DeleteFunc(slices.Clone(words), func(word string) bool { return slices.Contains(others, word) }), " "), "none")
	}
	if one, other := only(ours, theirs), only(theirs, ours); one != other {
		found = append(found, results.Difference{Name: "arguments", Baseline: one, Candidate: other})
	}
	return found
}

// arguments joins each flag of the server's command with its values.
func arguments(r *results.Record) (joined []string) {
	for _, word := range r.Environment.ServerCommand {
		if strings.HasPrefix(word, "-") || len(joined) == 0 {
			joined = append(joined, word)
		} else {
			joined[len(joined)-1] += " " + word
		}
	}
	return joined
}

func checkComparable(baseline, candidate *results.Record, allowed []string) error {
	found, kinds := differing(baseline, candidate)
	var refused, remedies []string
	for i, difference := range found {
		if kinds[i] != "" && !slices.Contains(allowed, kinds[i]) {
			refused = append(refused, fmt.Sprintf("%s (%s against %s)", difference.Name, difference.Baseline, difference.Candidate))
			remedies = append(remedies, kinds[i])
		}
	}
	if len(refused) == 0 {
		return checkCardsWereFree(allowed, baseline, candidate)
	}
	return failure.Input("the runs cannot be compared: they differ in %s; if that is what you are testing, give --allow-difference %s",
		strings.Join(refused, ", "), strings.Join(distinct(remedies), ","))
}
