package hub

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/internal/failure"
)

func answer(status int, header ...string) func(http.ResponseWriter, *http.Request, int) bool {
	return func(w http.ResponseWriter, r *http.Request, _ int) bool {
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		http.Error(w, "you sent "+r.Header.Get("Authorization"), status)
		return true
	}
}

func TestRefusalsComeWithinSeconds(t *testing.T) {
	for name, test := range map[string]struct {
		intercept   func(http.ResponseWriter, *http.Request, int) bool
		token, want string
	}{
		"missing or private": {answer(401), "", "does not exist at http://hub.test or is private"},
		"missing":            {answer(404, "X-Error-Code", "RepoNotFound"), testToken, "check the name"},
		"bad token":          {answer(401), testToken, "refused the token"},
		"no permission":      {answer(403), testToken, "denied access"},
		"gated":              {answer(403, "X-Error-Code", "GatedRepo"), testToken, "accept its terms"},
		"bad revision":       {answer(404, "X-Error-Code", "RevisionNotFound"), "", `no revision "main"`},
		"broken":             {answer(503), "", "cannot reach the Hub at http://hub.test (HTTP 503)"},
		"not a Hub":          {answer(200), testToken, "not the Hub's JSON"},
		"rate limit":         {answer(429, "RateLimit", `"api";r=0;t=200`), "", "try again in 3m20s"},
		"silent": {func(_ http.ResponseWriter, r *http.Request, _ int) bool {
			<-r.Context().Done()
			return true
		}, "", "cannot reach the Hub"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := (&fakeHub{intercept: test.intercept}).overPipes(t)
				client.token = test.token
				start := time.Now()
				_, err := client.Resolve(t.Context(), testRepo, "")
				wantError(t, err, nil, test.want)
				if waited := time.Since(start); waited > 10*time.Second {
					t.Errorf("took %s", waited)
				}
			})
		})
	}
}

func TestMalformedNamesAreNotSent(t *testing.T) {
	hub := newFakeHub()
	client := hub.overSocket(t)
	_, err := client.Resolve(t.Context(), "a/b/c", "")
	wantError(t, err, failure.ErrInput, "write org/name")
	_, err = client.Resolve(t.Context(), testRepo, "../main")
	wantError(t, err, failure.ErrInput, "not a revision")
	if len(hub.seen("")) != 0 {
		t.Error("the Hub was asked")
	}
}

func TestBadListingsWriteNothing(t *testing.T) {
	entry := func(path, oid string, size int) string {
		return fmt.Sprintf(`[{"type":"file","path":%q,"oid":%q,"size":%d}]`, path, oid, size)
	}
	for _, test := range []struct{ route, reply, link, want string }{
		{"/revision/", `{"sha":"../outside"}`, "", "malformed commit"},
		{"/tree/", entry("../config.json", firstCommit, 1), "", "unsafe file name"},
		{"/tree/", entry("/config.json", firstCommit, 1), "", "unsafe file name"},
		{"/tree/", entry("a\nb", firstCommit, 1), "", "unsafe file name"},
		{"/tree/", entry("config.json", "../outside", 1), "", "malformed hash"},
		{"/tree/", entry("config.json", firstCommit, -1), "", "impossible size"},
		{"/tree/", entry("model.safetensors", strings.Repeat("*", 64), 1), "", "is gated"},
		{"/tree/", "[]", `<?cursor=0>; rel="next"`, "200 pages"},
	} {
		hub := newFakeHub()
		hub.intercept = func(w http.ResponseWriter, r *http.Request, _ int) bool {
			if !strings.Contains(r.URL.Path, test.route) {
				return false
			}
			w.Header().Set("Link", test.link)
			fmt.Fprint(w, test.reply)
			return true
		}
		client := hub.overSocket(t)
		_, err := client.Resolve(t.Context(), testRepo, "")
		wantError(t, err, nil, test.want)
		wantAbsent(t, client.cacheDir)
	}
}

func TestOfflineUsesTheCacheAlone(t *testing.T) {
	hub := newFakeHub()
	online := hub.overSocket(t)
	offline := *online
	offline.offline = true
	wantMissing := func(words string) {
		t.Helper()
		_, err := offline.Resolve(t.Context(), testRepo, "")
		wantError(t, err, nil, words)
	}
	wantMissing("revision main of org/model is not in the cache")
	must(t, resolve(t, online).FetchMetadata(t.Context()))
	wantMissing("lacks model.safetensors; unset HF_HUB_OFFLINE")
	fetch(t, online)

	requests := len(hub.seen(""))
	snapshot := fetch(t, &offline)
	if snapshot.Commit != firstCommit || snapshot.Stale || len(snapshot.Files) != 3 {
		t.Errorf("got %+v", snapshot)
	}

	// This leaves what huggingface_hub would have written.
	must(t, os.RemoveAll(filepath.Join(snapshot.cache.dir, ".servebench")))
	wantContent(t, testWeights, fetch(t, &offline).Dir, "model.safetensors")
	must(t, os.Remove(filepath.Join(snapshot.Dir, "tokenizer.json")))
	wantMissing("has no tokenizer; unset HF_HUB_OFFLINE")
	must(t, os.Remove(filepath.Join(snapshot.cache.dir, "blobs", sha256Of(testWeights))))
	wantMissing("has no model.safetensors")
	if len(hub.seen("")) != requests {
		t.Error("the Hub was asked while offline")
	}
}

func TestOfflineDoesNotSwapWeightsForACachedGGUF(t *testing.T) {
	hub := newFakeHub()
	hub.files["m-q4_0.gguf"] = "GGUF"
	client := hub.overSocket(t)
	snapshot, err := client.Resolve(t.Context(), testRepo+":q4_0", "")
	must(t, err)
	must(t, snapshot.Fetch(t.Context(), nil))
	client.offline = true
	_, err = client.Resolve(t.Context(), testRepo, "")
	wantError(t, err, nil, "model.safetensors")
}

func TestUnreachableHubFallsBackToTheLastWholeCommit(t *testing.T) {
	hub := newFakeHub()
	server := httptest.NewServer(hub)
	defer server.Close()
	client := clientOf(t, server.URL)
	fetch(t, client)
	hub.commit, hub.files["model.safetensors"] = strings.Repeat("2", 40), "newer"
	must(t, resolve(t, client).FetchMetadata(t.Context()))

	hub.intercept = answer(404)
	_, err := client.Resolve(t.Context(), testRepo, "")
	wantError(t, err, nil, "does not exist") // a refusal is not an outage

	server.Close()
	snapshot := fetch(t, client)
	if !snapshot.Stale || snapshot.Commit != firstCommit {
		t.Errorf("got %+v", snapshot)
	}
	wantContent(t, testWeights, snapshot.Dir, "model.safetensors")
	_, err = client.Resolve(t.Context(), testRepo, hub.commit)
	wantError(t, err, nil, "cannot reach the Hub")
}
