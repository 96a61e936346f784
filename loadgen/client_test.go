package loadgen_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

func captured(t *testing.T, options loadgen.Options) (request *http.Request, body map[string]any) {
	exchange(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		request = r
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			t.Error(err)
		}
	}), options, 64)
	return request, body
}

func TestRequestBodies(t *testing.T) {
	sampling := loadgen.Sampling{Temperature: new(0.0), TopK: new(40), Stop: []string{"\n"}}
	for want, options := range map[string]loadgen.Options{
		`{"model":"m","prompt":"hi","max_tokens":64,"stream":false}`: {Model: "m"},
		`{"model":"m","prompt":"hi","max_tokens":64,"stream":true,"stream_options":{"include_usage":true,"pad":false}}`: {
			Model: "m", Stream: true, ExtraBody: map[string]any{"stream_options": map[string]any{"pad": false, "continuous_usage_stats": nil}},
		},
		`{"model":"m","prompt":"hi","max_tokens":64,"stream":true,"stream_options":{"include_usage":true,"continuous_usage_stats":true},
		  "n":8,"ignore_eos":true,"temperature":0,"top_k":40}`: {Model: "m", Stream: true, Choices: 8, Forced: true, Sampling: sampling},
		`{"model":"m","messages":[{"role":"user","content":"hi"}],"max_tokens":64,"stream":false,
		  "stop":["\n"],"temperature":0,"top_k":40}`: {Model: "m", API: loadgen.Chat, Sampling: sampling},
	} {
		var expected map[string]any
		if err := json.Unmarshal([]byte(want), &expected); err != nil {
			t.Fatal(err)
		}
		if _, body := captured(t, options); !cmp.Equal(expected, body) {
			t.Error(cmp.Diff(expected, body))
		}
	}
}

func TestSpellingsOfTheURL(t *testing.T) {
	for url, want := range map[string]string{
		"http://s":                           "/v1/completions",
		"http://s/v1/":                       "/v1/completions",
		"http://s/v1/chat/completions":       "/v1/completions",
		"http://s/v1/embeddings":             "/v1/completions",
		"http://s/rerank":                    "/v1/completions",
		"http://s/v2/rerank":                 "/v2/completions",
		"http://s/anthropic/v1/messages":     "/anthropic/v1/completions",
		"http://s/team/llm":                  "/team/llm/v1/completions",
		"http://s/openai/v1?api-version=1":   "/openai/v1/completions?api-version=1",
		"http://s/v1beta/openai/completions": "/v1beta/openai/completions",
	} {
		request, _ := captured(t, loadgen.Options{URL: url, APIKey: "k", Headers: http.Header{"x-team": {"perf"}}})
		if request.RequestURI != want || request.Header.Get("Authorization") != "Bearer k" || request.Header.Get("X-Team") != "perf" {
			t.Errorf("%s gave %s with %v", url, request.RequestURI, request.Header)
		}
	}
}

func TestRoutesRightUnderThePath(t *testing.T) {
	for url, want := range map[string]string{"http://s/api/v3/": "/api/v3/completions", "http://s": "/completions", "http://s/v1": "/v1/completions"} {
		if request, _ := captured(t, loadgen.Options{URL: url, BarePath: true}); request.RequestURI != want {
			t.Errorf("%s gave %s", url, request.RequestURI)
		}
	}
}

func TestCompressionIsDeclinedAndNamed(t *testing.T) {
	sample := exchange(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if accepted := r.Header.Get("Accept-Encoding"); accepted != "identity" {
			t.Errorf("Accept-Encoding: %s", accepted)
		}
		w.Header().Set("Content-Encoding", "br")
		script{"\x8b\x02"}.ServeHTTP(w, r)
	}), loadgen.Options{}, 3)
	if sample.Error != results.ClassMalformed || !strings.Contains(sample.Detail, "compressed (Content-Encoding: br)") {
		t.Errorf("sample = %+v", sample)
	}
}

func TestRefusedConnection(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_ = listener.Close()
	client, _ := loadgen.NewClient(loadgen.Options{URL: "http://" + listener.Addr().String()})
	if sample := client.Send(t.Context(), loadgen.Request{}).Sample; sample.Error != results.ClassConnect {
		t.Errorf("sample = %+v", sample)
	}
}

func TestLlamaCppGetsANewConnectionForEachRequest(t *testing.T) {
	var closing []bool
	client := newClient(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Server", "llama.cpp")
		closing = append(closing, r.Close)
		script{finish(0, "stop"), done}.ServeHTTP(w, r)
	}), loadgen.Options{})
	for range 3 {
		client.Send(t.Context(), loadgen.Request{})
	}
	if !cmp.Equal(closing, []bool{false, true, true}) {
		t.Errorf("Connection: close = %v", closing)
	}
}

func TestRecordedLlamaCppReplies(t *testing.T) {
	folder := testbed.SharedData(t, "llamacpp-replies")
	for name, want := range map[string]struct {
		choices, tokens int
		class           results.ErrorClass
	}{
		"completion": {1, 4, ""}, "completion_stream": {1, 4, ""}, "completion_stream_bytes": {1, 4, ""},
		"completion_stream_nousage": {1, 4, ""}, "chat": {1, 4, ""}, "chat_stream": {1, 4, ""},
		"completion_n2": {2, 8, ""}, "completion_n2_stream": {2, 8, ""}, "chat_n2": {2, 8, ""}, "chat_n2_stream": {2, 8, ""},
		"completion_hits_ctx": {1, 508, results.ClassWrongLength}, "completion_bytes": {1, 0, results.ClassServer},
		"err_ctx": {1, 0, results.ClassContextLength}, "err_n_gt_slots": {5, 0, results.ClassRejected},
	} {
		raw, err := os.ReadFile(filepath.Join(folder, name+".http"))
		if err != nil {
			t.Fatal(err)
		}
		// The bodies were saved with their chunked encoding undone.
		raw = bytes.Replace(raw, []byte("Transfer-Encoding"), []byte("Was-Encoded"), 1)
		response, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(raw)), nil)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		sample := exchange(t, script{response.StatusCode, string(body)}, loadgen.Options{Choices: want.choices, Forced: true}, 4)
		if sample.Error != want.class || want.tokens > 0 && *sample.OutputTokens != want.tokens {
			t.Errorf("%s: %+v", name, sample)
		}
	}
}

func TestTheSessionHeaderGoesBesideAUsersOwnRequestID(t *testing.T) {
	request, _ := captured(t, loadgen.Options{SessionHeader: "x-session", Headers: http.Header{"X-Request-Id": {"mine"}}})
	if request.Header.Get("X-Session") == "" || request.Header.Get("X-Request-Id") != "mine" {
		t.Errorf("headers = %v", request.Header)
	}
}
