package s3

import (
	"context"
	"crypto/md5"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed"
)

// lockStore holds one object, which is as old as it is told.
type lockStore struct {
	accepts func(header http.Header, etag string) bool
	age     time.Duration

	mutex         sync.Mutex
	content       []byte
	writes, blind int
}

func (s *lockStore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	etag := fmt.Sprintf("%x", md5.Sum(s.content))
	switch {
	case r.Method == http.MethodGet:
		w.Header().Set("ETag", `"`+etag+`"`)
		w.Header().Set("Last-Modified", time.Now().Add(-s.age).UTC().Format(http.TimeFormat))
		_, _ = w.Write(s.content)
	case r.Method == http.MethodDelete:
		w.WriteHeader(http.StatusNoContent)
	case s.accepts(r.Header, etag):
		s.content = body
		s.writes++
		if r.Header.Get("If-Match") == "" {
			s.blind++
		}
	default:
		w.WriteHeader(http.StatusPreconditionFailed)
		fmt.Fprint(w, "<Error><Code>PreconditionFailed</Code></Error>")
	}
}

func (s *lockStore) client(t *testing.T, lease time.Duration) *Client {
	s.content = []byte("another")
	newHome(t, nil)
	testbed.Setenv(t, []string{"AWS_ENDPOINT_URL=" + serve(t, s.ServeHTTP), "AWS_ACCESS_KEY_ID=A", "AWS_SECRET_ACCESS_KEY=a", "AWS_REGION=r"})
	client := mustClient(t)
	client.Tuning.Lease = lease
	return client
}

func (s *lockStore) counts() (writes, blind int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.writes, s.blind
}

func TestAStaleLockIsTakenOverAndRenewed(t *testing.T) {
	for name, form := range map[string]string{"Amazon": `"ETAG"`, "Ceph": "ETAG", "no If-Match": ""} {
		store := &lockStore{age: time.Hour, accepts: func(header http.Header, etag string) bool {
			return header.Get("If-Match") == "" || header.Get("If-Match") == strings.Replace(form, "ETAG", etag, 1)
		}}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err := store.client(t, 30*time.Millisecond).WithLock(ctx, "a.lock", func(ctx context.Context) error {
			for writes := 0; writes < 3 && ctx.Err() == nil; writes, _ = store.counts() {
				time.Sleep(time.Millisecond)
			}
			return ctx.Err()
		})
		if _, blind := store.counts(); err != nil || (blind > 0) != (form == "") {
			t.Errorf("%s: %d writes without a condition; %v", name, blind, err)
		}
	}
}

func TestTheWaitForALockEnds(t *testing.T) {
	for want, age := range map[string]time.Duration{"does not let it be taken": time.Hour, "another upload has held": -time.Hour} {
		store := &lockStore{age: age, accepts: func(http.Header, string) bool { return false }}
		err := store.client(t, time.Millisecond).WithLock(t.Context(), "a.lock", func(context.Context) error { return nil })
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "s3://models/a.lock") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
