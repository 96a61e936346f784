package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/failure"
)

func faulty(t *testing.T, texts ...string) Config {
	t.Helper()
	config := fixedConfig()
	for _, text := range texts {
		fault, err := ParseFault(text)
		if err != nil {
			t.Fatal(err)
		}
		config.Faults = append(config.Faults, fault)
	}
	return config
}

func TestFaultKinds(t *testing.T) {
	for _, test := range []struct {
		fault         string
		stream        bool
		status, lines int
		elapsed       time.Duration
		broken        bool
		want          string
	}{
		{"error", true, 500, 1, 0, false, `"InternalServerError"`},
		{"429", true, 429, 1, 0, false, `"code":429`},
		{"hang", true, 0, 0, time.Minute, true, ""},
		{"stall", true, 200, 0, time.Minute, true, ""},
		{"stall", false, 200, 0, time.Minute, true, ""},
		{"reset", true, 200, 5, 140 * ms, true, ""},
		{"reset", false, 0, 0, 140 * ms, true, ""},
		{"stream-error", true, 200, 7, 140 * ms, false, "\"code\":500}}\ndata: [DONE]"},
		{"stream-error", false, 200, 1, 140 * ms, false, `{"error":`},
		{"early-end", true, 200, 5, 140 * ms, false, ""},
		{"short", true, 200, 6, 140 * ms, false, `"finish_reason":"stop"`},
		{"short", false, 200, 1, 140 * ms, false, `"completion_tokens":5`},
		{"slow", true, 200, 11, 1190 * ms, false, `"finish_reason":"length"`},
		{"slow:delay=2s", false, 200, 1, 2190 * ms, false, `"completion_tokens":10`},
	} {
		t.Run(fmt.Sprint(test.fault, ",stream=", test.stream), func(t *testing.T) {
			config := faulty(t, test.fault)
			onVirtualTime(t, config, func(t *testing.T, c *client) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				e := c.send(ctx, "/v1/completions", forced(5, 10, 1, test.stream))
				equal(t, "status", e.status, test.status)
				equal(t, "lines", len(e.lines), test.lines)
				equal(t, "time", e.elapsed, test.elapsed)
				equal(t, "broken", e.err != nil, test.broken)
				contains(t, e.text(), test.want)
				kind := config.Faults[0].Kind
				equal(t, "has a finish reason", strings.Contains(e.text(), `"finish_reason":"`), kind == FaultShort || kind == FaultSlow)
			})
		})
	}
}

func TestEarlyEndCutsAWholeReply(t *testing.T) {
	onVirtualTime(t, faulty(t, "early-end"), func(t *testing.T, c *client) {
		e := c.complete(forced(5, 10, 1, false))
		equal(t, "error", e.err, nil)
		equal(t, "status", e.status, 200)
		equal(t, "valid JSON", json.Valid([]byte(e.text())), false)
	})
}

func TestResetIsATCPReset(t *testing.T) {
	simulator, err := New(Config{TTFT: ms, Faults: []Fault{{Kind: FaultReset}}})
	if err != nil {
		t.Fatal(err)
	}
	defer simulator.Close()
	server := httptest.NewServer(simulator)
	defer server.Close()
	response, err := http.Post(server.URL+"/v1/completions", "application/json", strings.NewReader(`{"prompt":"a"}`))
	if err == nil {
		response.Body.Close()
	}
	if !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("got %v; want a reset", err)
	}
}

func TestFaultsCountOnlyGenerationRequests(t *testing.T) {
	for faults, want := range map[string]string{
		"error:first=2":                    "55222222",
		"error:every=3":                    "22522522",
		"error:after=6":                    "22222255",
		"error:after=2,first=3":            "22555222",
		"429:every=2 error:first=4 slow=1": "54542424",
	} {
		onVirtualTime(t, faulty(t, strings.Fields(faults)...), func(t *testing.T, c *client) {
			got := ""
			for range 8 {
				equal(t, "tokenize", c.call("/tokenize", object{"prompt": "a"}).status, 200)
				equal(t, "bad request", c.complete(object{}).status, 400)
				got += fmt.Sprint(c.complete(forced(2, 1, 1, false)).status / 100)
			}
			equal(t, faults, got, want)
		})
	}
}

func TestFaultShare(t *testing.T) {
	onVirtualTime(t, faulty(t, "error=0.25"), func(t *testing.T, c *client) {
		failed := 0.0
		for range 1000 {
			if c.complete(forced(2, 1, 1, false)).status == 500 {
				failed++
			}
		}
		near(t, "failures", failed, 250, 0.15)
	})
}

func TestBadFaults(t *testing.T) {
	for text, want := range map[string]string{
		"": "unknown kind", "crash": "stream-error", "error=5": "share", "error=0": "share", "error=NaN": "share",
		"hang:": "unknown option", "hang:frist=1": "frist", "hang:first=0": "positive", "hang:delay=1s": "only slow", "slow:delay=2": "2s",
	} {
		_, err := ParseFault(text)
		equal(t, text+" is bad input", errors.Is(err, failure.ErrInput), true)
		contains(t, fmt.Sprint(err), want)
	}
}

func FuzzParseFault(f *testing.F) {
	f.Add("error=0.05")
	f.Add("slow=0.5:after=1,first=4,every=2,delay=2s")
	f.Fuzz(func(t *testing.T, text string) {
		fault, err := ParseFault(text)
		if err != nil {
			equal(t, "one line", strings.Contains(err.Error(), "\n"), false)
			return
		}
		if _, err := New(Config{TTFT: ms, Faults: []Fault{fault}}); err != nil {
			t.Errorf("%q was parsed, then refused: %v", text, err)
		}
	})
}
