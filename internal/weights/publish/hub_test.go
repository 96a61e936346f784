package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/dev/testbed/fakehub"
	"github.com/servebench/servebench/internal/failure"
)

const (
	testRepo   = fakehub.Organization + "/Tiny-FP8"
	hubWeights = 11*fakehub.PartBytes + 5
)

func startHub(t *testing.T) (*fakehub.Hub, Store) {
	server := fakehub.Start()
	t.Cleanup(server.Close)
	testbed.Setenv(t, server.Env(t.TempDir()))
	return server, openHub(t, fakehub.Organization, false)
}

func openHub(t *testing.T, owner string, public bool) Store {
	store, err := Hub(owner, public, watchedLog(t))
	must(t, err)
	return store
}

func wantRepo(t *testing.T, server *fakehub.Hub, want contents, wantPrivate bool) {
	t.Helper()
	got, private := server.Repo(testRepo)
	delete(got, ".gitattributes")
	wantFiles(t, got, want)
	if private != wantPrivate {
		t.Errorf("private is %v", private)
	}
}

func isCommit(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/commit/main") }

func TestHubRoundTrip(t *testing.T) {
	server, store := startHub(t)
	model, files := newModel(t, "Tiny", 1, hubWeights)
	must(t, store.Check(t.Context()))
	wantFound(t, store, model, false)
	wantError(t, store.Download(t.Context(), model, t.TempDir(), nil), nil, "not a whole model")
	if got, _ := server.Repo(testRepo); got != nil {
		t.Fatal("looking made a repo")
	}
	for range 2 {
		must(t, store.Upload(t.Context(), model, complete(t, files)))
	}
	wantRepo(t, server, files, true)
	wantStored(t, store, model, files)
	if server.Received() != hubWeights+9000 {
		t.Errorf("storage received %d bytes", server.Received())
	}

	lacking := maps.Clone(files)
	delete(lacking, "config.json")
	server.Put(testRepo, true, lacking)
	wantFound(t, store, model, false)
	must(t, store.Upload(t.Context(), model, nil))
	wantRepo(t, server, files, true)
}

func TestHubIsPublicOnlyWhenAsked(t *testing.T) {
	server, store := startHub(t)
	model, files := newModel(t, "Tiny", 1, 100)
	must(t, openHub(t, fakehub.Organization, true).Upload(t.Context(), model, nil))
	wantRepo(t, server, files, false)

	server.Put(testRepo, false, nil)
	wantError(t, store.Upload(t.Context(), model, nil), failure.ErrInput, "is public")
	wantRepo(t, server, nil, false)
}

func TestHubNeverOverwrites(t *testing.T) {
	server, store := startHub(t)
	model, _ := newModel(t, "Tiny", 1, 100)
	for words, theirs := range map[string]contents{
		"files that bench did not publish": {"README.md": []byte("mine")},
		"(fp8-other, not " + testKey:       {receiptName: []byte(`{"key":"fp8-other","files":{"a":1}}`), "a": {1}},
		"holds no key":                     {receiptName: []byte(`[`)},
		"not a file inside":                {receiptName: []byte(`{"key":"` + testKey + `","files":{"../a":1}}`)},
	} {
		server.Put(testRepo, true, theirs)
		_, err := store.Find(t.Context(), model)
		wantError(t, err, failure.ErrInput, words)
		wantError(t, store.Upload(t.Context(), model, nil), failure.ErrInput, "rename or delete that repo")
		wantRepo(t, server, theirs, true)
	}

	server.Put(testRepo, true, nil)
	meanwhile := contents{"config.json": []byte("mine")}
	server.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		if isCommit(r) {
			server.Put(testRepo, true, meanwhile)
		}
		serve.ServeHTTP(w, r)
	})
	wantError(t, store.Upload(t.Context(), model, nil), failure.ErrInput, "never overwritten")
	wantRepo(t, server, meanwhile, true)
}

func TestHubResumesAfterAnInterrupt(t *testing.T) {
	server, store := startHub(t)
	model, files := newModel(t, "Tiny", 1, hubWeights)
	ctx, interrupt := context.WithCancel(t.Context())
	server.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		if isCommit(r) {
			interrupt()
			return
		}
		serve.ServeHTTP(w, r)
	})
	if err := store.Upload(ctx, model, nil); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	server.Intercept(nil)
	wantFound(t, store, model, false)
	sent := server.Received()
	must(t, store.Upload(t.Context(), model, complete(t, files)))
	wantStored(t, store, model, files)
	if server.Received() != sent {
		t.Error("large files were sent again")
	}
}

func TestHubOutlastsFaults(t *testing.T) {
	server, store := startHub(t)
	model, files := newModel(t, "Tiny", 1, hubWeights)
	var seen sync.Map
	server.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		first := func(fault string) bool { _, again := seen.LoadOrStore(fault, true); return !again }
		switch part := r.URL.Query().Get("partNumber"); {
		case strings.HasSuffix(r.URL.Path, "/create") && first("busy"):
			http.Error(w, "Cannot create repo: another conflicting operation is in progress", http.StatusConflict)
		case part == "2" && first("dropped"):
			panic(http.ErrAbortHandler)
		case part == "9" && first("expired"):
			w.WriteHeader(http.StatusForbidden)
		case isCommit(r) && first("reply lost"):
			serve.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusGatewayTimeout)
		default:
			serve.ServeHTTP(w, r)
		}
	})
	must(t, store.Upload(t.Context(), model, complete(t, files)))
	wantRepo(t, server, files, true)
}

func TestHubConcurrentUploadsLeaveOneResult(t *testing.T) {
	server, store := startHub(t)
	var group errgroup.Group
	results := map[string]contents{}
	for seed := range byte(4) {
		model, files := newModel(t, "Tiny", 2*seed, hubWeights)
		results[string(files[weights])] = files
		group.Go(func() error { return store.Upload(t.Context(), model, nil) })
	}
	must(t, group.Wait())
	got, _ := server.Repo(testRepo)
	wantRepo(t, server, results[string(got[weights])], true)
}

func TestHubDamagedDownloadLeavesNothing(t *testing.T) {
	server, store := startHub(t)
	model, files := newModel(t, "Tiny", 1, 100)
	server.Put(testRepo, true, files)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		if strings.HasSuffix(r.URL.Path, weights) {
			_, _ = w.Write(noise(9, 100))
			return
		}
		serve.ServeHTTP(w, r)
	})
	dir := t.TempDir()
	wantError(t, store.Download(t.Context(), model, dir, nil), failure.ErrTransient, "does not match")
	wantFiles(t, readFolder(t, dir), nil)
}

func TestHubCheck(t *testing.T) {
	server, store := startHub(t)
	model, _ := newModel(t, "Tiny", 1, 100)
	must(t, openHub(t, fakehub.User, false).Check(t.Context()))
	wantError(t, openHub(t, "strangers", false).Check(t.Context()), failure.ErrInput, "may not write to strangers")
	for _, c := range [][3]string{
		{"HF_TOKEN", "", "needs a token"}, {"HF_TOKEN", "hf_wrong", "valid token"}, {"HF_TOKEN", fakehub.ReadToken, "may only read"},
		{"HF_HUB_OFFLINE", "1", "offline"},
	} {
		t.Setenv(c[0], c[1])
		refused := openHub(t, fakehub.Organization, false)
		wantError(t, refused.Check(t.Context()), failure.ErrInput, c[2])
		wantError(t, refused.Upload(t.Context(), model, nil), failure.ErrInput, "HF_")
	}
	server.Close()
	wantError(t, store.Check(t.Context()), failure.ErrTransient, "HF_ENDPOINT")
}

func TestHubCheckReadsTheAccount(t *testing.T) {
	server, store := startHub(t)
	const fineGrained = `{"name":"me","auth":{"accessToken":{"role":"fineGrained","fineGrained":{"scoped":[{"permissions":[%q]}]}}}}`
	for account, words := range map[string]string{
		fmt.Sprintf(fineGrained, "repo.write"):                           "",
		fmt.Sprintf(fineGrained, "repo.content.read"):                    "may only read",
		`{"name":"me","orgs":[{"name":"Test-Org","roleInOrg":"admin"}]}`: "",
		`{"name":"me","orgs":[{"name":"test-org","roleInOrg":"read"}]}`:  "may not write",
	} {
		server.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, account) })
		if err := store.Check(t.Context()); err != nil || words != "" {
			wantError(t, err, failure.ErrInput, cmp.Or(words, "no error"))
		}
	}
	server.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("RateLimit", `"api";r=0;t=200`)
		w.WriteHeader(http.StatusTooManyRequests)
	})
	must(t, store.Check(t.Context()))
}

// Renaming is the remedy that the error names, and the Hub then redirects the old name.
func TestHubFillsARenamedReposName(t *testing.T) {
	server, store := startHub(t)
	const renamed = fakehub.Organization + "/Old"
	server.Put(renamed, true, contents{"README.md": []byte("mine")})
	server.Intercept(func(w http.ResponseWriter, r *http.Request, serve http.Handler) {
		if files, _ := server.Repo(testRepo); files == nil && strings.Contains(r.URL.Path, testRepo) {
			http.Redirect(w, r, strings.Replace(r.URL.Path, testRepo, renamed, 1), http.StatusTemporaryRedirect)
			return
		}
		serve.ServeHTTP(w, r)
	})
	model, files := newModel(t, "Tiny", 1, 100)
	must(t, store.Upload(t.Context(), model, nil))
	wantRepo(t, server, files, true)
}

func TestHubTokenStaysWithTheHub(t *testing.T) {
	server, store := startHub(t)
	var asked atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(true)
		wantNoSecret(t, r.Header.Get("Authorization"))
		http.Error(w, fakehub.WriteToken, http.StatusUnauthorized)
	}))
	defer other.Close()
	server.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
	})
	wantError(t, store.Check(t.Context()), failure.ErrInput, "HTTP 401")
	if !asked.Load() {
		t.Error("the redirect was not followed")
	}
}

func TestHubRefusesWhatItCouldNotFindAgain(t *testing.T) {
	server, store := startHub(t)
	model, _ := newModel(t, "Tiny", 1, 100)
	otherKey, lacking, plain := model, model, model
	otherKey.Key, lacking.Files, plain.Mode = "fp8-other", []string{receiptName}, "none"
	wantError(t, store.Upload(t.Context(), otherKey, nil), failure.ErrInput, receiptName)
	wantError(t, store.Upload(t.Context(), lacking, nil), failure.ErrInput, receiptName)
	wantError(t, store.Upload(t.Context(), plain, nil), failure.ErrInput, "only quantized")
	wantFound(t, store, plain, false)
	if got, _ := server.Repo(testRepo); got != nil {
		t.Error("a repo was made")
	}
}

// The fake Hub is only as good as its likeness to what huggingface_hub expects.
func TestRealClientAgrees(t *testing.T) {
	python := os.Getenv("BENCH_PYTHON")
	if python == "" {
		t.Skip("set BENCH_PYTHON to a Python that has huggingface_hub")
	}
	server, store := startHub(t)
	run := func(arguments ...string) {
		output, err := exec.CommandContext(t.Context(), python, append([]string{"testdata/real_client.py"}, arguments...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v:\n%s", err, output)
		}
	}
	theirs, files := newModel(t, "Tiny", 1, hubWeights)
	run("upload", testRepo, theirs.Dir)
	wantRepo(t, server, files, true)
	wantStored(t, store, theirs, files)

	ours, files := newModel(t, "Ours", 5, hubWeights)
	must(t, store.Upload(t.Context(), ours, nil))
	dir := t.TempDir()
	run("download", store.Location(ours), dir)
	must(t, os.RemoveAll(filepath.Join(dir, ".cache")))
	must(t, os.Remove(filepath.Join(dir, ".gitattributes")))
	wantFiles(t, readFolder(t, dir), files)
}
