package monitor

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/results"
)

func watching(t *testing.T, handler http.Handler, roots ...string) *Monitor {
	t.Helper()
	return start(t, Options{MetricsURLs: roots, Headers: http.Header{"Authorization": {"Bearer key"}}, dial: testbed.Serve(t, handler)})
}

func TestEachEnginesNames(t *testing.T) {
	// In a page, X stands for a count that grows, and X0 for ten times that.
	for name, c := range map[string]struct {
		page string
		want results.ServerUsage
	}{
		"vLLM with two engines and an old name beside the new": {`# TYPE vllm:num_requests_running gauge
vllm:num_requests_running{engine="0",model_name="a \"b\" {c}"} 3.0
vllm:num_requests_running{engine="1",model_name="a \"b\" {c}"} 3.0
vllm:num_requests_waiting{engine="0"} 2.0
vllm:num_requests_waiting_by_reason{engine="0",reason="capacity"} 2.0
vllm:kv_cache_usage_perc{engine="0"} 0.2
vllm:kv_cache_usage_perc{engine="1"} 0.4
vllm:gpu_cache_usage_perc{engine="0"} 0.2
vllm:num_preemptions_total{engine="0"} 7.0
vllm:num_preemptions_created{engine="0"} 1.7e+09
vllm:prefix_cache_hits_total{engine="0"} X
vllm:prefix_cache_queries_total{engine="0"} X0
vllm:external_prefix_cache_hits_total{engine="0"} X0`, results.ServerUsage{
			Engine: "vllm", RunningMean: new(6.0), RunningMax: new(6.0), WaitingMean: new(2.0), WaitingMax: new(2.0), KVUseMean: new(0.3), KVUseMax: new(0.3),
			Preemptions: new(0.0), PrefixHitRate: new(0.1),
		}},
		"vLLM that speculates": {`vllm:spec_decode_num_drafts_total{engine="0"} X
vllm:spec_decode_num_drafts_total{engine="1"} X
vllm:spec_decode_num_draft_tokens_total{engine="0"} X0
vllm:spec_decode_num_draft_tokens_total{engine="1"} X0
vllm:spec_decode_num_accepted_tokens_total{engine="0"} X0
vllm:spec_decode_num_accepted_tokens_total{engine="1"} 7
vllm:spec_decode_num_accepted_tokens_per_pos_total{engine="0",position="0"} X`,
			results.ServerUsage{Engine: "vllm", Speculates: true, AcceptanceLength: new(6.0), AcceptanceRate: new(0.5)}},
		"vLLM that finds nothing to draft": {"vllm:spec_decode_num_drafts_total 0.0\nvllm:spec_decode_num_accepted_tokens_total 0.0", results.ServerUsage{Engine: "vllm", Speculates: true}},
		"llama.cpp that does not": {`llamacpp:spec_decode_num_drafts_total 0
llamacpp:spec_decode_num_draft_tokens_total 0
llamacpp:spec_decode_num_accepted_tokens_total 0`, results.ServerUsage{Engine: "llamacpp"}},
		"SGLang that speculates": {`sglang:spec_accept_length{dp_rank="0",tp_rank="0"} 2
sglang:spec_accept_length{dp_rank="0",tp_rank="1"} 2
sglang:spec_accept_length{dp_rank="1",tp_rank="0"} 3
sglang:spec_accept_rate{dp_rank="0",tp_rank="0"} 0.4`, results.ServerUsage{Engine: "sglang", Speculates: true, AcceptanceLength: new(2.5), AcceptanceRate: new(0.4)}},
		"SGLang that does not": {"sglang:spec_accept_length 0\nsglang:spec_accept_rate 0", results.ServerUsage{Engine: "sglang"}},
		"old vLLM": {"vllm:gpu_cache_usage_perc 0.5\r\nvllm:gpu_prefix_cache_hits_total X\r\nvllm:gpu_prefix_cache_queries_total X0\r\n",
			results.ServerUsage{Engine: "vllm", KVUseMean: new(0.5), KVUseMax: new(0.5), PrefixHitRate: new(0.1)}},
		"no prefix cache, and impossible values": {`vllm:num_requests_running NaN
vllm:num_requests_waiting +Inf
vllm:kv_cache_usage_perc 55
vllm:prefix_cache_hits_total 0
vllm:prefix_cache_queries_total 0`, results.ServerUsage{Engine: "vllm"}},
		"SGLang by rank and priority": {`sglang:num_running_reqs{dp_rank="0",tp_rank="0",priority=""} 4
sglang:num_running_reqs{dp_rank="0",tp_rank="1",priority=""} 4
sglang:num_running_reqs{dp_rank="0",tp_rank="0",priority="1"} 3
sglang:num_running_reqs{dp_rank="1",tp_rank="0",priority=""} 1
sglang:num_queue_reqs 9
sglang:token_usage 0.25
sglang:cache_hit_rate 0.99
sglang:prefill_effective_tokens_total{mode="input"} X0
sglang:prefill_effective_tokens_total{mode="device_hit"} X
sglang:prefill_effective_tokens_total{mode="host_hit"} X`, results.ServerUsage{
			Engine: "sglang", RunningMean: new(5.0), RunningMax: new(5.0), WaitingMean: new(9.0), WaitingMax: new(9.0), KVUseMean: new(0.25), KVUseMax: new(0.25),
			Preemptions: new(0.0), PrefixHitRate: new(2.0 / 12),
		}},
	} {
		synctest.Test(t, func(t *testing.T) {
			m := watching(t, timed(func(s float64) string { return strings.ReplaceAll(c.page, "X", fmt.Sprint(1000+int(s))) }), "http://engine")
			c.want.Replicas = 1
			if diff := cmp.Diff(&c.want, described(m, measure("s", 2, 20)).Server, cmpopts.EquateApprox(1e-9, 0)); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
			noted(t, m, "")
		})
	}
}

func vllm(running, tokens, preemptions float64) string {
	return fmt.Sprintf("vllm:num_requests_running %g\nvllm:generation_tokens_total %g\nvllm:num_preemptions_total %g\n", running, tokens, preemptions)
}

func TestReplicasAddUpAndAllMustAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Five preemptions come in the warm-up, and three in the window.
		page, routes := timed(func(s float64) string { return vllm(4, s, min(s, 5)+min(max(s-15, 0), 3)) }), http.NewServeMux()
		routes.HandleFunc("/a/metrics", page)
		routes.HandleFunc("/b/metrics", func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") == "Bearer key" {
				page(w, r)
			}
		})
		whole, part := watching(t, routes, "http://engine/a/", "http://engine/b/v1"), watching(t, routes, "http://engine/a", "http://engine/c")
		window := measure("s", 10, 20)
		u := described(whole, window).Server
		near(t, "running", u.RunningMean, 8, 0)
		near(t, "preemptions", u.Preemptions, 6, 0)
		u = described(part, window).Server
		null(t, "one of two replicas", u.RunningMean, u.Preemptions)
	})
}

func TestResetsAndOutages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var turn atomic.Int64
		restarted := watching(t, timed(func(s float64) string { return vllm(4, float64(int(s)%15), 0) }), "http://engine")
		behindBalancer := watching(t, timed(func(s float64) string { return vllm(4, s+float64(turn.Add(1)%2*1000), 0) }), "http://engine")
		failing := watching(t, timed(func(s float64) string { return map[bool]string{true: vllm(4, s, 0)}[s < 4 || s > 16] }), "http://engine")
		window := measure("s", 0, 20)

		u := described(restarted, window).Server
		near(t, "running", u.RunningMean, 4, 0)
		null(t, "preemptions over a restart", u.Preemptions)
		if u := described(behindBalancer, window).Server; u != nil {
			t.Errorf("behind a balancer: %+v", u)
		}
		noted(t, behindBalancer, "several engines")
		null(t, "a window mostly unseen", described(failing, window).Server.RunningMean)
		noted(t, failing, "stopped answering")
		near(t, "running after the outage", described(failing, measure("t", 0, 10)).Server.RunningMean, 4, 0)
	})
}

func TestServersWithoutMetricsAreLeftAlone(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/health")
			w.WriteHeader(code)
		}
	}
	text := func(page string) http.HandlerFunc { return timed(func(float64) string { return page }) }
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		asked   int64
		note    string
	}{
		"404": {status(404), 1, ""}, "401": {status(401), 1, ""}, "501": {status(501), 1, ""}, "redirect": {status(307), 1, ""},
		"busy": {status(503), 3, ""}, "a web page": {text("<html>\n<p>Hello</p>"), 1, ""}, "other metrics": {text("go_goroutines 3\n"), 1, ""},
		"malformed": {text("vllm:num_requests_running{a=1} x\n"), 1, ""}, "one long line": {text(strings.Repeat("x", 1<<20)), 1, ""},
		"silent": {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, 3, ""},
		"endless": {func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, strings.Repeat("other_metric 1\n", 4096))
			}
		}, 1, "over 8 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var asked atomic.Int64
				began := time.Now()
				m := watching(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if asked.Add(1); r.URL.Path != "/metrics" {
						t.Errorf("asked for %s", r.URL)
					}
					c.handler(w, r)
				}), "http://engine")
				if m.GPUCounts() != nil || time.Since(began) > 0 {
					t.Error("starting took time")
				}
				if u := described(m, measure("s", 0, 60)).Server; u != nil || asked.Load() != c.asked {
					t.Errorf("asked %d times, want %d; got %+v", asked.Load(), c.asked, u)
				}
				noted(t, m, c.note)
			})
		})
	}
}

func TestStopEndsTheScraping(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int64
		m := watching(t, timed(func(s float64) string { return vllm(float64(asked.Add(1)), s, 0) }), "http://engine")
		time.Sleep(100 * time.Second)
		m.Stop()
		synctest.Wait()
		before := asked.Load()
		if time.Sleep(time.Minute); asked.Load() != before || before < 80 || before > 120 {
			t.Errorf("asked %d times in 100 s, and %d after Stop", before, asked.Load()-before)
		}
	})
}

// BenchmarkParse reads a page like vLLM's: 90 KB, nearly all histograms.
func BenchmarkParse(b *testing.B) {
	text := vllm(1, 2, 3) + strings.Repeat(`vllm:time_to_first_token_seconds_bucket{engine="0",le="0.25",model_name="acme/chat"} 1234.0`+"\n", 1000)
	s := new(Monitor).newScraper("", nil, nil, engineMetrics())
	for b.Loop() {
		if found, err := s.parse(strings.NewReader(text)); err != nil || len(found) != 3 {
			b.Fatal(found, err)
		}
	}
}
