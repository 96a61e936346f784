package sim

import (
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestPrefixCacheSparesWholeBlocksUntilTheyAreEvicted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := pageConfig(t, "a100")
		config.PrefixCache, config.KVTokens = true, 2000
		c := start(t, config)
		ask := func(prompt, cached string) time.Duration {
			t.Helper()
			e := c.complete(object{"prompt": prompt, "max_tokens": 1})
			if !strings.Contains(e.text(), `"cached_tokens":`+cached+"}") {
				t.Errorf("want %s cached tokens in %s", cached, e.text())
			}
			return e.elapsed
		}
		same := strings.Repeat("a ", 1023)
		// Of 1,024 tokens the last is always computed, which leaves 63 blocks.
		if cold, warm := ask(same, "0"), ask(same, "1008"); warm > cold/5 {
			t.Errorf("a cached prompt took %v, and a new one %v", warm, cold)
		}
		ask(strings.Repeat("a ", 100)+"b", "96")
		near(t, "hits", c.metric("prefix_cache_hits_total"), 1008+96, 0)
		near(t, "queries", c.metric("prefix_cache_queries_total"), 1024+1024+102, 0)
		// 118 new blocks leave 7 of the cache's 125.
		ask(strings.Repeat("c ", 1900), "0")
		ask(same, "112")
	})
}

func TestImpossibleLimitsAreRefused(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"use 100 to":      func(c *Config) { c.PowerLimit = 50 },
		"NaN W":           func(c *Config) { c.Cooling = math.NaN() },
		"rated power":     func(c *Config) { c.Cooling, c.TTFT = 200, time.Second },
		"no prefix cache": func(c *Config) { c.PrefixCache, c.TTFT = true, time.Second },
		"cold start":      func(c *Config) { c.ColdStart = -1 },
	} {
		config := pageConfig(t, "a100")
		change(&config)
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
