package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"

	"github.com/servebench/servebench/internal/failure"
)

func TestFetchWritesTheStandardLayout(t *testing.T) {
	hub := newFakeHub()
	hub.files["merges.txt"] = ""
	client := hub.overSocket(t)
	snapshot, err := client.Resolve(t.Context(), testRepo, "refs/pr/1")
	must(t, err)
	must(t, snapshot.FetchMetadata(t.Context()))
	wantContent(t, "hello\n", snapshot.Dir, "config.json")
	wantAbsent(t, snapshot.Dir, "model.safetensors")

	var reported []int64
	must(t, snapshot.Fetch(t.Context(), func(done, total int64) {
		if reported = append(reported, done); total != 10008 {
			t.Errorf("the total is %d", total)
		}
	}))
	if !slices.IsSorted(reported) || reported[0] != 8 || reported[len(reported)-1] != snapshot.Size() {
		t.Errorf("progress was %v", reported)
	}

	repo := filepath.Join(os.Getenv("HOME"), ".cache/huggingface/hub/models--org--model")
	wantContent(t, firstCommit, repo, "refs/refs/pr/1")
	wantContent(t, testWeights, repo, "blobs", sha256Of(testWeights))
	wantContent(t, "", repo, "snapshots", firstCommit, "merges.txt")
	target, err := os.Readlink(filepath.Join(repo, "snapshots", firstCommit, "config.json"))
	must(t, err)
	if target != "../../blobs/ce013625030ba8dba906f756967f9e9ca394464a" { // echo hello | git hash-object --stdin
		t.Errorf("config.json points at %s", target)
	}

	hub.commit = strings.Repeat("2", 40)
	wantContent(t, testWeights, fetch(t, client).Dir, "model.safetensors")
	if n := len(hub.seen("/model.safetensors")); n != 1 {
		t.Errorf("unchanged weights were downloaded %d times", n)
	}
}

// sendPart sends the next 1000 bytes of the weights and no more.
func sendPart(w http.ResponseWriter, r *http.Request) {
	start := 0
	if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &start); err == nil {
		w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-9999/10000", start))
		w.WriteHeader(http.StatusPartialContent)
	}
	fmt.Fprint(w, testWeights[start:start+1000])
	w.(http.Flusher).Flush()
}

func TestDownloadsRecover(t *testing.T) {
	type intercept = func(http.ResponseWriter, *http.Request, int) bool
	once := func(first intercept) intercept {
		return func(w http.ResponseWriter, r *http.Request, earlier int) bool { return earlier == 0 && first(w, r, 0) }
	}
	for name, test := range map[string]struct {
		left      string // by an earlier run
		intercept intercept
		ranges    string
		atLeast   time.Duration
	}{
		"resumed":          {left: testWeights[:4000], ranges: "4000"},
		"already complete": {left: testWeights},
		"damaged start":    {left: "wrong", ranges: "5 all"},
		"too long":         {left: testWeights + "x", ranges: "all"},
		"range refused":    {left: "01", intercept: once(answer(416)), ranges: "2 all"},
		"wrong range":      {left: "01", intercept: once(answer(206, "Content-Range", "bytes 20-9999/10000")), ranges: "2 all"},
		"rate limit":       {intercept: once(answer(429, "RateLimit", `"resolvers";r=0;t=90`)), ranges: "all all", atLeast: 90 * time.Second},
		"Retry-After":      {intercept: once(answer(429, "Retry-After", "7")), ranges: "all all", atLeast: 7 * time.Second},
		"range ignored": {left: "01", ranges: "2", intercept: func(w http.ResponseWriter, _ *http.Request, _ int) bool {
			fmt.Fprint(w, testWeights)
			return true
		}},
		"stalled": {ranges: "all 1000", atLeast: time.Minute, intercept: once(func(w http.ResponseWriter, r *http.Request, _ int) bool {
			sendPart(w, r)
			<-r.Context().Done()
			return true
		})},
		"slow but moving": {ranges: "all", atLeast: 500 * time.Second, intercept: func(w http.ResponseWriter, _ *http.Request, _ int) bool {
			for part := range slices.Chunk([]byte(testWeights), 1000) {
				time.Sleep(50 * time.Second)
				fmt.Fprint(w, string(part))
				w.(http.Flusher).Flush()
			}
			return true
		}},
		"cut every time": {ranges: "all 1000 2000 3000 4000 5000 6000 7000 8000 9000",
			intercept: func(w http.ResponseWriter, r *http.Request, _ int) bool {
				sendPart(w, r)
				panic(http.ErrAbortHandler)
			}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				hub := newFakeHub()
				if test.intercept != nil {
					hub.onWeights(test.intercept)
				}
				client := hub.overPipes(t)
				left := filepath.Join(client.cacheDir, "models--org--model/blobs", sha256Of(testWeights)+".incomplete")
				must(t, writeWhole(left, []byte(test.left)))
				start := time.Now()
				wantContent(t, testWeights, fetch(t, client).Dir, "model.safetensors")
				wantAbsent(t, left)
				var ranges []string
				for _, request := range hub.seen("/model.safetensors") {
					from := "all"
					if header := request.Header.Get("Range"); header != "" {
						from = strings.Trim(header, "bytes=-")
					}
					ranges = append(ranges, from)
				}
				if got := strings.Join(ranges, " "); got != test.ranges || time.Since(start) < test.atLeast {
					t.Errorf("asked from %q in %s, want %q in at least %s", got, time.Since(start), test.ranges, test.atLeast)
				}
			})
		})
	}
}

func TestDownloadsGiveUp(t *testing.T) {
	wrongBytes := func(w http.ResponseWriter, _ *http.Request, _ int) bool {
		fmt.Fprint(w, strings.Repeat("x", 20000))
		return true
	}
	for _, test := range []struct {
		file      string
		intercept func(http.ResponseWriter, *http.Request, int) bool
		mark      error
		want      string
		requests  int
	}{
		{"model.safetensors", wrongBytes, failure.ErrTransient, "does not match", 2},
		{"config.json", wrongBytes, failure.ErrTransient, "does not match", 2},
		{"model.safetensors", answer(502), failure.ErrTransient, "HTTP 502", 5},
		{"model.safetensors", answer(429, "Retry-After", "3600"), failure.ErrTransient, "rate limit", 1},
		{"config.json", answer(401, "X-Error-Code", "GatedRepo"), nil, "accept its terms", 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			hub := newFakeHub()
			hub.intercept = func(w http.ResponseWriter, r *http.Request, earlier int) bool {
				return strings.HasSuffix(r.URL.Path, test.file) && test.intercept(w, r, earlier)
			}
			snapshot := resolve(t, hub.overPipes(t))
			wantError(t, snapshot.Fetch(t.Context(), nil), test.mark, test.want)
			wantAbsent(t, snapshot.Dir, test.file)
			wantAbsent(t, snapshot.cache.dir, "refs/main")
			if n := len(hub.seen(test.file)); n != test.requests {
				t.Errorf("%s: %d requests, want %d", test.want, n, test.requests)
			}
		})
	}
}

func TestCancellingKeepsWhatArrived(t *testing.T) {
	hub := newFakeHub()
	hub.onWeights(func(w http.ResponseWriter, r *http.Request, _ int) bool {
		sendPart(w, r)
		<-r.Context().Done()
		return true
	})
	snapshot := resolve(t, hub.overSocket(t))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := snapshot.Fetch(ctx, func(done, _ int64) {
		if done == 1008 {
			cancel()
		}
	})
	if !errors.Is(err, context.Canceled) || errors.Is(err, failure.ErrTransient) {
		t.Errorf("got %v", err)
	}
	wantContent(t, testWeights[:1000], snapshot.cache.dir, "blobs", sha256Of(testWeights)+".incomplete")
}

func TestTokenStaysWithTheHub(t *testing.T) {
	storage := &fakeHub{intercept: func(w http.ResponseWriter, _ *http.Request, earlier int) bool {
		if earlier == 0 { // an expired signature
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, testWeights)
		return true
	}}
	storageServer := httptest.NewServer(storage)
	defer storageServer.Close()
	hub := newFakeHub()
	hub.onWeights(answer(302, "Location", storageServer.URL+"/blob?signature=1"))
	client := hub.overSocket(t)
	client.token = testToken
	wantContent(t, testWeights, fetch(t, client).Dir, "model.safetensors")
	for server, want := range map[*fakeHub]string{hub: "Bearer " + testToken, storage: ""} {
		for _, request := range server.seen("") {
			if got := request.Header.Get("Authorization"); got != want {
				t.Errorf("%s got %q, want %q", request.URL, got, want)
			}
		}
	}
}

func TestFullDiskIsRefusedBeforeDownloading(t *testing.T) {
	hub := newFakeHub()
	client := hub.overSocket(t)
	client.freeSpace = func(string) (uint64, error) { return 5000, nil }
	wantError(t, resolve(t, client).Fetch(t.Context(), nil), nil, "needs 10 kB more")
	if len(hub.seen(".json"))+len(hub.seen(".safetensors")) != 0 {
		t.Error("a download began")
	}
}

func TestAFileOver50GBIsRefusedBeforeDownloading(t *testing.T) {
	hub := newFakeHub()
	snapshot := resolve(t, hub.overSocket(t))
	snapshot.Files[slices.IndexFunc(snapshot.Files, File.IsWeights)].Size = 51e9
	must(t, snapshot.FetchMetadata(t.Context()))
	wantError(t, snapshot.Fetch(t.Context(), nil), nil, "needs the Xet protocol")
	if len(hub.seen(".safetensors")) != 0 {
		t.Error("a download began")
	}
}

func TestAnotherProcessDownloadIsAwaitedAndUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub := newFakeHub()
		client := hub.overPipes(t)
		snapshot := resolve(t, client)
		locks := filepath.Join(client.cacheDir, ".locks/models--org--model")
		must(t, os.MkdirAll(locks, 0o700))
		other := flock.New(filepath.Join(locks, sha256Of(testWeights)+".lock"))
		must(t, other.Lock())
		finished := make(chan error)
		go func() { finished <- snapshot.Fetch(t.Context(), nil) }()

		time.Sleep(time.Second)
		wantContent(t, "{}", snapshot.Dir, "tokenizer.json") // other files do not wait
		must(t, writeWhole(filepath.Join(snapshot.cache.dir, "blobs", sha256Of(testWeights)), []byte(testWeights)))
		must(t, other.Unlock())
		must(t, <-finished)
		wantContent(t, testWeights, snapshot.Dir, "model.safetensors")
		if len(hub.seen("/model.safetensors")) != 0 {
			t.Error("the weights were downloaded a second time")
		}
	})
}

func TestTruncatedBlobIsReplaced(t *testing.T) {
	client := newFakeHub().overSocket(t)
	must(t, os.Truncate(filepath.Join(fetch(t, client).Dir, "model.safetensors"), 10))
	wantContent(t, testWeights, fetch(t, client).Dir, "model.safetensors")
}
