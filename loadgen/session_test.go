package loadgen_test

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// forking is a session of a request and two that follow it side by side, all with its name for a prompt.
func forking(name string) *loadgen.Session {
	return &loadgen.Session{
		Steps:   []loadgen.Step{{Next: []int{1, 2}}, {Pause: time.Second}, {Pause: time.Second}},
		Request: func(int) loadgen.Request { return loadgen.Request{Prompt: "<" + name + ">", MaxTokens: 1} },
		Then:    func() *loadgen.Session { return forking(name + "+") },
	}
}

func sessions(_ string, index int) loadgen.Request {
	return loadgen.Request{Session: forking(strconv.Itoa(index))}
}

func TestSessionsAndConversationsKeepTheirHeaderAndReplica(t *testing.T) {
	conversations := func(_ string, index int) loadgen.Request {
		last := loadgen.Request{Prompt: "<" + strconv.Itoa(index) + ">", MaxTokens: 1}
		first := last
		first.Next = func(string) (loadgen.Request, time.Duration) { return last, time.Second }
		return first
	}
	for loop, source := range map[loadgen.ClosedLoop]loadgen.Source{
		{Workers: 4, Requests: 40, Sessions: true}: sessions, {Workers: 4, Requests: 40, Turns: 2}: conversations,
	} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			places, owners, served := map[string]string{}, map[string]string{}, map[string]int{}
			replica := func(name string) loadgen.Sender {
				return newClient(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					// A reply that the load's end cuts off before its usage is counted by the tokenizer.
					if r.URL.Path == "/tokenize" {
						http.NotFound(w, r)
						return
					}
					body, _ := io.ReadAll(r.Body)
					_, prompt, _ := strings.Cut(string(body), `"prompt":`)
					id := r.Header.Get("X-Session")
					mu.Lock()
					if place, known := places[prompt]; id == "" || known && place != name+id || !known && owners[id] != "" {
						t.Errorf("%s went to %s as %q, and before to %q; that id was %q's", prompt, name, id, place, owners[id])
					}
					places[prompt], owners[id] = name+id, prompt
					served[name]++
					mu.Unlock()
					script{time.Second, text(0, "a"), finish(0, "length"), usage(1), done}.ServeHTTP(w, r)
				}), loadgen.Options{Stream: true, SessionHeader: "x-session"})
			}
			_, err := loop.Run(t.Context(), loadgen.Series{
				Sender: loadgen.Replicas(replica("a"), replica("b")), Source: source, Observe: func(*results.Sample) error { return nil },
			})
			mu.Lock()
			defer mu.Unlock()
			if err != nil || min(served["a"], served["b"]) < 18 {
				t.Errorf("%+v: served %v, %v", loop, served, err)
			}
		})
	}
}

func TestSessionsGiveUpOnAServerThatFailsEverything(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &fakeServer{serve: func(int, int) (time.Duration, results.ErrorClass) { return ms, results.ClassServer }}
		_, err := loadgen.ClosedLoop{Workers: 3, Requests: 1000, Sessions: true}.Run(t.Context(), loadgen.Series{
			Sender: server, Source: sessions, Observe: func(*results.Sample) error { return nil },
		})
		if !errors.Is(err, loadgen.ErrAllFailed) || server.received > 30 {
			t.Errorf("%d requests, %v", server.received, err)
		}
	})
}
