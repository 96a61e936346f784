package loadspec

import (
	"cmp"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/io/textfile"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

const maxScenarioBytes = 1 << 20

// Recover gives a record without a load one: from the scenario in its run's folder, or else from its
// other keys and its command line. path is the folder or file that the record was read from.
func Recover(r *results.Record, path string) {
	if r.Load != nil {
		return
	}
	r.Load = fromFolder(path)
	bare := len(r.Load) == 0
	if bare {
		r.Load = fromRecord(r)
	}
	// The stored scenario also has a name that the server chose.
	if delete(r.Load, "model"); flagValue(r, "model") != "" {
		r.Load["model"] = strconv.Quote(r.ModelRepo)
	}
	if r.Workload.API != "" {
		r.Load["workload.api"] = r.Workload.API
	}
	points := r.Points()
	if len(points) == 0 {
		return
	}
	// A comparison sized its sides' points itself, and a bare record does not say what was asked for.
	if first := points[0]; !r.Setup.Search && first.Arrival != "trace" && (r.Setup.Side != "" || bare) {
		delete(r.Load, "sweep.duration")
		r.Load["sweep.requests"] = strconv.Itoa(slices.Concat(first.Repeats, points)[0].Requests)
	}
	if arrival := points[0].Arrival; arrival != "" && arrival != "trace" {
		r.Load["sweep.arrival"], r.Load["sweep.rates"] = arrival, cmp.Or(r.Load["sweep.rates"], "auto")
	}
	for _, point := range points {
		if len(point.Repeats) > 1 {
			r.Load["sweep.repeats"] = strconv.Itoa(len(point.Repeats))
		}
	}
}

func fromFolder(path string) results.Load {
	if filepath.Base(path) == runpath.Record {
		path = filepath.Dir(path)
	}
	// A copied record may lie beside some other scenario.
	if _, err := os.Stat(filepath.Join(path, "log.jsonl")); err != nil {
		return nil
	}
	text, _ := textfile.Read(filepath.Join(path, runpath.Scenario), maxScenarioBytes)
	return keysOf(text)
}

// onlyOnCommandLine maps flags to the keys that a record without a load has nowhere else.
var onlyOnCommandLine = map[string]string{
	"burstiness": "sweep.burstiness", "max-batch-size": "sweep.max_batch_size", "max-failure-rate": "sweep.max_failure_rate", "timeout": "sweep.timeout",
	"extra-body": "workload.extra_body", "trace-speed": "workload.trace_speed", "trace-start": "workload.trace_start", "trace-end": "workload.trace_end",
	"reward-model": "reward_model.url",
}

func fromRecord(r *results.Record) results.Load {
	spec, w := Of(scenarios.Default()), r.Workload
	if spec.Params = scenarios.GenerationParams(r.GenerationParams); r.Formatter != nil {
		spec.Formatter = scenarios.Formatter(*r.Formatter)
	}
	spec.Workload = scenarios.Workload{
		Stream: w.Stream, Inputs: w.Inputs, Output: w.Output, Seed: w.Seed, InputSpread: w.InputSpread, OutputSpread: w.OutputSpread,
		SharedPrefix: w.SharedPrefix, Turns: w.Turns, ThinkTime: seconds(w.ThinkTime), ReusePrompts: w.ReusePrompts,
	}
	if r.SLO != nil && len(r.SLO.All()) > 0 {
		spec.Sweep.SLO, spec.Sweep.Limits = seconds(r.SLO.Limit), map[string]time.Duration{}
		for figure, limit := range r.SLO.Limits {
			spec.Sweep.Limits[string(figure)] = seconds(limit)
		}
	}
	if len(r.Rates) > 0 && r.Rates[0].Arrival == "gamma" && r.Setup.Scenario == "" {
		spec.Sweep.Burstiness = 0.5
	}
	if r.RewardModel != results.NoRewardModel {
		spec.Reward.URL = r.RewardModel
	}
	var described results.Record
	spec.Describe(&described, "", "")
	load := described.Load
	for flag, key := range onlyOnCommandLine {
		if value := flagValue(r, flag); value != "" {
			load[key] = value
		}
	}
	return load
}

// flagValue is the last value that the run's command line gave a flag.
func flagValue(r *results.Record, flag string) (value string) {
	words := r.Environment.Command
	for i, word := range words {
		if joined, found := strings.CutPrefix(word, "--"+flag+"="); found {
			value = joined
		} else if word == "--"+flag && i+1 < len(words) {
			value = words[i+1]
		}
	}
	return value
}

func seconds(count float64) time.Duration {
	return time.Duration(math.Round(count * float64(time.Second)))
}
