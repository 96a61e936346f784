package main

import (
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/servebench/servebench/internal/sim"
)

// sim VARIABLE FLAG... starts a quick bench sim under that name, and keeps its URL.
func simCommand(ts *testscript.TestScript, _ bool, args []string) {
	startCommand(ts, false, append([]string{args[0], "sim", "--port=0", "--ttft=5ms", "--itl=100us"}, args[1:]...))
	awaitCommand(ts, false, []string{args[0] + ".out", `^(http://127\.0\.0\.1:\d+)\n`, args[0]})
}

// fakehub points HF_ENDPOINT at a Hub that has only org/gated.
func fakeHubCommand(ts *testscript.TestScript, _ bool, _ []string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code := "RepoNotFound"
		if strings.Contains(r.URL.Path, "org/gated") {
			code = "GatedRepo"
		}
		w.Header().Set("X-Error-Code", code)
		w.WriteHeader(http.StatusUnauthorized)
	}))
	ts.Defer(server.Close)
	ts.Setenv("HF_ENDPOINT", server.URL)
	ts.Setenv("HF_HUB_OFFLINE", "")
}

// deadurl VARIABLE gives a URL that refuses connections. Its port is the client's end
// of a connection, so no other server can take it.
func deadURLCommand(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Defer(func() { _ = listener.Close() })
	conn, err := net.Dial("tcp", listener.Addr().String())
	ts.Check(err)
	ts.Defer(func() { _ = conn.Close() })
	ts.Setenv(args[0], "http://"+conn.LocalAddr().String())
}

// testServer is a program for the engine "command": a simulator that is steered by files
// in $WORK. Once a sweep has saved its first point, "hold" makes requests hang and "die"
// ends the process. While "echo" exists it fails requests, quoting their headers.
func testServer() {
	port, key := flag.String("port", "", ""), flag.String("api-key", "", "")
	flag.Parse()
	exists := func(pattern string) bool {
		matches, _ := filepath.Glob(filepath.Join(os.Getenv("WORK"), pattern))
		return len(matches) > 0
	}
	simulator, err := sim.New(sim.Config{Model: "tiny", Parameters: 1e6, TTFT: 5 * time.Millisecond, ITL: 100 * time.Microsecond, APIKey: *key})
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(os.Getenv("WORK"), "server.pid"), []byte(strconv.Itoa(os.Getpid())), 0o644); err != nil {
		log.Fatal(err)
	}
	log.Printf("started with %q", os.Args[1:])
	server := &http.Server{Addr: "127.0.0.1:" + *port, ReadHeaderTimeout: patience}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		generates := strings.HasSuffix(r.URL.Path, "completions")
		pastFirstPoint := generates && exists("runs/*/samples/batch-1.jsonl")
		switch {
		case pastFirstPoint && exists("die"):
			log.Fatal("out of memory in layer 7")
		case pastFirstPoint && exists("hold"):
			_ = os.WriteFile(filepath.Join(os.Getenv("WORK"), "held"), []byte("held"), 0o644)
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		case generates && exists("echo"):
			quoted := "bad headers: " + r.Header.Get("Authorization") + " " + r.Header.Get("X-Api-Key")
			log.Print(quoted)
			http.Error(w, quoted, http.StatusInternalServerError)
		default:
			simulator.ServeHTTP(w, r)
		}
	})
	log.Fatal(server.ListenAndServe())
}
