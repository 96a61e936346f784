package main

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

func FuzzFlagValues(f *testing.F) {
	for _, seed := range []string{
		"1,3,5", "auto", "1,024", "5%", "ttft_p99<=500ms,tpot_mean=1", "Name: value", `{"seed": 1}`, "http://a, https://b", "sweep.slo=2s",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var rates []float64
		if newLevels(&rates, "").Set(text) == nil && len(rates) > 0 && (len(rates) != 1+strings.Count(text, ",") || slices.ContainsFunc(rates, math.IsNaN)) {
			t.Errorf("as a list: %v", rates)
		}
		var share float64
		if newShare(&share).Set(text) == nil && share >= 1 && !strings.Contains(text, "%") {
			t.Errorf("as a share: %v", share)
		}
		var limits map[string]time.Duration
		if newLimits(&limits).Set(text) == nil && len(limits) == 0 {
			t.Error("as limits: none")
		}
		if headers, err := parseHeaders([]string{text}); err == nil && len(headers) != 1 {
			t.Errorf("as a header: %v", headers)
		}
		if overrides, err := parseSets([]string{text}); err == nil && (overrides[0].Path == "" || !strings.Contains(text, "=")) {
			t.Error("as an override: no key")
		}
		if fields, err := parseExtraBody(text); err == nil && len(fields) > 0 && !strings.HasPrefix(strings.TrimSpace(text), "{") {
			t.Errorf("as a body: %v", fields)
		}
	})
}
