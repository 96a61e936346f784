package hub

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/failure"
)

const (
	testRepo    = "org/model"
	firstCommit = "1111111111111111111111111111111111111111"
	testToken   = "hf_test_token"
	pageSize    = 3
)

var testWeights = strings.Repeat("0123456789", 1000)

// fakeHub serves one repo. Change its fields only between calls of the client.
type fakeHub struct {
	commit string
	files  map[string]string
	// intercept sees each request first, with the number of earlier ones for its path, and says if it answered.
	intercept func(w http.ResponseWriter, r *http.Request, earlier int) bool

	mutex    sync.Mutex
	requests []*http.Request
}

func newFakeHub() *fakeHub {
	return &fakeHub{commit: firstCommit, files: map[string]string{
		"README.md": "words", "config.json": "hello\n", "tokenizer.json": "{}", "model.safetensors": testWeights,
	}}
}

func (h *fakeHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	earlier := len(h.seen(r.URL.Path))
	h.mutex.Lock()
	h.requests = append(h.requests, r)
	h.mutex.Unlock()
	if h.intercept != nil && h.intercept(w, r, earlier) {
		return
	}
	name := strings.TrimPrefix(r.URL.Path, "/"+testRepo+"/resolve/"+h.commit+"/")
	content, isFile := h.files[name]
	const api = "/api/models/" + testRepo
	switch route := r.URL.EscapedPath(); {
	case isFile:
		http.ServeContent(w, r, name, time.Time{}, strings.NewReader(content))
	case slices.Contains([]string{"main", "refs%2Fpr%2F1", h.commit}, strings.TrimPrefix(route, api+"/revision/")):
		fmt.Fprintf(w, `{"sha":%q}`, h.commit)
	case route == api+"/tree/"+h.commit:
		h.serveTree(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (h *fakeHub) serveTree(w http.ResponseWriter, r *http.Request) {
	names := slices.Sorted(maps.Keys(h.files))
	start, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
	end := min(start+pageSize, len(names))
	if end < len(names) {
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?cursor=%d>; rel="next"`, r.Host, r.URL.Path, end))
	}
	entries := []map[string]any{{"type": "directory", "path": "folder"}}
	for _, name := range names[start:end] {
		content := h.files[name]
		oid := sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content))
		entry := map[string]any{"type": "file", "path": name, "size": len(content), "oid": fmt.Sprintf("%x", oid)}
		if len(content) > 1000 {
			entry["oid"] = strings.Repeat("f", 40) // that of the pointer file
			entry["lfs"] = map[string]any{"oid": sha256Of(content), "size": len(content)}
		}
		entries = append(entries, entry)
	}
	_ = json.NewEncoder(w).Encode(entries)
}

func sha256Of(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func (h *fakeHub) seen(pathSuffix string) []*http.Request {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(h.requests), func(r *http.Request) bool {
		return !strings.HasSuffix(r.URL.Path, pathSuffix)
	})
}

// onWeights intercepts only the requests for the weights.
func (h *fakeHub) onWeights(intercept func(w http.ResponseWriter, r *http.Request, earlier int) bool) {
	h.intercept = func(w http.ResponseWriter, r *http.Request, earlier int) bool {
		return strings.HasSuffix(r.URL.Path, "/model.safetensors") && intercept(w, r, earlier)
	}
}

func clearEnvironment(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "HF_") {
			t.Setenv(name, "")
		}
	}
	for _, name := range []string{"HUGGINGFACE_HUB_CACHE", "HUGGING_FACE_HUB_TOKEN", "TRANSFORMERS_OFFLINE", "XDG_CACHE_HOME"} {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", t.TempDir())
}

func clientOf(t *testing.T, endpoint string) *Client {
	clearEnvironment(t)
	t.Setenv("HF_ENDPOINT", endpoint)
	client, err := FromEnvironment()
	must(t, err)
	t.Cleanup(client.http.CloseIdleConnections)
	return client
}

func (h *fakeHub) overSocket(t *testing.T) *Client {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return clientOf(t, server.URL)
}

// overPipes is for tests on virtual time. No name is looked up and no socket is opened.
func (h *fakeHub) overPipes(t *testing.T) *Client {
	client := clientOf(t, "http://hub.test")
	client.http.Transport = &http.Transport{DialContext: testbed.Serve(t, h), DisableKeepAlives: true}
	return client
}

func resolve(t *testing.T, client *Client) *Snapshot {
	t.Helper()
	snapshot, err := client.Resolve(t.Context(), testRepo, "")
	must(t, err)
	return snapshot
}

func fetch(t *testing.T, client *Client) *Snapshot {
	t.Helper()
	snapshot := resolve(t, client)
	must(t, snapshot.Fetch(t.Context(), nil))
	return snapshot
}

func wantContent(t *testing.T, want string, path ...string) {
	t.Helper()
	got, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	if string(got) != want {
		t.Errorf("%s holds %.50q (%d bytes), want %.50q (%d)", path, got, len(got), want, len(want))
	}
}

func wantAbsent(t *testing.T, path ...string) {
	t.Helper()
	if _, err := os.Lstat(filepath.Join(path...)); err == nil {
		t.Errorf("%s exists", path)
	}
}

// wantError checks for one line with the given words and mark (nil for none), and without the token.
func wantError(t *testing.T, err, mark error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got error %v, want one with %q", err, words)
	}
	if strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), testToken) {
		t.Errorf("%q has a second line or the token", err)
	}
	for _, kind := range []error{failure.ErrInput, failure.ErrTransient} {
		if errors.Is(err, kind) != errors.Is(mark, kind) {
			t.Errorf("%q should be marked %v", err, mark)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
