package hub

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func wantNoPartials(t *testing.T, snapshot *Snapshot) {
	t.Helper()
	if left, _ := filepath.Glob(filepath.Join(snapshot.cache.dir, "blobs/*.incomplete")); len(left) > 0 {
		t.Errorf("%q are left", left)
	}
}

func TestTwoNodesWhoseLocksDoNothing(t *testing.T) {
	for _, delay := range []time.Duration{0, 2500 * time.Millisecond, 9500 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			hub := newFakeHub()
			hub.onWeights(func(w http.ResponseWriter, r *http.Request, earlier int) bool {
				start := 0
				if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &start); err == nil {
					w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-9999/10000", start))
					w.WriteHeader(http.StatusPartialContent)
				}
				for ; start < len(testWeights); start += 1000 {
					time.Sleep(time.Second / time.Duration(1+3*earlier))
					fmt.Fprint(w, testWeights[start:start+1000])
					w.(http.Flusher).Flush()
				}
				return true
			})
			client := hub.overPipes(t)
			first, second := resolve(t, client), resolve(t, client)
			second.cache.locks = t.TempDir()
			finished := make(chan error)
			go func() { finished <- first.Fetch(t.Context(), nil) }()
			time.Sleep(delay)
			must(t, second.Fetch(t.Context(), nil))
			wantContent(t, testWeights, second.Dir, "model.safetensors")
			must(t, <-finished)
			wantContent(t, testWeights, first.Dir, "model.safetensors")
			wantNoPartials(t, first)
		})
	}
}

func TestAKilledDownloadResumes(t *testing.T) {
	hub := newFakeHub()
	snapshot := resolve(t, hub.overSocket(t))
	blob := filepath.Join(snapshot.cache.dir, "blobs", sha256Of(testWeights))
	must(t, writeWhole(blob+"."+strings.Repeat("A", tagLength)+".incomplete", []byte(testWeights[:4000])))
	pythons := blob + ".0a1b2c3d.incomplete"
	must(t, writeWhole(pythons, make([]byte, 9000)))
	must(t, snapshot.Fetch(t.Context(), nil))
	wantContent(t, testWeights, snapshot.Dir, "model.safetensors")
	if asked := hub.seen("/model.safetensors"); len(asked) != 1 || asked[0].Header.Get("Range") != "bytes=4000-" {
		t.Errorf("%d requests, the first for %q", len(asked), asked[0].Header.Get("Range"))
	}
	must(t, os.Remove(pythons))
	wantNoPartials(t, snapshot)
}

func TestLocksAreTheGroups(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	snapshot := fetch(t, newFakeHub().overSocket(t))
	info, err := os.Stat(filepath.Join(snapshot.cache.locks, sha256Of(testWeights)+".lock"))
	must(t, err)
	if info.Mode().Perm() != 0o664 {
		t.Errorf("the lock's mode is %v", info.Mode())
	}
}

func TestALockThatCannotBeHadIsDoneWithout(t *testing.T) {
	snapshot := resolve(t, newFakeHub().overSocket(t))
	snapshot.cache.locks = os.DevNull
	must(t, snapshot.Fetch(t.Context(), nil))
	wantContent(t, testWeights, snapshot.Dir, "model.safetensors")
}
