package main

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/dev/testbed/fakehub"
	"github.com/servebench/servebench/internal/pipeline"
)

func TestPublishedWeightsAreNeverMadeTwice(t *testing.T) {
	hub := fakehub.Start()
	defer hub.Close()
	testbed.Setenv(t, testbed.StartMinIO(t).Env())
	files := map[string][]byte{"tokenizer.json": []byte("{}")}
	for name, content := range tinyModel() {
		files[name] = []byte(content)
	}
	hub.Put("org/tiny", false, files)

	// Each run is on a new machine, with empty caches.
	run := func(flags ...string) (result pipeline.Quantized, sourceFetched bool) {
		t.Helper()
		home := t.TempDir()
		testbed.Setenv(t, append(hub.Env(home), "BENCH_CACHE="+home))
		var fetched atomic.Bool
		hub.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
			if strings.HasPrefix(r.URL.Path, "/org/tiny/") && strings.HasSuffix(r.URL.Path, ".safetensors") {
				fetched.Store(true)
			}
			serve.ServeHTTP(w, r)
		})
		var stdout, stderr strings.Builder
		if code := execute(t.Context(), append([]string{"quantize", "org/tiny", "--json"}, flags...), &stdout, &stderr); code != 0 {
			t.Fatalf("exit %d\n%s", code, stderr.String())
		}
		if err := json.Unmarshal([]byte(stdout.String()), &result); err != nil {
			t.Fatal(err)
		}
		return result, fetched.Load()
	}

	first, fetched := run("--mode=fp8", "--s3=s3://models/bench", "--hub="+fakehub.Organization)
	want := "s3://models/bench/tiny/" + first.Key + "/ " + fakehub.Organization + "/tiny-FP8"
	published, private := hub.Repo(fakehub.Organization + "/tiny-FP8")
	if first.Reused || !fetched || strings.Join(first.Published, " ") != want || !private {
		t.Fatalf("%+v, private %t", first, private)
	}
	for _, store := range []string{"--s3=s3://models/bench", "--hub=" + fakehub.Organization} {
		again, fetched := run("--mode=fp8", store)
		weights, _ := os.ReadFile(filepath.Join(again.Path, "model.safetensors"))
		if !again.Reused || fetched || len(weights) == 0 || string(weights) != string(published["model.safetensors"]) {
			t.Errorf("%s: %+v, source fetched %t", store, again, fetched)
		}
	}
	if other, _ := run("--mode=none", "--s3=s3://models/bench"); other.Reused || len(other.Published) != 1 || other.Published[0] == first.Published[0] {
		t.Errorf("%+v", other)
	}
}
