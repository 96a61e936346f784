package sim

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"testing"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/failure"
)

func TestBadConfigs(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"does not fit 1 x a6000": func(c *Config) { c.Quantization = "none" },
		"q4_k_m":                 func(c *Config) { c.Quantization = "fp7" },
		"give it a GPU":          func(c *Config) { c.Card = gpu.Card{} },
		"such as 24B":            func(c *Config) { c.Parameters = 0 },
		"number of GPUs":         func(c *Config) { c.CardCount = -1 },
		"jitter":                 func(c *Config) { c.Jitter = math.NaN() },
		"TTFT":                   func(c *Config) { c.ITL = -ms },
		"cap on sequences":       func(c *Config) { c.MaxSequences = -1 },
		"fit the KV cache":       func(c *Config) { c.MaxModelLen = 200000 },
		"no KV cache":            func(c *Config) { c.TTFT, c.KVTokens = ms, 100 },
		"unknown kind":           func(c *Config) { c.Faults = []Fault{{}} },
	} {
		config := pageConfig(t, "a6000")
		change(&config)
		_, err := New(config)
		equal(t, want+": bad input", errors.Is(err, failure.ErrInput), true)
		contains(t, fmt.Sprint(err), want)
	}
}

func TestTwoCardsHoldWhatOneCannot(t *testing.T) {
	config := pageConfig(t, "a6000")
	config.Model, config.Parameters, config.Quantization, config.CardCount = "org/model-24B", 0, "none", 2
	_, err := New(config)
	equal(t, "error", err, nil)
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"24B": 24e9, "135M": 135e6, "1.7b": 17e8, "1T": 1e12, "7000000": 7e6,
		"": 0, "24": 0, "B": 0, "-1B": 0, "0B": 0, "24GB": 0, "101T": 0, "NaN": 0,
	} {
		got, err := ParseSize(text)
		equal(t, text, got, want)
		equal(t, text+" is bad input", errors.Is(err, failure.ErrInput), want == 0)
	}
}

func TestSizeFromName(t *testing.T) {
	for name, want := range map[string]int64{
		"mistralai/Mistral-Small-24B-Instruct-2501": 24e9,
		"HuggingFaceTB/SmolLM2-135M-Instruct":       135e6,
		"Qwen/Qwen3.5-35B-A3B":                      35e9,
		"Qwen/Qwen2.5-1.5B-Instruct-1M":             15e8,
		"mistralai/Mixtral-8x7B-v0.1":               56e9,
		"models/llama-8b.gguf":                      8e9,
		"team-7b/gpt2-4bit":                         0,
	} {
		got, ok := SizeFromName(name)
		equal(t, name, got, want)
		equal(t, name+" has a size", ok, want > 0)
	}
}

func FuzzSizes(f *testing.F) {
	f.Add("1.5B")
	f.Add("org/model-999x99T")
	f.Fuzz(func(t *testing.T, text string) {
		parsed, _ := ParseSize(text)
		named, _ := SizeFromName(text)
		for _, size := range []int64{parsed, named} {
			again, _ := ParseSize(strconv.FormatInt(size, 10))
			equal(t, "size read again", again, size)
		}
	})
}
