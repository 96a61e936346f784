package monitor

import (
	"context"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/sim"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/internal/weights/quantize"
	"github.com/servebench/servebench/results"
)

// underLoad describes a window in which that many requests are kept in flight.
func underLoad(t *testing.T, m *Monitor, client *http.Client, root, body string, inFlight int, seconds float64) *results.ServerUsage {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	defer workers.Wait()
	defer cancel()
	for range inFlight {
		workers.Go(func() {
			for range 1000 {
				request, _ := http.NewRequestWithContext(ctx, http.MethodPost, root+"/v1/completions", strings.NewReader(body))
				request.Close = true
				reply, err := client.Do(request)
				if err != nil {
					return
				}
				_, _ = io.Copy(io.Discard, reply.Body)
				_ = reply.Body.Close()
			}
		})
	}
	usage := described(m, measure("s", 1, seconds)).Server
	if usage == nil {
		t.Fatal("no figures", m.Notes())
	}
	return usage
}

func TestTheSimulatorsQueueAndPreemptions(t *testing.T) {
	card, _ := gpu.Lookup("a100")
	simulate := func(config sim.Config, check func(*testing.T, *results.ServerUsage)) {
		synctest.Test(t, func(t *testing.T) {
			config.Card, config.Parameters = card, 24e9
			server, err := sim.New(config)
			if err != nil {
				t.Fatal(err)
			}
			defer server.Close()
			dial := testbed.Serve(t, server)
			m := start(t, Options{MetricsURLs: []string{"http://sim"}, dial: dial})
			client := &http.Client{Transport: &http.Transport{DialContext: dial}}
			check(t, underLoad(t, m, client, "http://sim", `{"prompt":"a b c","max_tokens":400,"ignore_eos":true}`, 6, 60))
		})
	}
	simulate(sim.Config{MaxSequences: 4}, func(t *testing.T, u *results.ServerUsage) {
		near(t, "running", u.RunningMean, 4, 0.2)
		near(t, "waiting", u.WaitingMean, 2, 0.2)
		near(t, "preemptions", u.Preemptions, 0, 0)
		null(t, "prefix hits", u.PrefixHitRate)
	})
	simulate(sim.Config{KVTokens: 1024}, func(t *testing.T, u *results.ServerUsage) {
		near(t, "the fullest KV cache", u.KVUseMax, 1, 0.15)
		if u.Preemptions == nil || *u.Preemptions == 0 {
			t.Error("six replies of 400 tokens in a cache of 1024 were not preempted")
		}
	})
}

func TestRealLlamaServersQueue(t *testing.T) {
	root := serveLlama(t)
	m := start(t, Options{MetricsURLs: []string{root}})
	u := underLoad(t, m, http.DefaultClient, root, `{"prompt":"Once","max_tokens":1500,"ignore_eos":true}`, 5, 10)
	if u.Engine != "llamacpp" {
		t.Errorf("the engine is %q", u.Engine)
	}
	near(t, "running in two slots", u.RunningMean, 2, 0.5)
	near(t, "waiting", u.WaitingMean, 3, 0.7)
	null(t, "what llama.cpp does not tell", u.KVUseMean, u.Preemptions, u.PrefixHitRate)
	noted(t, m, "")
}

func serveLlama(t *testing.T) (root string) {
	t.Helper()
	program := testbed.LlamaServer(t)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	client, err := hub.FromEnvironment()
	must(err)
	snapshot, err := client.Resolve(t.Context(), testbed.RealModel, "")
	if err != nil {
		testbed.Missing(t, testbed.RealModel, "connect to the Hugging Face Hub: "+err.Error())
	}
	must(snapshot.Fetch(t.Context(), nil))
	model, err := quantize.Cached(t.Context(), quantize.Job{Source: snapshot.Dir, SourceID: testbed.RealModel + "@" + snapshot.Commit, Mode: "q8_0"})
	must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	must(listener.Close())
	server := exec.CommandContext(t.Context(), program, "-m", model.Path, "--host", host, "--port", port,
		"-c", "4096", "-np", "2", "-t", "1", "--threads-http", "8", "--metrics", "--no-warmup", "--offline")
	must(server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	root = "http://" + listener.Addr().String()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if reply, err := http.Get(root + "/health"); err == nil {
			if reply.Body.Close(); reply.StatusCode == http.StatusOK {
				return root
			}
		}
	}
	t.Fatal("llama-server did not become ready")
	return ""
}
