package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/sim"
)

// One server on loopback is also the proxy for every other host, so no request leaves this machine.
func TestEachServerGetsOnlyItsOwnKeyOnEveryRoute(t *testing.T) {
	simulator, err := sim.New(sim.Config{Model: "m", Parameters: 1e6, TTFT: time.Millisecond, ITL: time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	defer simulator.Close()
	var seen sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen.Store(r.Host+r.URL.Path, true)
		want := map[string]string{"other.invalid": "Bearer bench-key", "judge.invalid": "", "locked.invalid": ""}
		key, known := want[r.Host]
		if !known {
			key = "Bearer openai-key"
		}
		if got := r.Header.Get("Authorization"); got != key {
			t.Errorf("%s%s got %q, want %q", r.Host, r.URL.Path, got, key)
		}
		if r.Host == "locked.invalid" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		simulator.ServeHTTP(w, r)
	}))
	defer server.Close()
	bench := func(benchKey, line string) string {
		cmd := exec.CommandContext(t.Context(), "bench", strings.Fields(strings.ReplaceAll(line, "LOCAL", server.URL)+" --input-tokens 8 --output-tokens 2")...)
		cmd.Dir = t.TempDir()
		cmd.Env = []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + cmd.Dir, "GORACE=atexit_sleep_ms=0", "HTTP_PROXY=" + server.URL,
			"OPENAI_API_KEY=openai-key", "OPENAI_BASE_URL=http://base.invalid/v1", "BENCH_API_KEY=" + benchKey,
		}
		output, _ := cmd.CombinedOutput()
		return string(output)
	}
	for _, line := range []string{
		"sweep --url LOCAL --url http://other.invalid --batch-sizes 2 --requests 4",
		"sweep --url http://other.invalid --url LOCAL --batch-sizes 2 --requests 4",
		"gate --baseline http://base.invalid --candidate http://other.invalid --batch-sizes 1 --requests 4 --rounds 2 --max-rounds 2",
		"score --url http://other.invalid --judge http://judge.invalid --samples 1",
		"score --url http://other.invalid --against http://judge.invalid --prompts 2 --tokens 2",
	} {
		t.Log(bench("bench-key", line))
	}
	for _, route := range strings.Fields("other.invalid/metrics other.invalid/tokenize other.invalid/v1/completions base.invalid/v1/completions judge.invalid/v1/models") {
		if _, asked := seen.Load(route); !asked {
			t.Errorf("%s was never asked", route)
		}
	}
	if output := bench("", "stress --url http://locked.invalid"); !strings.Contains(output, "set BENCH_API_KEY, since OPENAI_API_KEY goes only") {
		t.Errorf("a 401 gave: %s", output)
	}
}
