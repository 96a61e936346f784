package main

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/servebench/servebench/internal/sim"
)

// gateway VARIABLE QUIRK... serves a simulator as real gateways do, and appends each
// generation's body to VARIABLE.log. The quirks are tls (which writes ca.pem), prefix=PATH,
// bare (no /v1), wants=FIELD (or else a 422 that quotes the request),
// cap=N (HTTP 429 past so many requests, each held for 50 ms), lacks=ROUTE, rejects=FIELD, needs=HEADER and model=NAME, which may hold JSON's escapes.
func gatewayCommand(ts *testscript.TestScript, _ bool, args []string) {
	simulator, err := sim.New(sim.Config{TTFT: 5 * time.Millisecond, ITL: 100 * time.Microsecond})
	ts.Check(err)
	ts.Defer(simulator.Close)
	bodies, err := os.Create(ts.MkAbs(args[0] + ".log"))
	ts.Check(err)
	ts.Defer(func() { _ = bodies.Close() })
	g := &gateway{simulator: simulator, bodies: bodies, quirks: map[string][]string{}}
	for _, quirk := range args[1:] {
		name, value, _ := strings.Cut(quirk, "=")
		g.quirks[name] = append(g.quirks[name], value)
	}
	prefix := strings.Join(g.quirks["prefix"], "")
	server := httptest.NewUnstartedServer(http.StripPrefix(prefix, g))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	ts.Defer(server.Close)
	if g.quirks["tls"] == nil {
		server.Start()
	} else {
		server.StartTLS()
		ts.Check(os.WriteFile(ts.MkAbs("ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o644))
	}
	ts.Setenv(args[0], server.URL+prefix)
}

type gateway struct {
	simulator http.Handler
	quirks    map[string][]string
	mu        sync.Mutex
	bodies    io.Writer
	held      atomic.Int64
}

// admits frees its place before the reply, so that a client's next request never meets its last.
func (g *gateway) admits() bool {
	if g.quirks["cap"] == nil {
		return true
	}
	most, _ := strconv.ParseInt(g.quirks["cap"][0], 10, 64)
	defer g.held.Add(-1)
	if g.held.Add(1) > most {
		return false
	}
	time.Sleep(50 * time.Millisecond)
	return true
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if g.quirks["bare"] != nil {
		r.URL.Path = "/v1" + r.URL.Path
	}
	if status, message := g.refusal(r, body); status != 0 {
		http.Error(w, fmt.Sprintf(`{"error":{"message":%q}}`, message), status)
		return
	}
	if names := g.quirks["model"]; names != nil && r.URL.Path == "/v1/models" {
		fmt.Fprintf(w, `{"data":[{"id":"%s"}]}`, strings.Join(names, `"},{"id":"`))
		return
	}
	predicts := r.URL.Path == "/v1/models/old:predict"
	if predicts || strings.HasSuffix(r.URL.Path, "completions") {
		g.mu.Lock()
		fmt.Fprintf(g.bodies, "%s\n", bytes.TrimSpace(body))
		g.mu.Unlock()
		if !g.admits() {
			http.Error(w, "too many requests", http.StatusTooManyRequests)
			return
		}
	}
	if predicts {
		fmt.Fprint(w, `{"predictions":["a reply"]}`)
		return
	}
	if g.quirks["model"] != nil {
		body = regexp.MustCompile(`"model":"[^"]*"`).ReplaceAll(body, []byte(`"model":"simulated"`))
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	g.simulator.ServeHTTP(w, r)
}

func (g *gateway) refusal(r *http.Request, body []byte) (status int, message string) {
	for _, route := range g.quirks["lacks"] {
		if r.URL.Path == route {
			return http.StatusNotFound, "Not Found"
		}
	}
	for _, header := range g.quirks["needs"] {
		if r.Header.Get(header) == "" {
			return http.StatusUnauthorized, "no " + header
		}
	}
	var fields map[string]any
	_ = json.Unmarshal(body, &fields)
	for _, field := range g.quirks["wants"] {
		if fields[field] == nil && strings.HasSuffix(r.URL.Path, "completions") {
			return http.StatusUnprocessableEntity, "a field is missing in " + string(body)
		}
	}
	for _, field := range g.quirks["rejects"] {
		if sent := bytes.Contains(body, []byte(`"`+field+`":`)); sent && field == "max_tokens" {
			return http.StatusBadRequest, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
		} else if sent {
			return http.StatusBadRequest, "Unrecognized request argument supplied: " + field
		}
	}
	return 0, ""
}
