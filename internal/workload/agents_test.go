package workload

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// twoHelpers has a sub-agent that counts its times from its own start, and one that counts them from the session's.
const twoHelpers = `{"block_size": 20, "requests": [
 {"t": 0, "type": "n", "in": 45, "out": 1, "hash_ids": [1, 2], "api_time": 1},
 {"t": 3, "type": "subagent", "requests": [
  {"t": 0, "in": 41, "out": 1, "hash_ids": [7, 8], "api_time": 1},
  {"t": 2.5, "in": 62, "out": 1, "hash_ids": [7, 8, 9], "api_time": 1}]},
 {"t": 4, "type": "subagent", "requests": [{"t": 4, "in": 43, "out": 2, "hash_ids": [7, 10], "api_time": 2}]},
 {"t": 9, "type": "s", "in": 84, "out": 1, "hash_ids": [1, 2, 3, 4], "api_time": 1},
 {"t": 100, "type": "s", "in": 86, "out": 1, "hash_ids": [1, 2, 3, 5], "api_time": 1}]}
`

// cachingServer takes a second for each token that it writes. It counts words, and remembers every prompt.
type cachingServer struct {
	mu      sync.Mutex
	prompts [][]string
}

func (c *cachingServer) Send(ctx context.Context, request loadgen.Request) loadgen.Reply {
	words, cached := strings.Fields("<s> "+textOf(request)), 0
	c.mu.Lock()
	for _, earlier := range c.prompts {
		same := 0
		for same < min(len(words), len(earlier)) && words[same] == earlier[same] {
			same++
		}
		cached = max(cached, same/10*10)
	}
	c.prompts = append(c.prompts, slices.Concat(words, slices.Repeat([]string{"reply"}, request.MaxTokens)))
	c.mu.Unlock()
	reply := loadgen.Reply{Sent: time.Now(), Texts: []string{strings.Repeat(" reply", request.MaxTokens)}}
	reply.Sample = results.Sample{Latency: float64(request.MaxTokens), InputTokens: new(len(words)), CachedTokens: &cached, OutputTokens: &request.MaxTokens}
	select {
	case <-time.After(time.Duration(request.MaxTokens) * time.Second):
	case <-ctx.Done():
		reply.Sample.Error = results.ClassCancelled
	}
	return reply
}

// play runs the loops in turn on virtual time, under one relay, and gives the last one's point and measured samples.
func play(t *testing.T, spec Spec, loops ...loadgen.Loop) (point results.Point, measured []results.Sample) {
	t.Helper()
	_, source := start(t, spec, SourceOptions{})
	synctest.Test(t, func(t *testing.T) {
		var earlier sync.WaitGroup
		tally, server, relay := results.NewTally(results.Criteria{}), new(cachingServer), new(loadgen.Relay)
		for i, loop := range loops {
			series := loadgen.Series{Name: fmt.Sprint(i), Sender: server, Source: source, Relay: relay, Observe: func(*results.Sample) error { return nil }}
			if i < len(loops)-1 {
				cooled := make(chan struct{})
				series.Reached = func(milestone loadgen.Milestone) {
					if milestone == loadgen.Cooled {
						close(cooled)
					}
				}
				earlier.Go(func() { _, _ = loop.Run(t.Context(), series) })
				<-cooled
				continue
			}
			series.Reached = func(loadgen.Milestone) { relay.Release() }
			series.Observe = func(sample *results.Sample) error {
				if tally.Add(sample); sample.Phase == results.Measured {
					measured = append(measured, *sample)
				}
				return nil
			}
			window, err := loop.Run(t.Context(), series)
			if err != nil {
				t.Fatal(err)
			}
			tally.EndWindow(window)
		}
		earlier.Wait()
		point = tally.Point()
	})
	slices.SortFunc(measured, func(a, b results.Sample) int { return a.Index - b.Index })
	return point, measured
}

func near(t *testing.T, name string, got *float64, want, slack float64) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is missing, want %g", name, want)
	} else if math.Abs(*got-want) > slack {
		t.Errorf("%s is %g, want %g", name, *got, want)
	}
}

func TestAgentKeepsItsPausesAndWaitsForSubAgents(t *testing.T) {
	for name, c := range map[string]struct {
		spec Spec
		want string
	}{
		"as recorded":   {Spec{}, "45@0 41@3 43@4 62@5.5 84@9 86@20 45@21"},
		"twice as fast": {Spec{TraceSpeed: 2}, "45@0 41@2 43@2.5 62@3.75 84@6 86@12 45@13"},
		// The second sub-agent now ends last.
		"capped": {Spec{TraceMaxIdle: 2500 * time.Millisecond, TraceSpeed: 10}, "45@0 41@1.2 43@1.25 62@2.35 84@3.6 86@4.85 45@5.85"},
	} {
		c.spec.Trace = save(t, twoHelpers)
		_, measured := play(t, c.spec, loadgen.ClosedLoop{Workers: 1, Requests: 14, Sessions: true})
		measured = measured[slices.IndexFunc(measured, func(s results.Sample) bool { return *s.InputTokens == 45 }):][:7]
		var got []string
		for _, s := range measured {
			got = append(got, fmt.Sprintf("%d@%.4g", *s.InputTokens, s.Start-measured[0].Start))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

func TestWholeSessionsKeepLittlesLawAndReachTheIdealHitRate(t *testing.T) {
	// A session takes 21 s: six requests of 7 s in all, of which 0.5 s overlap. 40 + 20 + 40 + 60 of its 361 tokens were seen before.
	loop := func(workers int) loadgen.Loop {
		return loadgen.ClosedLoop{Workers: workers, Duration: 42 * time.Second, Sessions: true, Expected: time.Second}
	}
	for name, loops := range map[string][]loadgen.Loop{"fresh": {loop(8)}, "raised": {loop(3), loop(8)}, "lowered": {loop(13), loop(8)}} {
		t.Run(name, func(t *testing.T) {
			p, measured := play(t, Spec{Trace: save(t, twoHelpers)}, loops...)
			near(t, "throughput", p.Throughput, 8*6/21.0, 1e-6)
			near(t, "think", &p.ThinkMean, 14.5/6, 1e-6)
			near(t, "overlap", &p.OverlapMean, 0.5/6, 1e-6)
			near(t, "ideal hit rate", p.IdealCacheHitRate, 160/361.0, 1e-9)
			for _, s := range measured {
				if *s.CachedTokens != s.ReusableTokens || s.Turnaround != 0 {
					t.Errorf("the server held %d of %d tokens, and %d were to be shared; sent %g s late", *s.CachedTokens, *s.InputTokens, s.ReusableTokens, s.Turnaround)
				}
			}
		})
	}
}

func TestTheWindowWaitsForTheLastRequestOfASessionThatHasLeft(t *testing.T) {
	// Six requests in 10 s. One lasts through all but the first, so a session that leaves has it in flight.
	const longHelper = `{"block_size": 20, "requests": [
 {"t": 0, "in": 45, "out": 1, "hash_ids": [1, 2], "api_time": 1},
 {"t": 1, "type": "subagent", "requests": [{"t": 1, "in": 41, "out": 9, "hash_ids": [3, 4], "api_time": 9}]},
 {"t": 2, "type": "subagent", "requests": [
  {"t": 2, "in": 21, "out": 1, "hash_ids": [5], "api_time": 1}, {"t": 4, "in": 21, "out": 1, "hash_ids": [6], "api_time": 1},
  {"t": 6, "in": 21, "out": 1, "hash_ids": [7], "api_time": 1}, {"t": 8, "in": 21, "out": 1, "hash_ids": [8], "api_time": 1}]}]}`
	loop := func(workers int) loadgen.Loop {
		return loadgen.ClosedLoop{Workers: workers, Duration: 20 * time.Second, Sessions: true, Expected: time.Second}
	}
	p, _ := play(t, Spec{Trace: save(t, longHelper)}, loop(12), loop(2))
	near(t, "throughput", p.Throughput, 2*6/10.0, 1e-6)
}

func TestShortWindowSeesAllTurnsOfLongSessionsWarm(t *testing.T) {
	var requests, blocks []string
	for i := range 100 {
		blocks = append(blocks, fmt.Sprint(i))
		requests = append(requests, fmt.Sprintf(`{"t": %d, "in": %d, "out": 1, "api_time": 1, "hash_ids": [%s]}`, 5*i, 20*(i+1), strings.Join(blocks, ",")))
	}
	spec := Spec{Trace: save(t, `{"block_size": 20, "requests": [`+strings.Join(requests, ",")+`]}`)}
	p, _ := play(t, spec, loadgen.ClosedLoop{Workers: 32, Requests: 64, Sessions: true, Expected: time.Second})
	near(t, "mean prompt", p.InputTokensMean, 1010, 35)
	near(t, "hit rate", p.CacheHitRate, 0.98, 0.002)
	near(t, "throughput", p.Throughput, 32/5.0, 0.2)
}

func TestIdealHitRateOfOtherWorkloads(t *testing.T) {
	const mooncake = `{"timestamp": 0, "input_length": 1100, "output_length": 1, "hash_ids": [1, 2, 3]}
{"timestamp": 1000, "input_length": 1200, "output_length": 1, "hash_ids": [1, 2, 4]}
{"timestamp": 2000, "input_length": 700, "output_length": 1, "hash_ids": [5, 2]}`
	for name, c := range map[string]struct {
		spec Spec
		loop loadgen.Loop
		want float64
	}{
		"blocks":        {Spec{Trace: save(t, mooncake)}, loadgen.Replay{Offsets: []time.Duration{0, time.Second, 2 * time.Second}}, 1024 / 3000.0},
		"scaled blocks": {Spec{Trace: save(t, mooncake), TraceScale: 0.5}, loadgen.Replay{Offsets: []time.Duration{0, time.Second, 2 * time.Second}}, 512 / 1500.0},
		"conversations": {Spec{InputTokens: 100, OutputTokens: 10, Turns: 3}, loadgen.ClosedLoop{Workers: 1, Requests: 6, Turns: 3}, (110 + 220) / (100 + 210 + 320.0)},
		// The warm-up sends one of the five prefixes, and the measured requests bring the other four.
		"prefixes": {Spec{InputTokens: 100, OutputTokens: 1, SharedPrefix: 59, Prefixes: 5}, loadgen.ClosedLoop{Workers: 1, Requests: 100}, 0.59 * 0.96},
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := play(t, c.spec, c.loop)
			near(t, "ideal", p.IdealCacheHitRate, c.want, 1e-9)
			near(t, "the server's", p.CacheHitRate, c.want, 0.01)
		})
	}
}

func TestBadAgentSessionsAreRefused(t *testing.T) {
	session := func(entry string) string {
		return `{"block_size": 4, "requests": [{"t": 0, "in": 8, "out": 1}]}` + "\n" + `{"block_size": 4, "requests": [{"t": 0, "in": 8, "out": 1}, ` + entry + "]}"
	}
	for text, want := range map[string]string{
		session(`{"t": -1, "in": 8, "out": 1}`):                                                            `:2: requests[1]: "t" is -1`,
		session(`{"t": 1, "in": 8, "out": 1, "think_time": -2}`):                                           `:2: requests[1]: "think_time" is -2`,
		session(`{"t": 1e300, "in": 8, "out": 1}`):                                                         `"t" is 1e+300`,
		session(`{"in": 8, "out": 1}`):                                                                     `"t" is missing`,
		session(`{"t": 1, "in": "many", "out": 1}`):                                                        `:2: requests[1]: `,
		session(`{"t": 1, "in": 99999999, "out": 1}`):                                                      `"in" is 99999999`,
		session(`{"t": 1, "type": "tool"}`):                                                                `"type" is "tool"`,
		session(`{"t": 1, "in": 8, "out": 1, "hash_ids": [1, 2, 3, 4]}`):                                   `4 hash_ids of 4 tokens each`,
		session(`{"t": 1, "type": "subagent", "requests": [{"t": 0, "in": 8}]}`):                           `requests[1].requests[0]: "in" or "out" is missing`,
		session(strings.Repeat(`{"t": 1, "type": "subagent", "requests": [`, 9) + strings.Repeat("]}", 9)): "nest deeper than the limit of 8",
		`{"block_size": 4, "requests": []}`:                                                                ":1: the session has no request",
		`{"requests": [{"t": 0, "in": 8, "out": 1}]}`:                                                      `"block_size" must be`,
		`{"block_size": 4, "hash_id_scope": "global", "requests": []}`:                                     `"hash_id_scope" is "global"`,
	} {
		path := save(t, text)
		if _, err := Load(Spec{Trace: path}); err == nil || !strings.HasPrefix(err.Error(), path) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestFolderOfSessionsEqualsTheirLines(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"a.json", "b.json", "notes.txt"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(twoHelpers), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	files, _ := start(t, Spec{Trace: folder}, SourceOptions{})
	lines, _ := start(t, Spec{Trace: save(t, strings.Repeat(strings.ReplaceAll(twoHelpers, "\n", "")+"\n", 2))}, SourceOptions{})
	if got := files.Agents(); got.Sessions != 2 || got.Widest != 2 || files.Digest() != lines.Digest() {
		t.Errorf("got %+v, and the digests %s and %s", got, files.Digest(), lines.Digest())
	}
}

func TestRecordedSessionsMatchTheirOwnTotals(t *testing.T) {
	for name, want := range map[string][2]int{"plain": {1590993, 2717}, "subagents": {2254119, 19504}} {
		_, source := start(t, Spec{Trace: testbed.SharedData(t, "traces/agent-session-"+name+".json")}, SourceOptions{})
		var got [2]int
		session := source("s", 0).Session
		for step := range session.Steps {
			request := session.Request(step)
			got[0], got[1] = got[0]+1+len(strings.Fields(request.Prompt)), got[1]+request.MaxTokens
		}
		if got != want {
			t.Errorf("%s: got %v tokens, want %v", name, got, want)
		}
	}
}

func BenchmarkPromptOf100000Tokens(b *testing.B) {
	table := newWordTable(commonWords)
	for b.Loop() {
		table.write([]wordRun{{key: 1, to: 100_000}})
	}
}
