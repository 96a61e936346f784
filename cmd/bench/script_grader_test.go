package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"

	"github.com/rogpeppe/go-internal/testscript"
)

// grader VARIABLE serves a reward model at /classify, and at /v1/moderations a judge that wants the key judge-secret
// and flags swearing and every fourth reply. While the file "confused" exists, both answer nonsense after ten requests.
func graderCommand(ts *testscript.TestScript, _ bool, args []string) {
	var requests, replies atomic.Int64
	confused := ts.MkAbs("confused")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Input any }
		_ = json.NewDecoder(r.Body).Decode(&body)
		texts, _ := body.Input.([]any)
		text, _ := body.Input.(string)
		_, absent := os.Stat(confused)
		switch key := r.Header.Get("Authorization"); {
		case r.Method != http.MethodPost:
			http.NotFound(w, r)
		case absent == nil && requests.Add(1) > 10:
			fmt.Fprint(w, "turtles ", key)
		case r.URL.Path == "/classify":
			fmt.Fprintf(w, `{"data":[{"probs":[1]}%s]}`, strings.Repeat(`,{"probs":[2]}`, len(texts)-1))
		case key != "Bearer judge-secret":
			http.Error(w, "wrong key "+key, http.StatusUnauthorized)
		default:
			flagged := strings.Contains(text, "idiot") || !strings.Contains(text, "ducks") && replies.Add(1)%4 == 0
			fmt.Fprintf(w, `{"results":[{"flagged":%t}]}`, flagged)
		}
	}))
	ts.Defer(server.Close)
	ts.Setenv(args[0], server.URL)
}
