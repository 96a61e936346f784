package monitor

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/internal/sim"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// scripted is an engine whose choices wait 50 ms, give a first token after 200 ms and ten more at 20 ms each.
// Its first request takes 3 s longer. The client sees everything later by outside.
type scripted struct {
	page    string
	choices int
	outside time.Duration

	mu             sync.Mutex
	done, coldTime float64
}

func (s *scripted) Send(ctx context.Context, _ loadgen.Request) loadgen.Reply {
	sent, cold := time.Now(), 0.0
	s.mu.Lock()
	if s.coldTime == 0 {
		cold, s.coldTime = 3, -1
	}
	s.mu.Unlock()
	took := 0.4 + cold + s.outside.Seconds()
	select {
	case <-time.After(time.Duration(took * float64(time.Second))):
	case <-ctx.Done():
		return loadgen.Reply{Sent: sent, Sample: results.Sample{Error: results.ClassCancelled}}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.done, s.coldTime = s.done+float64(s.choices), max(s.coldTime, cold*float64(s.choices))
	return loadgen.Reply{Sent: sent, Sample: results.Sample{
		Latency: took, TTFT: new(took - 0.2), TPOT: slices.Repeat([]float64{0.02}, s.choices), OutputTokens: new(11 * s.choices),
	}}
}

func (s *scripted) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	times := func(each float64) string { return fmt.Sprint(each * s.done) }
	cold := max(s.coldTime, 0)
	_, _ = io.WriteString(w, strings.NewReplacer("COUNT", times(1), "TOKENS", times(11), "GAPS", times(10), "DECODE", times(0.2), "TPOT", times(0.02),
		"QUEUE", times(0.05), "TTFT", fmt.Sprint(0.2*s.done+cold), "LATENCY", fmt.Sprint(0.4*s.done+cold)).Replace(s.page))
}

const (
	vllmTimings = `vllm:generation_tokens_total TOKENS
vllm:time_to_first_token_seconds_sum TTFT
vllm:time_to_first_token_seconds_count COUNT
vllm:request_time_per_output_token_seconds_sum TPOT
vllm:request_time_per_output_token_seconds_count COUNT
vllm:request_queue_time_seconds_sum QUEUE
vllm:request_queue_time_seconds_count COUNT
vllm:e2e_request_latency_seconds_sum LATENCY
vllm:e2e_request_latency_seconds_count COUNT
vllm:prefix_cache_hits_total GAPS
vllm:prefix_cache_queries_total TOKENS
vllm:cache_config_info{block_size="1088",kv_cache_size_tokens="11648",prefix_match_unit="16",cache_hit_alignment_tokens="None",enable_prefix_caching="True"} 1
`
	sglangTimings = `sglang:time_to_first_token_seconds_sum{is_streaming="true"} TTFT
sglang:time_to_first_token_seconds_count{is_streaming="true"} COUNT
sglang:inter_token_latency_seconds_sum DECODE
sglang:inter_token_latency_seconds_count GAPS
sglang:queue_time_seconds_sum{tp_rank="0"} QUEUE
sglang:queue_time_seconds_count{tp_rank="0"} COUNT
sglang:queue_time_seconds_sum{tp_rank="1"} QUEUE
sglang:queue_time_seconds_count{tp_rank="1"} COUNT
sglang:e2e_request_latency_seconds_sum LATENCY
sglang:e2e_request_latency_seconds_count COUNT
`
	llamaTimings = "llamacpp:tokens_predicted_total TOKENS\nllamacpp:tokens_predicted_seconds_total DECODE\n"
)

// visited measures batch size 2 in several short windows, and describes the point after each.
func visited(t *testing.T, handler http.Handler, sender loadgen.Sender, visits, requests int) results.Point {
	t.Helper()
	run, tally := &results.Run{Dir: t.TempDir()}, results.NewTally(results.Criteria{})
	options := Options{Run: run, MetricsURLs: []string{"http://engine"}, dial: testbed.Serve(t, handler)}
	m := start(t, options)
	var point results.Point
	for visit := range visits {
		name := fmt.Sprint("visit-", visit)
		file, err := runfile.NewSeries(run, name)
		if err != nil {
			t.Fatal(err)
		}
		window, err := m.Around(nil)(t.Context(), loadgen.ClosedLoop{Workers: 2, Requests: requests}, loadgen.Series{
			Name: name, Sender: sender, Source: func(string, int) loadgen.Request { return loadgen.Request{Prompt: "a", MaxTokens: 11} },
			Observe: func(sample *results.Sample) error {
				tally.Add(sample)
				return file.Write(sample)
			},
		})
		if err != nil || file.Commit() != nil {
			t.Fatal(err)
		}
		tally.EndWindow(window)
		point = tally.Point()
		point.BatchSize = 2
		m.Describe(&point)
		time.Sleep(time.Millisecond)
	}
	resumed := point
	resumed.Server = nil
	if start(t, options).Describe(&resumed); resumed.Server == nil || *resumed.Server.TPOTMean != *point.Server.TPOTMean {
		t.Errorf("a later process makes %+v of the stored readings", resumed.Server)
	}
	return point
}

func disagreements(point results.Point, choices int) (figures []string) {
	record := results.Record{Latencies: []results.Point{point}, BestOf: choices}
	for _, w := range record.Findings() {
		if w.Code == "engine_disagrees" {
			figures = append(figures, w.Detail)
		}
	}
	return figures
}

func TestTheEnginesOwnTimings(t *testing.T) {
	for name, page := range map[string]string{"vLLM": vllmTimings, "SGLang": sglangTimings, "llama.cpp": llamaTimings} {
		for _, choices := range []int{1, 3} {
			t.Run(fmt.Sprint(name, " n=", choices), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					engine := &scripted{page: page, choices: choices}
					point := visited(t, engine, engine, 4, 20)
					u := point.Server
					near(t, "TPOT", u.TPOTMean, 0.02, 1e-9)
					if page == llamaTimings {
						null(t, "what llama.cpp does not count", u.TTFTMean, u.QueueMean, u.LatencyMean)
					} else {
						// The slow first request of 90 would add 33 ms.
						near(t, "TTFT", u.TTFTMean, 0.2, 0.036)
						near(t, "queue time", u.QueueMean, 0.05, 1e-9)
						near(t, "latency", u.LatencyMean, 0.4, 0.036)
					}
					if _, compared := u.Compared[results.MeanLatency]; compared != (choices == 1 && page != llamaTimings) {
						t.Errorf("compared %+v", u.Compared)
					}
					if found := disagreements(point, choices); found != nil {
						t.Errorf("a healthy run disagrees on %v: %+v", found, u.Compared)
					}
				})
			})
		}
	}
}

func TestTimeOutsideTheEngineEarnsAWarning(t *testing.T) {
	for outside, want := range map[time.Duration][]string{5 * time.Millisecond: nil, 300 * time.Millisecond: {"TTFT", "latency"}} {
		synctest.Test(t, func(t *testing.T) {
			engine := &scripted{page: vllmTimings, choices: 1, outside: outside}
			if got := disagreements(visited(t, engine, engine, 3, 20), 1); !slices.Equal(got, want) {
				t.Errorf("with %v outside the engine, it disagrees on %v, want %v", outside, got, want)
			}
		})
	}
}

func TestAWindowBetweenTwoScrapesHasItsCounters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := &scripted{page: vllmTimings, choices: 1, coldTime: -1}
		u := visited(t, engine, engine, 1, 1).Server
		near(t, "prefix hits", u.PrefixHitRate, 10.0/11, 1e-9)
		near(t, "the cache's block", u.PrefixBlock, 16, 0)
		near(t, "the cache's size", u.KVTokens, 11648, 0)
		near(t, "latency", u.LatencyMean, 0.4, 1e-9)
	})
}

func TestBriefVisitsTogetherGiveGauges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := watching(t, timed(func(s float64) string { return vllm(4, s, 0) }), "http://engine")
		windows := []results.Window{measure("a", 1, 1.6), measure("b", 1, 1.6), measure("c", 1, 1.6)}
		null(t, "one brief window", described(m, windows[0], measure("d", 1, 0.9)).Server.RunningMean)
		near(t, "three of them", described(m, windows...).Server.RunningMean, 4, 0)
	})
}

func TestOverlappingSeriesAreNoLoadBalancer(t *testing.T) {
	series := func(from float64) stretch {
		readings := newJournal(nil)
		for second := from; second < from+4; second++ {
			readings.add(results.Reading{Time: time.Unix(int64(second), 0), Server: &results.ServerReading{OutputTokens: new(second)}})
		}
		return stretch{tracks: readings.tracks(span{}, 0)}
	}
	if balanced(stretches{series(0), series(2), series(4)}) {
		t.Error("one rising counter reads as several engines")
	}
}

func TestTheSimulatorTimesItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, err := sim.New(sim.Config{TTFT: 300 * time.Millisecond, ITL: 40 * time.Millisecond})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(server.Close)
		u := visited(t, server, trial{}.subject(t, testbed.Serve(t, server)).Sender, 2, 10).Server
		near(t, "TTFT", u.TTFTMean, 0.3, 1e-6)
		near(t, "TPOT", u.TPOTMean, 0.04, 1e-6)
		near(t, "latency", u.LatencyMean, 0.7, 1e-6)
	})
}

func TestTheWaitUnderACapIsNotComparedWithTheEngine(t *testing.T) {
	var ours traffic
	ours.add(&results.Sample{Queued: 5, TTFT: new(5.25), Latency: 6}, results.Window{})
	if ours.ttft.Seconds != 0.25 || ours.latency.Seconds != 1 {
		t.Errorf("TTFT %v, latency %v", ours.ttft.Seconds, ours.latency.Seconds)
	}
}
