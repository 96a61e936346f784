package sim

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/dev/testbed"
)

func pageConfig(t testing.TB, name string) Config {
	t.Helper()
	card, ok := gpu.Lookup(name)
	if !ok {
		t.Fatalf("no card %s", name)
	}
	return Config{Parameters: 24e9, Quantization: "fp8", Card: card, CardCount: 1}
}

// forced asks for exactly these numbers of tokens.
func forced(input, output, n int, stream bool) object {
	return object{"prompt": strings.Repeat("w ", input-1), "max_tokens": output, "n": n, "ignore_eos": true, "stream": stream}
}

// client talks HTTP to a simulator over pipes.
type client struct {
	t      *testing.T
	server *Server
	http   *http.Client
	key    string
}

func start(t *testing.T, config Config) *client {
	t.Helper()
	server, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	transport := &http.Transport{DialContext: testbed.Serve(t, server), MaxIdleConnsPerHost: 100}
	t.Cleanup(server.Close)
	t.Cleanup(transport.CloseIdleConnections)
	return &client{t: t, server: server, http: &http.Client{Transport: transport}}
}

type exchange struct {
	status  int
	header  http.Header
	lines   []string // those that are not empty
	times   []time.Duration
	elapsed time.Duration
	err     error
}

// send posts body, or gets if it is nil.
func (c *client) send(ctx context.Context, path string, body any) (e exchange) {
	method, content := http.MethodGet, io.Reader(nil)
	if body != nil {
		method, content = http.MethodPost, bytes.NewReader(encode(body))
	}
	began := time.Now()
	defer func() { e.elapsed = time.Since(began) }()
	request, err := http.NewRequestWithContext(ctx, method, "http://127.0.0.1"+path, content)
	if err != nil {
		return exchange{err: err}
	}
	request.Header.Set("Authorization", "Bearer "+c.key)
	response, err := c.http.Do(request)
	if err != nil {
		return exchange{err: err}
	}
	defer response.Body.Close()
	e.status, e.header = response.StatusCode, response.Header
	scanner := bufio.NewScanner(response.Body)
	for scanner.Scan() {
		if line := scanner.Text(); line != "" {
			e.lines, e.times = append(e.lines, line), append(e.times, time.Since(began))
		}
	}
	e.err = scanner.Err()
	return e
}

func (c *client) call(path string, body any) exchange { return c.send(c.t.Context(), path, body) }

func (c *client) complete(body object) exchange { return c.call("/v1/completions", body) }

func (c *client) metric(name string) float64 {
	for _, line := range c.call("/metrics", nil).lines {
		if strings.HasPrefix(line, "vllm:"+name+"{") {
			if value, err := strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64); err == nil {
				return value
			}
		}
	}
	c.t.Errorf("no metric %s", name)
	return 0
}

func (e exchange) text() string { return strings.Join(e.lines, "\n") }

type answer struct {
	Object  string
	Choices []struct {
		Index          int
		Text           string
		Delta, Message struct{ Role, Content string }
		FinishReason   string `json:"finish_reason"`
	}
	Predictions []string
	Usage       struct {
		Prompt     int `json:"prompt_tokens"`
		Completion int `json:"completion_tokens"`
	}
	Count  int
	Tokens []int
}

func (e exchange) answer(t *testing.T, line int) (a answer) {
	t.Helper()
	if err := json.Unmarshal([]byte(strings.TrimPrefix(e.lines[line], "data: ")), &a); err != nil {
		t.Fatalf("%s: %v", e.lines[line], err)
	}
	return a
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if ratio := got / want; !(ratio >= 1-tolerance && ratio <= 1+tolerance) {
		t.Errorf("%s is %.4g; want %.4g within %g%%", what, got, want, 100*tolerance)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v; want %v", what, got, want)
	}
}

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q lacks %q", text, want)
	}
}

// onVirtualTime runs a test against a new simulator inside a synctest bubble.
func onVirtualTime(t *testing.T, config Config, test func(*testing.T, *client)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, start(t, config)) })
}

const ms = time.Millisecond

func fixedConfig() Config { return Config{Model: "org/m", TTFT: 100 * ms, ITL: 10 * ms} }
