package sim

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/predict/cost"
)

func TestSequenceCapQueuesInOrder(t *testing.T) {
	config := fixedConfig()
	config.MaxSequences = 4
	onVirtualTime(t, config, func(t *testing.T, c *client) {
		var group sync.WaitGroup
		// The last has more choices than the cap, and runs alone.
		for _, test := range []struct {
			n    int
			want time.Duration
		}{{2, 200}, {2, 200}, {2, 400}, {8, 600}} {
			group.Go(func() { equal(t, "latency", c.complete(forced(5, 11, test.n, false)).elapsed, test.want*ms) })
			synctest.Wait()
		}
		equal(t, "running", c.metric("num_requests_running"), 4)
		equal(t, "waiting", c.metric("num_requests_waiting"), 10)
		group.Wait()
	})
}

func TestCancelledRequestFreesItsPlace(t *testing.T) {
	for _, config := range []Config{fixedConfig(), pageConfig(t, "a100")} {
		for _, stream := range []bool{true, false} {
			config.MaxSequences = 1
			onVirtualTime(t, config, func(t *testing.T, c *client) {
				short := forced(5, 100, 1, stream)
				alone := c.complete(short).elapsed
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				go c.send(ctx, "/v1/completions", forced(5, 10000, 1, stream))
				synctest.Wait()
				near(t, "latency behind it", c.complete(short).elapsed.Seconds(), 1+alone.Seconds(), 0.01)
				equal(t, "running", c.metric("num_requests_running"), 0)
				if !config.fixedTimings() {
					equal(t, "KV use", c.metric("kv_cache_usage_perc"), 0)
				}
			})
		}
	}
}

func TestJitterHasItsMeanAndSpread(t *testing.T) {
	for _, config := range []Config{fixedConfig(), pageConfig(t, "a100")} {
		body := forced(1024, 64, 1, false)
		var steady float64
		onVirtualTime(t, config, func(_ *testing.T, c *client) { steady = c.complete(body).elapsed.Seconds() })
		config.Jitter = 0.3
		onVirtualTime(t, config, func(t *testing.T, c *client) {
			latencies := make([]float64, 500)
			for i := range latencies {
				latencies[i] = c.complete(body).elapsed.Seconds()
			}
			mean, deviation := stat.MeanStdDev(latencies, nil)
			near(t, "mean", mean, steady, 0.035)
			near(t, "spread", deviation/mean, 0.3, 0.12)
		})
	}
}

func TestKVPressurePreempts(t *testing.T) {
	config := pageConfig(t, "a100")
	config.KVTokens = 2500
	onVirtualTime(t, config, func(t *testing.T, c *client) {
		// Two prompts fit at first, if choices share them, but not both replies.
		var group sync.WaitGroup
		for range 3 {
			group.Go(func() { equal(t, "events", len(c.complete(forced(1024, 64, 8, true)).lines), 513) })
		}
		time.Sleep(600 * ms)
		equal(t, "running", c.metric("num_requests_running"), 16)
		equal(t, "waiting", c.metric("num_requests_waiting"), 8)
		near(t, "KV use", c.metric("kv_cache_usage_perc"), 0.9, 0.1)
		group.Wait()
		equal(t, "preempted", c.metric("num_preemptions_total") > 0, true)
		equal(t, "prompt tokens", c.metric("prompt_tokens_total"), 3*1024)
		equal(t, "output tokens", c.metric("generation_tokens_total"), 3*512)
		contains(t, c.complete(forced(1024, 64, 32, true)).text(), "KV cache holds 2500")
	})
}

func TestSlowReaderDoesNotShiftTheSchedule(t *testing.T) {
	for _, config := range []Config{fixedConfig(), pageConfig(t, "a100")} {
		onVirtualTime(t, config, func(t *testing.T, c *client) {
			run := func(pause time.Duration) time.Duration {
				began, j := time.Now(), newJob(5, []int{50}, 0, rand.New(rand.NewPCG(0, 0)))
				err := c.server.engine.generate(t.Context(), j, func(position int) error {
					if position < 30 {
						time.Sleep(pause)
					}
					return nil
				})
				equal(t, "error", err, nil)
				return time.Since(began)
			}
			equal(t, "duration", run(13*ms), run(0))
		})
	}
}

func TestALayoutIsPricedAsItIs(t *testing.T) {
	layout, err := gpu.ParseModel([]byte(`{"model_type":"qwen3_moe","hidden_size":2048,"moe_intermediate_size":768,"num_experts":128,"num_experts_per_tok":8,
		"num_hidden_layers":48,"num_attention_heads":32,"num_key_value_heads":4,"head_dim":128,"vocab_size":151936}`))
	equal(t, "error", err, nil)
	config := pageConfig(t, "h100")
	config.Parameters, config.Quantization = layout.Parameters(), "none"
	dense := servedMean(t, config, 1, 1)
	config.Layout = &layout
	equal(t, "experts are faster than as many dense weights", servedMean(t, config, 1, 1) < 0.7*dense, true)
}

// On a card without a page the scheduler and the closed form share their constants, and must agree.
func TestTheSchedulerAgreesWithPredictions(t *testing.T) {
	config, shared := pageConfig(t, "h100"), cost.Fitted().Constants
	deployment := cost.Deployment{Shape: gpu.TypicalModel(24e9).Shape("fp8"), Card: config.Card, Cards: 1, KVBytes: 2}
	for _, workers := range []int{1, 8} {
		want := shared.Steady(&deployment, cost.Load{Requests: float64(workers), Input: 1024, Output: 64, BestOf: 8, StepTokens: prefillBudget})
		near(t, "latency", servedMean(t, config, workers, 2), want.Latency-shared.Request, 0.03)
	}
}

func BenchmarkStep(b *testing.B) {
	prices, _ := newCosts(pageConfig(b, "a100"), constantsFor("a100"))
	s := scheduler{costs: prices, board: newBoard(pageConfig(b, "a100"))}
	request := newJob(1024, slices.Repeat([]int{64}, 8), 0, rand.New(rand.NewPCG(0, 0)))
	for now := time.Duration(0); b.Loop(); {
		for len(s.running)+len(s.waiting) < 5 {
			s.add(&task{job: request})
		}
		now = s.plan(now)
		s.commit(func(*task) {})
	}
}

func TestSchedulerFinishesEveryTaskWithinItsLimits(t *testing.T) {
	prices, err := newCosts(pageConfig(t, "a100"), constantsFor("a100"))
	equal(t, "error", err, nil)
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		prices.kvCapacity = 3400 + random.IntN(4000)
		s := scheduler{costs: prices, maxSequences: 4 + random.IntN(20)}
		var want int64
		var tasks []*task
		for i := range 20 {
			lengths := make([]int, 1+random.IntN(4))
			for choice := range lengths {
				lengths[choice] = 1 + random.IntN(100)
				want += int64(lengths[choice])
			}
			tasks = append(tasks, &task{job: newJob(1+random.IntN(3000), lengths, 0.5, random), arrival: time.Duration(i) * 50 * ms})
			s.add(tasks[i])
		}
		for now := time.Duration(0); !s.idle(); {
			now = s.plan(now)
			early := slices.ContainsFunc(s.running, func(t *task) bool { return t.arrival >= now })
			if early || now > time.Hour || len(s.running) == 0 || s.kvNeed() > s.costs.kvCapacity || countSequences(s.running) > s.maxSequences {
				t.Fatalf("seed %d at %s: %d sequences hold %d tokens; early: %v", seed, now, countSequences(s.running), s.kvNeed(), early)
			}
			s.commit(func(*task) {})
		}
		equal(t, "output tokens", s.outputTokens, want)
	}
}
