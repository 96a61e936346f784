package monitor

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/sim"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

// trial is a run on the simulator: by default a 24B model on an A100, with 1,024 tokens in and 32 out.
type trial struct {
	server                 sim.Config
	card                   string
	input, output, choices int
	batchSizes             []int
	rates                  []float64
	// shared is how many words begin every prompt, and declared whether the record says so.
	shared      int
	declared    bool
	unwatched   bool
	connections int64
}

func (c trial) run(t *testing.T) (record *results.Record) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c.server.Card, _ = gpu.Lookup(cmp.Or(c.card, "a100"))
		c.server.Parameters, c.server.Quantization = 24e9, "fp8"
		server, err := sim.New(c.server)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(server.Close)
		dial := testbed.Serve(t, server)
		options := Options{dial: dial}
		if !c.unwatched {
			options.MetricsURLs, options.DCGMURL = []string{"http://sim"}, "http://sim"+sim.DCGMPath
		}
		m, subject := start(t, options), c.subject(t, dial)

		subject.Drive = m.Around(nil)
		record = &results.Record{Simulated: true, GenerationParams: results.GenerationParams{BestOf: max(c.choices, 1)}}
		if c.declared {
			record.Workload.SharedPrefix = c.shared
		}
		if record.Stress, err = (profiles.Stress{Requests: 8, Timeout: 20 * time.Second, Attempts: 3, Concurrency: 1}).Run(t.Context(), subject); err != nil {
			t.Fatal(err)
		}
		window := 20 * time.Second
		if c.declared {
			window = 4 * time.Second // cached prompts go fast, and each costs real CPU
		} else if c.rates != nil {
			window = time.Minute // a backlog takes time to stand out from uneven arrivals
		}
		points, err := profiles.Sweep{
			BatchSizes: c.batchSizes, Rates: c.rates, Duration: window, Timeout: 2 * time.Minute, Seed: c.server.Seed,
			Criteria: results.Criteria{MaxFailureRate: 0.01},
		}.Run(t.Context(), subject)
		if err != nil {
			t.Fatal(err)
		}
		for i := range points {
			m.Describe(&points[i])
		}
		if record.Latencies = points; c.rates != nil {
			record.Latencies, record.Rates = nil, points
		}
		record.Derive()
	})
	return record
}

func (c trial) subject(t *testing.T, dial testbed.Dialer) profiles.Subject {
	var opened atomic.Int64
	client, err := loadgen.NewClient(loadgen.Options{
		URL: "http://sim", Model: "simulated", Stream: true, Choices: max(c.choices, 1), Forced: true,
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if c.connections > 0 && opened.Add(1) > c.connections {
				select {
				case <-time.After(100 * time.Millisecond):
				case <-t.Context().Done():
				}
				return nil, &net.OpError{Op: "dial", Err: syscall.EMFILE}
			}
			return dial(ctx, network, address)
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	before, after := strings.Repeat("a ", c.shared), strings.Repeat(" b", cmp.Or(c.input, 1024)-c.shared-2)
	return profiles.Subject{Sender: client, Source: func(series string, i int) loadgen.Request {
		return loadgen.Request{Prompt: fmt.Sprint(before, series, i, after), MaxTokens: cmp.Or(c.output, 32)}
	}}
}

func diagnosed(t *testing.T, record *results.Record, want ...results.Cause) {
	t.Helper()
	var got []results.Cause
	for _, d := range record.Diagnoses {
		got = append(got, d.Cause)
		t.Logf("%s. %s %s", d.Title, d.Evidence, d.Advice)
	}
	if !slices.Equal(got, want) {
		for _, p := range record.Points() {
			t.Logf("%s: %.3g/s, TTFT %.3g, TPOT %.3g, overloaded %t", p.Label(), *p.Throughput, *p.TTFTMean, *p.TPOTMean, p.Overloaded)
		}
		t.Fatalf("diagnosed %q, want %q", got, want)
	}
}

func TestEachCauseIsNamedAndItsAdviceRemovesIt(t *testing.T) {
	small := []int{1, 4, 8}
	for name, c := range map[string]struct {
		trial
		cause  results.Cause
		says   string
		follow func(*trial)
	}{
		"cap": {trial{server: sim.Config{MaxSequences: 2}, batchSizes: []int{1, 8}},
			results.CauseSequenceCap, "--max-num-seqs to 8 ", func(c *trial) { c.server.MaxSequences = 8 }},
		"cap with choices": {trial{server: sim.Config{MaxSequences: 10}, choices: 4, batchSizes: []int{1, 6}},
			results.CauseSequenceCap, "--max-num-seqs to 24 ", func(c *trial) { c.server.MaxSequences = 24 }},
		"cap in an open loop": {trial{server: sim.Config{MaxSequences: 1}, rates: []float64{0.3, 2}},
			results.CauseSequenceCap, "above 1", func(c *trial) { c.server.MaxSequences = 16 }},
		"cap with fixed timings": {trial{server: sim.Config{TTFT: time.Second, ITL: 20 * time.Millisecond, MaxSequences: 4}, batchSizes: small},
			results.CauseSequenceCap, "more than 4 at once", func(c *trial) { c.server.MaxSequences = 8 }},
		"cap without metrics": {trial{server: sim.Config{MaxSequences: 1}, batchSizes: small, unwatched: true},
			results.CauseQueueing, "do not show what they wait for", func(c *trial) { c.server.MaxSequences = 8 }},
		"preemption": {trial{server: sim.Config{KVTokens: 700}, input: 32, output: 128, batchSizes: []int{1, 8}},
			results.CauseKVPressure, "preempted", func(c *trial) { c.server.KVTokens = 2000 }},
		"a full cache under a high cap": {trial{server: sim.Config{KVTokens: 3000, MaxSequences: 6}, batchSizes: []int{1, 6}},
			results.CauseKVPressure, "--gpu-memory-utilization", func(c *trial) { c.server.KVTokens = 9000 }},
		"a full cache in an open loop": {trial{server: sim.Config{KVTokens: 1500}, rates: []float64{0.3, 2}},
			results.CauseKVPressure, "waited", func(c *trial) { c.server.KVTokens = 0 }},
		// Its steps are full, so it also has a queue and a steady batch, as a cap would.
		"prefill": {trial{input: 4096, output: 8, batchSizes: []int{1, 5, 10}},
			results.CausePrefill, "--enable-prefix-caching", func(c *trial) { c.shared, c.declared, c.server.PrefixCache = 4064, true, true }},
		"prefill in an open loop": {trial{input: 4096, output: 8, rates: []float64{0.15, 2}},
			results.CausePrefill, "finished only", func(c *trial) { c.input = 256 }},
		"decode": {trial{input: 64, output: 16, choices: 64, batchSizes: []int{1, 4, 8}},
			results.CauseDecode, "lower best_of", func(c *trial) { c.choices = 1 }},
		"prefill and decode": {trial{output: 16, choices: 24, batchSizes: []int{1, 5, 10}},
			results.CausePrefillAndDecode, "shorten both", func(c *trial) { c.input, c.choices = 128, 1 }},
		"power": {trial{server: sim.Config{PowerLimit: 200}, batchSizes: []int{1, 8}},
			results.CausePowerThrottling, "--power-limit", func(c *trial) { c.server.PowerLimit = 400 }},
		"heat": {trial{server: sim.Config{Cooling: 150}, batchSizes: []int{1, 4}},
			results.CauseThermalThrottling, "cooling", func(c *trial) { c.server.Cooling = 450 }},
		"warm cache": {trial{server: sim.Config{PrefixCache: true}, shared: 800, batchSizes: []int{1, 2}},
			results.CauseWarmCache, "found 78%", func(c *trial) { c.server.PrefixCache = false }},
		"cold start": {trial{server: sim.Config{ColdStart: 30 * time.Second}, batchSizes: []int{1}},
			results.CauseColdStart, "2 of 8 requests", func(c *trial) { c.server.ColdStart = 0 }},
		"cold for a whole attempt": {trial{server: sim.Config{ColdStart: 160 * time.Second}, batchSizes: []int{1}},
			results.CauseColdStart, "8 of 8 requests timed out", func(c *trial) { c.server.ColdStart = 0 }},
		"client": {trial{connections: 2, batchSizes: []int{1, 4}},
			results.CauseClient, "batch size 4", func(c *trial) { c.connections = 100 }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			record := c.run(t)
			diagnosed(t, record, c.cause)
			if d := record.Diagnoses[0]; !strings.Contains(d.Evidence+d.Advice, c.says) {
				t.Errorf("it does not say %q", c.says)
			}
			c.follow(&c.trial)
			diagnosed(t, c.run(t))
		})
	}
}

func TestARunThatStillScalesGetsNoDiagnosis(t *testing.T) {
	for seed, card := range []string{"a6000", "a100", "h100", "l40s"} {
		server := sim.Config{Seed: int64(seed), Jitter: 0.1 * float64(seed), PrefixCache: seed%2 == 0}
		for name, c := range map[string]trial{
			"closed": {choices: 4, batchSizes: []int{1, 3, 5}},
			"open":   {rates: []float64{0.4, 1}},
		} {
			t.Run(card+" "+name, func(t *testing.T) {
				t.Parallel()
				c.server, c.card = server, card
				diagnosed(t, c.run(t))
			})
		}
	}
}

func TestASimulatedCardHasLabelledReadings(t *testing.T) {
	// Every step asks for more than the limit, so the card draws just that.
	point := trial{server: sim.Config{PowerLimit: 120}, batchSizes: []int{2}}.run(t).Latencies[0]
	if point.GPU.Source != "simulated" {
		t.Errorf("the source is %q", point.GPU.Source)
	}
	near(t, "power", point.GPU.PowerWatts, 120, 1)
	near(t, "joules a token", point.GPU.JoulesPerOutputToken, 120/(*point.Throughput*32), 0.1)
}
