package formats

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/servebench/servebench/results"
)

func exported(t *testing.T, write func(io.Writer, ...*results.Record) error, records ...*results.Record) string {
	t.Helper()
	var out bytes.Buffer
	if err := write(&out, records...); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// The expected texts are what Python's repr prints.
func TestPythonLiterals(t *testing.T) {
	for want, value := range map[string]any{
		`1.0`: 1.0, `0.0`: 0.0, `24096691200.0`: 24096691200.0, `0.0001`: 1e-4, `1.5e-05`: 1.5e-5, `1e+16`: 1e16, `-0.2`: -0.2,
		`"it's\n"`: "it's\n", `'\'"\\'`: `'"\`, `'é模\x1b\x9b\xa0\u202e\U000e0001\t'`: "é模\x1b\u009b\u00a0\u202e\U000e0001\t",
		`{'a': [None, True, 3], 'b': []}`: []field{{"a", []any{nil, true, 3}}, {"b", []any{}}},
	} {
		if got := python(value); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestPageHoldsValidPointsAndOneLineAKey(t *testing.T) {
	r := record("id", 2)
	r.ModelRepo, r.Simulated, r.Imported = "a\nstatus: deployed\x1b", true, &results.Import{Tool: "vllm"}
	r.Quality = results.Quality{NumBattles: 3, NumWins: 1.5, WinRatio: new(0.5), FamilyFriendlyScore: new(0.0)}
	want := `submission_id: id
num_battles: 3
num_wins: 1.5
family_friendly_score: 0.0
model_repo: a status: deployed ` + `
latencies: [{'batch_size': 4, 'throughput': 2.0, 'latency_mean': 2.0, 'latency_p50': None, 'latency_p90': None}]
is_internal_developer: False
win_ratio: 0.5
generation_params: {'temperature': None, 'top_p': None, 'min_p': None, 'top_k': None, 'presence_penalty': None, 'frequency_penalty': None, 'stopping_words': [], 'max_input_tokens': None, 'best_of': None, 'max_output_tokens': None}
simulated: True
imported: vllm
`
	if diff := cmp.Diff(want, exported(t, Page, r)); diff != "" {
		t.Error(diff)
	}
}

func TestCSVKeepsTextAsText(t *testing.T) {
	for name, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "\t=1": "' =1", "a;=1": "a;'=1",
		"a,\"b\"\r\n\x1b=c": `a,"b"   =c`, "org/model-7b": "org/model-7b", "模型": "模型",
	} {
		r := record("id", 2)
		r.ModelRepo, r.CeloRating, r.Imported = name, new(1258.5), &results.Import{Tool: "aiperf"}
		text, marked := strings.CutPrefix(exported(t, CSV, r, new(results.Record)), "\ufeff")
		rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
		if err != nil || len(rows) != 4 || marked != (name == "模型") {
			t.Fatalf("%v, with a byte order mark %t:\n%s", err, marked, text)
		}
		got := map[string]string{}
		for i, key := range rows[0] {
			got[key] = rows[1][i] + "|" + rows[2][i] + "|" + rows[3][i]
		}
		for key, want := range map[string]string{
			"model_repo": want + "|" + want + "|", "batch_size": "4|8|", "valid": "true|false|", "latency_mean": "2||", "failed": "0||",
			"ttft_p50": "||", "celo_rating": "1258.5|1258.5|", "imported": "aiperf|aiperf|", "stress_failed": "||",
		} {
			if got[key] != want {
				t.Errorf("%s is %q, want %q", key, got[key], want)
			}
		}
	}
}

func TestVLLMHasOnlyWhatWasMeasured(t *testing.T) {
	defer func(own *time.Location) { time.Local = own }(time.Local)
	time.Local = time.FixedZone("east", 2*60*60)
	r := &results.Record{
		SubmissionID: "id", ModelRepo: "org/m", Timestamp: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Workload: results.Workload{API: "chat"},
		Rates: []results.Point{{Rate: 1, Throughput: new(9.0)}, {
			Rate: 2.5, Arrival: "poisson", Valid: true, Requests: 101, Failed: 1, Throughput: new(2.0), LatencyP50: new(1.5), TTFTP99: new(0.25),
			InputTokensMean: new(10.0), OutputTokensMean: new(4.0), OutputTokensPerSecond: new(8.0),
		}},
	}
	var got map[string]any
	if err := json.Unmarshal([]byte(exported(t, VLLM, r)), &got); err != nil {
		t.Fatal(err)
	}
	want := map[string]any{
		"date": "20260102-050405", "endpoint_type": "openai-chat", "backend": "openai-chat", "label": "id", "model_id": "org/m", "num_prompts": 101.0,
		"arrival": "poisson", "request_rate": 2.5, "burstiness": 1.0, "max_concurrency": nil, "duration": 50.0, "completed": 100.0, "failed": 1.0,
		"total_input_tokens": 1000.0, "total_output_tokens": 400.0, "request_throughput": 2.0, "output_throughput": 8.0, "total_token_throughput": 28.0,
		"median_e2el_ms": 1500.0, "p99_ttft_ms": 250.0,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
