package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// echoer VARIABLE serves the keys of each request back, in its model's name, its version and its errors.
// Under /cut an excerpt ends inside the key. Under /moved it redirects to another port, which writes
// the keys that it gets to the file "moved".
func echoerCommand(ts *testscript.TestScript, _ bool, args []string) {
	moved := ts.MkAbs("moved")
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = os.WriteFile(moved, []byte("got "+r.Header.Get("Authorization")+r.Header.Get("X-Api-Key")+r.Referer()+"\n"), 0o644)
		w.WriteHeader(http.StatusNotFound)
	}))
	ts.Defer(other.Close)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("Authorization")
		_, password, _ := r.BasicAuth()
		said := strings.Join([]string{key, url.QueryEscape(key), password, r.Header.Get("X-Api-Key"), r.URL.RawQuery}, " ")
		var reply any
		switch route := path.Base(r.URL.Path); {
		case strings.HasPrefix(r.URL.Path, "/moved"):
			http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
			return
		case route == "models":
			reply = map[string]any{"data": []any{map[string]string{"id": "of " + key}}}
		case route == "version":
			reply = map[string]string{"version": said}
		default:
			if strings.HasPrefix(r.URL.Path, "/cut") {
				said = strings.Repeat("x", 400-len(key)+2) + key
			}
			w.WriteHeader(http.StatusInternalServerError)
			reply = map[string]string{"error": said}
		}
		_ = json.NewEncoder(w).Encode(reply)
	}))
	ts.Defer(server.Close)
	ts.Setenv(args[0], server.URL)
	ts.Setenv(args[0]+"_HOST", server.Listener.Addr().String())
}
