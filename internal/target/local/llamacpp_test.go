package local_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/target/local"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/internal/weights/quantize"
)

// Reaching the model also shows that the real server accepts all our flags.
func TestRealLlamaServerDiesOnABadModel(t *testing.T) {
	testbed.LlamaServer(t)
	t.Parallel()
	spec := llamaSpec("--log-colors", "on")
	spec.ModelPath, spec.ReadyTimeout = filepath.Join(t.TempDir(), "bad.gguf"), patience
	_, err := local.Start(t.Context(), spec, nil)
	if !errors.Is(err, failure.ErrInput) {
		t.Errorf("for a missing file, err = %v", err)
	}

	if err := os.WriteFile(spec.ModelPath, []byte("these are not weights"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = local.Start(t.Context(), spec, nil)
	wantError(t, err, "ended before it was ready (exit status 1)", "failed to load model")
	if strings.ContainsRune(err.Error(), '\x1b') || strings.Contains(err.Error(), "[0m") {
		t.Errorf("escape codes in %q", err)
	}
}

func realModel(t *testing.T) string {
	t.Helper()
	testbed.LlamaServer(t)
	client, err := hub.FromEnvironment()
	if err != nil {
		t.Fatal(err)
	}
	snapshot, err := client.Resolve(t.Context(), testbed.RealModel, "main")
	if err == nil {
		err = snapshot.Fetch(t.Context(), nil)
	}
	if err != nil {
		testbed.Missing(t, testbed.RealModel, "make the Hugging Face Hub reachable: "+err.Error())
	}
	model, err := quantize.Cached(t.Context(), quantize.Job{Source: snapshot.Dir, SourceID: snapshot.Repo + "@" + snapshot.Commit, Mode: "q8_0"})
	if err != nil {
		t.Fatal(err)
	}
	return model.Path
}

func TestRealLlamaServerServesWhatWasAsked(t *testing.T) {
	spec := llamaSpec("--threads", "1")
	spec.ModelPath = realModel(t)
	t.Setenv("LLAMA_API_KEY", "would-refuse-every-request")
	server := start(t, spec)
	if server.EngineVersion() == "" || status(server.URL()+"/metrics") != http.StatusOK {
		t.Errorf("version %q, or no /metrics", server.EngineVersion())
	}

	var slots []struct {
		Context int `json:"n_ctx"`
	}
	reply, err := http.Get(server.URL() + "/slots")
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if err := json.NewDecoder(reply.Body).Decode(&slots); err != nil || len(slots) != 6 || slots[0].Context < 122 {
		t.Errorf("slots %v, want 6 of at least 122 tokens (%v)", slots, err)
	}

	for range 2 {
		if model, cached := complete(t, server.URL()); model != "org/model" || cached != 0 {
			t.Errorf("%q answered, with %d tokens from a cache", model, cached)
		}
	}
	if err := server.Stop(t.Context()); err != nil || status(server.URL()+"/health") != 0 {
		t.Errorf("it still answers, or Stop = %v", err)
	}
}

func TestRealLlamaServerCachesPrefixesWhenAsked(t *testing.T) {
	spec := llamaSpec("--threads", "1")
	spec.ModelPath, spec.PrefixCache = realModel(t), true
	server := start(t, spec)
	complete(t, server.URL())
	if _, cached := complete(t, server.URL()); cached == 0 {
		t.Error("the same prompt was computed again")
	}
}

// The model was trained for 8192 tokens.
func TestRealLlamaServerWithTooShortAContextIsRefused(t *testing.T) {
	spec := llamaSpec("--threads", "1")
	spec.ModelPath, spec.MaxBatchSize, spec.BestOf, spec.MaxInputTokens = realModel(t), 1, 1, 8192
	server, err := local.Start(t.Context(), spec, nil)
	if err == nil {
		_ = server.Stop(t.Context())
	}
	wantError(t, err, "8192 tokens of context", "needs 8214")
}

func complete(t *testing.T, url string) (model string, cachedTokens int) {
	t.Helper()
	const request = `{"prompt": "The three primary colours of light are", "max_tokens": 2, "temperature": 0}`
	reply, err := http.Post(url+"/v1/completions", "application/json", strings.NewReader(request))
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	var body struct {
		Model   string
		Timings struct {
			Cached int `json:"cache_n"`
		}
	}
	if err := json.NewDecoder(reply.Body).Decode(&body); err != nil || reply.StatusCode != http.StatusOK {
		t.Fatalf("status %d, %v", reply.StatusCode, err)
	}
	return body.Model, body.Timings.Cached
}
