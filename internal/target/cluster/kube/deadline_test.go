package kube

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"
)

// shortLease is renewed twice a second, so only a stall of most of its length could lose it.
const shortLease = 8 * time.Second

func (s *space) comesToHoldOnly(want ...string) {
	s.Helper()
	eventually(s.T, fmt.Sprint("the namespace to hold only ", want), func() bool { return slices.Equal(s.made(), want) })
}

// deadRunsAreCollected outlives its lease while it renews, and then stops as a kill would.
func deadRunsAreCollected(s *space) {
	s.pace.lease, s.run.Credentials = shortLease, map[string]string{hubToken: "hush"}
	claim := s.claim()
	first := s.deploy(claim, engine(TargetKubernetes, ""), nil)
	server := engine(TargetKServe, "")
	server.Name = "other"
	second := s.deploy(claim, server, nil)
	must(s.T, claim.RunTask(s.T.Context(), shell(fmt.Sprint("sleep ", shortLease.Seconds()+2)), nil, nil))
	s.same(len(first.Died())+len(second.Died()), 0)
	live, err := s.List(s.T.Context())
	must(s.T, err)
	s.same(live[0].Expires.After(time.Now()), true)

	running, err := planTask(claim.current(), shell("exec sleep 600"))
	must(s.T, err)
	must(s.T, claim.put(s.T.Context(), running.manifests...))
	claim.stopRenewing()
	s.comesToHoldOnly("ConfigMap/demo-v1")
	eventually(s.T, "the run to be listed as expired", func() bool {
		live, err := s.List(s.T.Context())
		return err == nil && live[0].Expires.Before(time.Now())
	})
}

// keptServiceOutlivesBench begins without Keep, as does a run that is resumed with it.
func keptServiceOutlivesBench(s *space) {
	s.run.Credentials = map[string]string{hubToken: "hush"}
	claim, server := s.claim(), engine(TargetKubernetes, "")
	s.deploy(claim, server, nil).Detach()
	claim.stopRenewing()

	s.pace.lease, s.run.Keep = shortLease, true
	claim = s.claim()
	kept := s.deploy(claim, server, nil)
	server.Name = s.run.Name + ProfilerSuffix
	s.deploy(claim, server, nil)
	claim.stopRenewing()
	s.comesToHoldOnly("Pod/"+kept.Pod, "Deployment/demo-v1", "Service/demo-v1", "Secret/demo-v1-credentials", "ConfigMap/demo-v1")
	s.serves(kept, "/env/HF_TOKEN", "hush")
}

func collectedRunSaysWhy(s *space) {
	s.pace.lease, s.run.Credentials = shortLease, map[string]string{hubToken: "hush"}
	claim := s.claim()
	service := s.deploy(claim, engine(TargetKubernetes, ""), nil)
	claim.stopRenewing()
	eventually(s.T, "the server's end", func() bool { return len(service.Died()) > 0 })
	if err := <-service.Died(); !errors.Is(err, ErrCollected) {
		s.Errorf("got %v, want the collection named", err)
	}

	// A run that wakes with nothing deployed just goes on.
	s.pace.lease = testPace.lease
	s.serves(s.deploy(claim, engine(TargetKubernetes, ""), nil), "/env/HF_TOKEN", "hush")
}

func TestClockIsTheClusters(t *testing.T) {
	theirs := time.Now().Add(3 * time.Hour)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", theirs.UTC().Format(http.TimeFormat))
	}))
	defer server.Close()
	var c clock
	reply, err := (&http.Client{Transport: c.wrap(http.DefaultTransport)}).Get(server.URL)
	must(t, err)
	reply.Body.Close()
	if off := c.now().Sub(theirs).Abs(); off > time.Minute {
		t.Errorf("the clock is off by %s", off)
	}
}
