package loadgen_test

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

const ms = time.Millisecond

// script is a server's reply: text is written and flushed, a duration is slept, an
// int is the status, and a function is called.
type script []any

func (s script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/tokenize" {
		http.NotFound(w, r)
		return
	}
	_, _ = io.Copy(io.Discard, r.Body)
	for _, step := range s {
		switch step := step.(type) {
		case string:
			_, _ = io.WriteString(w, step)
			w.(http.Flusher).Flush()
		case int:
			w.WriteHeader(step)
		case time.Duration:
			select {
			case <-time.After(step):
			case <-r.Context().Done():
				return
			}
		case func():
			step()
		}
	}
}

func reset() { panic(http.ErrAbortHandler) }

const done = "data: [DONE]\n\n"

func event(json string) string { return "data: " + json + "\n\n" }

func text(index int, content string) string {
	return event(fmt.Sprintf(`{"choices":[{"index":%d,"text":%q,"finish_reason":null}]}`, index, content))
}

func finish(index int, reason string) string {
	return event(fmt.Sprintf(`{"choices":[{"index":%d,"text":"","finish_reason":%q}]}`, index, reason))
}

func usage(output int) string {
	return event(fmt.Sprintf(`{"choices":[],"usage":{"prompt_tokens":7,"completion_tokens":%d}}`, output))
}

func newClient(t *testing.T, handler http.Handler, options loadgen.Options) *loadgen.Client {
	t.Helper()
	if options.Dial = testbed.Serve(t, handler); options.URL == "" {
		options.URL = "http://server"
	}
	client, err := loadgen.NewClient(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

// exchange sends one request for maxTokens on virtual time, with a timeout of 10 s. A script must end the same way on real sockets.
func exchange(t *testing.T, handler http.Handler, options loadgen.Options, maxTokens int) (sample results.Sample) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		err := loadgen.Round{Requests: 1}.Run(context.Background(), loadgen.Series{
			Sender: newClient(t, handler, options), Timeout: 10 * time.Second,
			Source:  func(string, int) loadgen.Request { return loadgen.Request{Prompt: "hi", MaxTokens: maxTokens} },
			Observe: func(s *results.Sample) error { sample = *s; return nil },
		})
		if err != nil {
			t.Fatal(err)
		}
	})
	if reply, ok := handler.(script); ok {
		checkOnSockets(t, reply, options, maxTokens, sample)
	}
	return sample
}

func near(t *testing.T, what string, got *float64, want, tolerance float64) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is null, want %v", what, want)
	} else if !(math.Abs(*got-want) <= tolerance) {
		t.Errorf("%s = %v, want %v ± %v", what, *got, want, tolerance)
	}
}

type figures struct {
	ttft, latency float64
	tpot          []float64
	tokens        int
	source        results.TokenSource
}

func (want figures) check(t *testing.T, got results.Sample) {
	t.Helper()
	if !got.OK() || got.OutputTokens == nil || len(got.TPOT) != len(want.tpot) {
		t.Fatalf("sample = %+v", got)
	}
	if near(t, "latency", &got.Latency, want.latency, 1e-9); want.ttft > 0 {
		near(t, "TTFT", got.TTFT, want.ttft, 1e-9)
	} else if got.TTFT != nil {
		t.Errorf("TTFT = %v, want null", *got.TTFT)
	}
	for i := range want.tpot {
		near(t, "TPOT", &got.TPOT[i], want.tpot[i], 1e-9)
	}
	if *got.OutputTokens != want.tokens || got.TokenSource != want.source {
		t.Errorf("%d tokens from %s, want %d from %s", *got.OutputTokens, got.TokenSource, want.tokens, want.source)
	}
}
