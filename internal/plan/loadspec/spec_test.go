package loadspec

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

func repeated(t *testing.T, load results.Load) LoadSpec {
	t.Helper()
	s := scenarios.Default()
	s.Deploy.Target = "attach"
	s, err := s.With(Overrides(load)...)
	if err != nil {
		t.Fatal(err)
	}
	return Of(s)
}

func TestARecordRepeatsItsLoad(t *testing.T) {
	spec := Of(scenarios.Default())
	spec.Model, spec.Params.StoppingWords, spec.Params.Temperature = "'a: #b", []string{"\n", "null"}, new(0.0)
	spec.Formatter.BotTemplate, spec.Formatter.UserTemplate, spec.Formatter.PromptTemplate = "", " {message}\n\n", "null"
	spec.Workload.ExtraBody = map[string]any{"nested": map[string]any{"grammar": "two\nlines", "off": false}, "top_k": nil}
	spec.Sweep.Rates, spec.Sweep.Arrival, spec.Sweep.Burstiness, spec.Sweep.Precision, spec.Sweep.MaxTime = []float64{}, "gamma", 2, 0.01, time.Hour
	spec.Sweep.SLO, spec.Sweep.Limits = 0, map[string]time.Duration{"ttft_p90": 250 * time.Millisecond}
	var record results.Record
	spec.Describe(&record, "synthetic", "")
	if again := repeated(t, record.Load); !reflect.DeepEqual(again, spec) {
		t.Errorf("got  %+v\nwant %+v", again, spec)
	}
}

func TestNoSecretIsStored(t *testing.T) {
	s := scenarios.Default()
	s.Workload.Headers, s.Workload.ExtraBody = map[string]string{"X-Team": "hush-hush"}, map[string]any{"api_key": "hush-hush"}
	s.RewardModel.URL = "http://127.0.0.1:1/classify?team=hush-hush"
	var record results.Record
	Of(s).Describe(&record, "", "")
	for key, value := range record.Load {
		if strings.Contains(value, "hush") {
			t.Errorf("%s: %s", key, value)
		}
	}
}

func TestARecordSetsOnlyTheLoad(t *testing.T) {
	if got := Overrides(results.Load{"deploy.command": "[x]", "workload": "{headers: {A: b}}", "workload.headers.A": "b"}); got != nil {
		t.Error(got)
	}
}

func TestReleasedRunsKeepTheirHashes(t *testing.T) {
	for _, name := range []string{"closed-loop", "open-loop"} {
		for _, path := range []string{filepath.Join("../../../results/testdata/format-1", name), "a copy"} {
			run, err := results.Open(filepath.Join("../../../results/testdata/format-1", name))
			if err != nil {
				t.Fatal(err)
			}
			Recover(&run.Record, path)
			spec := repeated(t, run.Record.Load)
			if got, want := spec.Hash(""), run.Record.Environment.WorkloadHash; got != want {
				t.Errorf("%s from %s: %s, want %s", name, path, got, want)
			}
		}
	}
}

func TestABareRecordsLoadComesFromItsCommandLine(t *testing.T) {
	record := results.Record{
		ModelRepo: "big", Setup: results.Setup{Search: true}, Rates: []results.Point{{Rate: 3, Arrival: "gamma"}}, SLO: &results.SLO{Limits: results.Limits{"ttft_p99": 0.5}},
		Environment: results.Environment{Command: strings.Fields(`bench sweep --model big --rates auto --burstiness=0.2 --max-batch-size 256 --extra-body {"user":"u"}`)},
	}
	Recover(&record, "baseline.json")
	got := repeated(t, record.Load)
	want := scenarios.Default().Sweep
	want.Rates, want.Arrival, want.Burstiness, want.MaxBatchSize = []float64{}, "gamma", 0.2, 256
	want.SLO, want.Limits = 0, map[string]time.Duration{"ttft_p99": 500 * time.Millisecond}
	if got.Model != "big" || got.Workload.ExtraBody["user"] != "u" || !reflect.DeepEqual(got.Sweep, want) {
		t.Errorf("%+v", got)
	}
}

func TestAHashCoversNoHiddenValueAndStillMatchesTheRelease(t *testing.T) {
	t.Setenv("BENCH_FINGERPRINT_KEY", "0123456789abcdef0123456789abcdef")
	describe := func(token int) results.Environment {
		spec := Of(scenarios.Default())
		spec.Params.MaxInputTokens, spec.Params.MaxOutputTokens, spec.Workload.API, spec.Workload.Output = 8, 2, "completions", "forced"
		spec.Workload.ExtraBody = map[string]any{"user": "MARKusr12", "api_token": token}
		record := results.Record{Environment: results.Environment{Hidden: map[string]string{}}}
		spec.Describe(&record, "synthetic", "")
		return record.Environment
	}
	// What the release stored for the first of these.
	released := results.Environment{WorkloadHash: "8535c07faef190f5"}
	same, other := describe(918273), describe(918274)
	if same.WorkloadHash != other.WorkloadHash || !SameRequests(released, same) || SameRequests(other, released) {
		t.Errorf("got %+v and %+v", same, other)
	}
}

func TestARecordsMixNamesNoVariable(t *testing.T) {
	for mix, repeated := range map[string]bool{
		`[{name: a, weight: 1, headers: {X-Priority: "1"}}]`:  true,
		`[{name: a, weight: 1, headers: {X-Own: "${HOME}"}}]`: false,
	} {
		if got := Overrides(results.Load{"workload.mix": mix})[0].Value; (got == mix) != repeated {
			t.Errorf("%s is repeated as %s", mix, got)
		}
	}
}
