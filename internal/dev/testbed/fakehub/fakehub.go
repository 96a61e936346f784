// Package fakehub is a Hugging Face Hub for tests, on loopback and in memory. It takes uploads and serves them back.
// As on the real one, large files live on a second host, behind signed addresses.
package fakehub

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

// What the Hub knows from the start.
const (
	User         = "tester"
	Organization = "test-org" // in which User may write
	WriteToken   = "hf_fake_write_token"
	ReadToken    = "hf_fake_read_token"

	LargeBytes = 4 << 10  // files over this size, and all weights, go to storage
	PartBytes  = 64 << 10 // and over this size they go in parts
)

// Interceptor sees each request to the Hub or its storage first, and passes it to serve or answers it itself.
type Interceptor = func(w http.ResponseWriter, r *http.Request, serve http.Handler)

// Hub is a running server. Its methods are safe for concurrent use.
type Hub struct {
	URL string

	front, storage *httptest.Server

	mutex     sync.Mutex
	intercept Interceptor
	repos     map[string]*repo
	objects   map[string][]byte // by SHA-256
	parts     map[string][]byte // by ETag
	received  int64
}

type repo struct {
	private bool
	head    string
	// branches are those beside main.
	branches map[string]string
	commits  map[string]tree
}

type tree map[string]file

type file struct {
	content []byte
	large   bool
}

// Start runs a Hub until Close.
func Start() *Hub {
	h := &Hub{repos: map[string]*repo{}, objects: map[string][]byte{}, parts: map[string][]byte{}}
	front, storage := http.NewServeMux(), http.NewServeMux()
	api := http.NewServeMux() // apart, since "api" could also be an owner's name
	api.HandleFunc("GET /api/whoami-v2", whoami)
	api.HandleFunc("POST /api/repos/create", h.create)
	api.HandleFunc("GET /api/models/{owner}/{name}", h.reading(h.info))
	api.HandleFunc("GET /api/models/{owner}/{name}/revision/{revision}", h.reading(h.info))
	api.HandleFunc("GET /api/models/{owner}/{name}/tree/{revision}", h.reading(h.list))
	api.HandleFunc("POST /api/models/{owner}/{name}/preupload/{revision}", h.writing(preupload))
	api.HandleFunc("POST /api/models/{owner}/{name}/commit/{revision}", h.writing(h.commit))
	api.HandleFunc("POST /api/complete_multipart", h.complete)
	files := http.NewServeMux()
	files.HandleFunc("GET /{owner}/{name}/resolve/{revision}/{path...}", h.reading(h.resolve))
	files.HandleFunc("POST /{owner}/{name}/info/lfs/objects/batch", h.writing(h.batch))
	files.HandleFunc("POST /{owner}/{name}/info/lfs/objects/verify", h.writing(h.verify))
	// A dataset's repo is named datasets/OWNER/NAME.
	api.HandleFunc("GET /api/datasets/{owner}/{name}", h.reading(h.info))
	api.HandleFunc("GET /api/datasets/{owner}/{name}/revision/{revision}", h.reading(h.info))
	api.HandleFunc("GET /api/datasets/{owner}/{name}/tree/{revision}", h.reading(h.list))
	front.HandleFunc("GET /datasets/{owner}/{name}/resolve/{revision}/{path...}", h.reading(h.resolve))
	front.Handle("/api/", api)
	front.Handle("/", files)
	storage.HandleFunc("GET /{oid}", signed(h.getObject))
	storage.HandleFunc("PUT /{oid}", signed(h.putObject))
	h.front, h.storage = httptest.NewServer(h.intercepted(front)), httptest.NewServer(h.intercepted(storage))
	h.URL = h.front.URL
	return h
}

// Close stops the servers.
func (h *Hub) Close() {
	h.front.Close()
	h.storage.Close()
}

// Env returns the NAME=value pairs that point a client at the Hub with WriteToken, and keep its cache in home.
func (h *Hub) Env(home string) []string {
	return []string{
		"HF_ENDPOINT=" + h.URL, "HF_TOKEN=" + WriteToken, "HF_HOME=" + home, "HF_TOKEN_PATH=" + home + "/token",
		"HF_HUB_CACHE=" + home + "/hub", "HF_HUB_OFFLINE=", "TRANSFORMERS_OFFLINE=", "HF_HUB_DISABLE_XET=1", "HF_HUB_DISABLE_TELEMETRY=1",
		"HUGGING_FACE_HUB_TOKEN=", "HF_HUB_DISABLE_IMPLICIT_TOKEN=",
	}
}

// Intercept sets the interceptor, or removes it if nil.
func (h *Hub) Intercept(intercept Interceptor) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.intercept = intercept
}

func (h *Hub) intercepted(serve http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		h.mutex.Lock()
		intercept := h.intercept
		h.mutex.Unlock()
		if intercept == nil {
			serve.ServeHTTP(w, r)
		} else {
			intercept(w, r, serve)
		}
	}
}

// Put makes a commit in which the repo owner/name, created if need be, holds exactly the given files.
func (h *Hub) Put(name string, private bool, files map[string][]byte) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.repos[name] == nil {
		h.repos[name] = &repo{commits: map[string]tree{}}
	}
	next := tree{}
	for path, content := range files {
		next[path] = file{content: content, large: isLarge(path, len(content))}
		h.objects[sha256Of(content)] = content
	}
	h.repos[name].private = private
	h.repos[name].advance(next)
}

// PutBranch is Put for another branch of a repo that exists.
func (h *Hub) PutBranch(name, branch string, files map[string][]byte) {
	h.mutex.Lock()
	repo := h.repos[name]
	head, private := repo.head, repo.private
	h.mutex.Unlock()
	h.Put(name, private, files)
	h.mutex.Lock()
	defer h.mutex.Unlock()
	repo.branches, repo.head = map[string]string{branch: repo.head}, head
}

// Repo returns the files of a repo's latest commit, or nil if there is no such repo.
func (h *Hub) Repo(name string) (files map[string][]byte, private bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	repo := h.repos[name]
	if repo == nil {
		return nil, false
	}
	files = map[string][]byte{}
	for path, file := range repo.commits[repo.head] {
		files[path] = file.content
	}
	return files, repo.private
}

// Received returns the bytes that storage has been sent.
func (h *Hub) Received() int64 {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.received
}

func (r *repo) advance(next tree) {
	hash := sha1.New()
	fmt.Fprintln(hash, r.head)
	for _, path := range slices.Sorted(maps.Keys(next)) {
		fmt.Fprintln(hash, path, sha256Of(next[path].content))
	}
	r.head = fmt.Sprintf("%x", hash.Sum(nil))
	r.commits[r.head] = maps.Clone(next)
}

func isLarge(path string, size int) bool {
	return size > LargeBytes || (size > 0 && (strings.HasSuffix(path, ".safetensors") || strings.HasSuffix(path, ".gguf")))
}

func sha256Of(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

type fields = map[string]any

func reply(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value)
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Error-Code", code)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	reply(w, fields{"error": code})
}
