package fidelity

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/internal/weights/quantize"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

func TestRealModelLosesMoreWithFewerBits(t *testing.T) {
	testbed.LlamaServer(t)
	testbed.Program(t, "llama-quantize", "run `make llama`")
	// Greedy replies of the same model in transformers.
	var want struct {
		Greedy []struct {
			Prompt   string
			IDs      []int
			Logprobs []float64
		}
	}
	data, err := os.ReadFile("../../weights/quantize/testdata/smollm2.json")
	must(t, err)
	must(t, json.Unmarshal(data, &want))
	want.Greedy = want.Greedy[:2]
	o := Options{Tokens: 6}
	for _, g := range want.Greedy {
		o.Prompts = append(o.Prompts, g.Prompt)
	}
	// A fox takes three tokens, two of which llama-server does not report.
	o.Prompts = append(o.Prompts, "🦊🦊🦊🦊🦊🦊")

	path, f16 := filepath.Join(t.TempDir(), "reference.jsonl"), serveReal(t, "f16")
	must(t, Record(t.Context(), f16, path, o))
	reference, err := read[entry](path, referenceKind)
	must(t, err)
	for i, g := range want.Greedy {
		got, n := reference.items[i], min(len(g.IDs), o.Tokens)
		if len(got.IDs) < n || !slices.Equal(got.IDs[:n], g.IDs[:n]) ||
			!slices.EqualFunc(got.Logprobs[:n], g.Logprobs[:n], func(a, b float64) bool { return math.Abs(a-b) < 0.03 }) {
			t.Errorf("after %q: %v %v, and transformers gives %v %v", g.Prompt, got.IDs, got.Logprobs, g.IDs, g.Logprobs)
		}
	}
	if foxes := reference.items[len(want.Greedy)]; foxes.Text != "🦊🦊" || len(foxes.IDs) != 6 {
		t.Errorf("the foxes continue as %q %v", foxes.Text, foxes.IDs)
	}

	compare := func(side Side) results.Fidelity {
		f, err := Compare(t.Context(), side, path, filepath.Join(t.TempDir(), "progress.jsonl"), o)
		must(t, err)
		t.Logf("%s: agreement %.3f, log-probabilities off by %.4f", side.Model, *f.Agreement, *f.LogprobAbsDiff)
		return f
	}
	same, q8, q4 := compare(f16), compare(serveReal(t, "q8_0")), compare(serveReal(t, "q4_0"))
	if *same.Agreement != 1 || *q8.Agreement < *q4.Agreement {
		t.Error("the agreements are out of order")
	}
	if *same.LogprobAbsDiff > 1e-3 || *q8.LogprobAbsDiff < 1e-3 || *q4.LogprobAbsDiff < 2**q8.LogprobAbsDiff {
		t.Error("the differences are out of order")
	}
}

// serveReal starts llama-server with a penalty and without a prompt cache, which the requests must override.
func serveReal(t *testing.T, mode string) Side {
	t.Helper()
	models, err := hub.FromEnvironment()
	must(t, err)
	snapshot, err := models.Resolve(t.Context(), testbed.RealModel, "")
	if err != nil {
		testbed.Missing(t, testbed.RealModel, "connect to the Hugging Face Hub: "+err.Error())
	}
	must(t, snapshot.Fetch(t.Context(), nil))
	weights, err := quantize.Cached(t.Context(), quantize.Job{Source: snapshot.Dir, SourceID: testbed.RealModel + "@" + snapshot.Commit, Mode: mode})
	must(t, err)
	client, err := loadgen.NewClient(loadgen.Options{URL: testbed.ServeGGUF(t, weights.Path, "-c", "512", "-np", "1", "-fa", "off", "-ctk", "f32", "-ctv", "f32",
		"--repeat-penalty", "1.5", "--no-cache-prompt", "--cache-ram", "0")})
	must(t, err)
	return Side{client, mode}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
