package sim

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func FuzzAnyRequestIsServedOrRefused(f *testing.F) {
	routes := []string{"/v1/completions", "/v1/chat/completions", "/v1/models/org%2Fm:predict", "/tokenize"}
	f.Add(uint8(0), `{"prompt":[1,2],"n":2,"max_tokens":3,"min_tokens":2,"stream":true,"truncate_prompt_tokens":1,"stream_options":{"include_usage":true}}`)
	f.Add(uint8(1), `{"messages":[{"role":"user","content":[{"type":"text","text":"a b"}]}],"max_completion_tokens":2,"ignore_eos":true}`)
	f.Add(uint8(2), `{"instances":[{"prompt":"a"}],"parameters":{"max_tokens":9223372036854775807}}`)
	f.Add(uint8(3), `{"prompt":"a b"}`)
	f.Fuzz(func(t *testing.T, route uint8, body string) {
		synctest.Test(t, func(t *testing.T) {
			server := start(t, fixedConfig()).server
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			reply := httptest.NewRecorder()
			server.ServeHTTP(reply, httptest.NewRequestWithContext(ctx, http.MethodPost, "http://127.0.0.1"+routes[int(route)%len(routes)], strings.NewReader(body)))
			if reply.Code >= 500 || reply.Code >= 400 && !json.Valid(reply.Body.Bytes()) || reply.Code == http.StatusOK && !json.Valid([]byte(body)) {
				t.Errorf("HTTP %d: %s", reply.Code, reply.Body)
			}
		})
	})
}
