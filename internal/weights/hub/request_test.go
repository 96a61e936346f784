package hub

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

func TestTheTokenIsKeptForPublishingIfAsked(t *testing.T) {
	hub := newFakeHub()
	hub.overSocket(t)
	testbed.Setenv(t, []string{"HF_TOKEN=" + testToken, "HF_HUB_DISABLE_IMPLICIT_TOKEN=yes"})
	client, err := FromEnvironment()
	must(t, err)
	fetch(t, client)
	_, err = client.Resolve(t.Context(), "org/private", "")
	wantError(t, err, nil, "unset HF_HUB_DISABLE_IMPLICIT_TOKEN")
	client.ForPublishing()
	_ = client.CheckWrite(t.Context(), "org")
	for _, request := range hub.seen("") {
		if sent := request.Header.Get("Authorization") != ""; sent != (request.URL.Path == "/api/whoami-v2") {
			t.Errorf("%s: the token was sent: %v", request.URL, sent)
		}
	}
}

func TestALapsedLoginBarsOnlyWhatIsPrivate(t *testing.T) {
	hub := newFakeHub()
	hub.intercept = func(w http.ResponseWriter, r *http.Request, _ int) bool {
		refused := r.Header.Get("Authorization") != "" || strings.Contains(r.URL.Path, "private")
		return refused && answer(401, "X-Error-Message", "OAuth token has expired: "+testToken)(w, r, 0)
	}
	client := hub.overSocket(t)
	client.token = testToken
	_, err := client.Resolve(t.Context(), "org/private", "")
	wantError(t, err, nil, "`hf auth whoami` (the Hub says \"OAuth token has expired")
	wantContent(t, testWeights, fetch(t, client).Dir, "model.safetensors")

	publisher := hub.overSocket(t)
	publisher.token = testToken
	publisher.ForPublishing()
	wantError(t, publisher.CheckWrite(t.Context(), "org"), failure.ErrInput, "OAuth token has expired")
}

func TestAMirrorsLinksStayOnIt(t *testing.T) {
	for _, upstream := range []string{"https://huggingface.co", "http://inner.test:8080", ""} {
		hub := newFakeHub()
		mirror := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			reply := httptest.NewRecorder()
			http.StripPrefix("/mirror", hub).ServeHTTP(reply, r)
			w.Header().Set("Link", strings.Replace(reply.Header().Get("Link"), "http://hub.test", upstream, 1))
			if r.Host != "hub.test" {
				t.Errorf("%s was asked", r.Host)
			}
			w.WriteHeader(reply.Code)
			_, _ = reply.Body.WriteTo(w)
		})
		client := clientOf(t, "http://hub.test/mirror")
		client.http.Transport = &http.Transport{DialContext: testbed.Serve(t, mirror)}
		if snapshot := fetch(t, client); len(snapshot.listing) != 4 {
			t.Errorf("%q: listed %v", upstream, snapshot.listing)
		}
	}
}

func TestAMirrorsUploadLinksStayOnIt(t *testing.T) {
	hub := newFakeHub()
	hub.intercept = func(w http.ResponseWriter, r *http.Request, _ int) bool {
		_, _ = io.Copy(io.Discard, r.Body)
		if strings.HasSuffix(r.URL.Path, "/batch") {
			fmt.Fprint(w, `{"objects":[{"actions":{"verify":{"href":"https://huggingface.co/verify"},
				"upload":{"href":"https://huggingface.co/complete?id=1","header":{"chunk_size":"9","1":"http://huggingface.co.storage.test/part"}}}}]}`)
		}
		return true
	}
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "a"), []byte("weights"), 0o600))
	files, err := transfer.Hash(t.Context(), dir, []string{"a"})
	must(t, err)
	repo := &Repo{Name: testRepo, client: hub.overPipes(t)}
	must(t, repo.store(t.Context(), files[0], transfer.NewMeter(7, nil)))
	var asked []string
	for _, request := range hub.seen("")[1:] {
		asked = append(asked, request.Host+request.RequestURI)
	}
	if got := strings.Join(asked, " "); got != "huggingface.co.storage.test/part hub.test/complete?id=1 hub.test/verify" {
		t.Error(got)
	}
}

func TestRetryAfterComesBeforeAWindowThatIsUsedUp(t *testing.T) {
	const usedUp, open = `"api";r=0;t=55`, `"api";r=480;t=55`
	synctest.Test(t, func(t *testing.T) {
		for headers, want := range map[[2]string]time.Duration{
			{"1", usedUp}: time.Second, {"90", usedUp}: 90 * time.Second, {"0", usedUp}: 0, {"1", open}: time.Second, {"1", ""}: time.Second,
			{"", usedUp}: 55 * time.Second, {"soon", usedUp}: 55 * time.Second, {"", open}: 0,
			{"Sat, 01 Jan 2000 00:00:07 GMT", usedUp}: 7 * time.Second, // the test's clock starts at midnight
		} {
			if got := requestedWait(http.Header{"Retry-After": {headers[0]}, "Ratelimit": {headers[1]}}); got != want {
				t.Errorf("%q: waits %v", headers, got)
			}
		}
	})
}
