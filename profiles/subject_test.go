package profiles_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/sim"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

var criteria = results.Criteria{Limits: results.Limits{results.MeanLatency: 3.7}, MaxFailureRate: 0.01}

// pageServer is the set-up of the Chaiverse submission pages: 24B, 1024/64 tokens, best of 8.
func pageServer(name string) sim.Config {
	card, _ := gpu.Lookup(name)
	return sim.Config{Parameters: 24e9, Quantization: "fp8", Card: card}
}

// fixedServer takes exactly one second for the 64 tokens of a request.
func fixedServer(t *testing.T, faults ...string) sim.Config {
	config := sim.Config{TTFT: 370 * time.Millisecond, ITL: 10 * time.Millisecond}
	for _, text := range faults {
		fault, err := sim.ParseFault(text)
		if err != nil {
			t.Fatal(err)
		}
		config.Faults = append(config.Faults, fault)
	}
	return config
}

// simulated must be called inside a synctest bubble.
func simulated(t *testing.T, config sim.Config, stream bool) profiles.Subject {
	t.Helper()
	server, err := sim.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	client, err := loadgen.NewClient(loadgen.Options{
		URL: "http://sim", Model: "simulated", Dial: testbed.Serve(t, server), Stream: stream, Choices: 8, Forced: true,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	request := loadgen.Request{Prompt: strings.Repeat("a ", 1023), MaxTokens: 64}
	return profiles.Subject{Sender: client, Source: func(string, int) loadgen.Request { return request }}
}

func near(t *testing.T, what string, got *float64, want, tolerance float64) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is null, want %v", what, want)
	} else if !(math.Abs(*got-want) <= tolerance) {
		t.Errorf("%s = %v, want %v ± %v", what, *got, want, tolerance)
	}
}
