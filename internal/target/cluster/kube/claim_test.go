package kube

import (
	"errors"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/servebench/servebench/internal/failure"
)

func namesAreExclusive(s *space) {
	var racing sync.WaitGroup
	outcomes := make([]error, 4)
	for i := range outcomes {
		racing.Go(func() {
			var claim *Claim
			if claim, outcomes[i] = s.Claim(s.T.Context(), newRun()); claim != nil {
				claim.stopRenewing()
			}
		})
	}
	racing.Wait()
	winners := 0
	for _, err := range outcomes {
		if err == nil {
			winners++
		} else if !errors.Is(err, ErrTaken) {
			s.Error(err)
		}
	}
	s.same(winners, 1)
}

func strangersAreLeftAlone(s *space) {
	ctx := s.T.Context()
	s.add(`{apiVersion: v1, kind: ConfigMap, metadata: {name: one}}`)
	s.add(`{apiVersion: v1, kind: Service, metadata: {name: two-predictor}, spec: {ports: [{port: 80}]}}`)
	for _, name := range []string{"one", "two"} {
		run := newRun()
		run.Name = name
		_, err := s.Claim(ctx, run)
		s.same(errors.Is(err, ErrTaken), true)
		mentions(s.T, err, "was not made by bench")
	}
	refused := newRun()
	refused.Credentials = map[string]string{"not a key": "x"}
	_, err := s.Claim(ctx, refused)
	mentions(s.T, err, "creating Secret demo-v1-credentials")
	s.holdsOnly()

	// This one comes after the claim, and has one of the two labels.
	claim := s.claim()
	s.add(`{apiVersion: v1, kind: Service, metadata: {name: demo-v1, labels: {servebench/run: ` + s.run.UID + `}}, spec: {ports: [{port: 80}]}}`)
	_, err = claim.Deploy(ctx, engine(TargetKubernetes, ""), nil, nil)
	s.same(errors.Is(err, ErrTaken), true)
	for _, uid := range []string{"", "a,b", "x in (y)"} {
		_, err = s.Teardown(ctx, uid)
		s.same(errors.Is(err, failure.ErrInput), true)
	}
	removed, err := s.Teardown(ctx, "another")
	must(s.T, err)
	s.same(len(removed), 0)
	s.holdsOnly("Job/demo-v1-deadline", "ConfigMap/demo-v1")
	must(s.T, claim.Release(ctx))
	s.holdsOnly()
	_, err = get[meta](ctx, s.admin, services, "demo-v1")
	must(s.T, err)
}

func orphansAreFound(s *space) {
	s.run.Bucket, s.run.Keep = "s3://bench/work/", true
	ctx, claim := s.T.Context(), s.claim()
	s.deploy(claim, engine(TargetKubernetes, ""), nil).Detach()
	claim.stopRenewing()
	orphan := metav1.DeletePropagationOrphan
	must(s.T, s.admin.resource(configMaps).Delete(ctx, s.run.Name, metav1.DeleteOptions{PropagationPolicy: &orphan}))
	eventually(s.T, "the ConfigMap to go", func() bool {
		_, err := get[meta](ctx, s.admin, configMaps, s.run.Name)
		return err != nil
	})
	live, err := s.List(ctx)
	must(s.T, err)
	if len(live) != 1 || live[0].SubmissionID != "demo_v1" || live[0].Bucket != s.run.Bucket || live[0].Expires.IsZero() || live[0].Expires.After(time.Now()) {
		s.Fatalf("got %+v, want one expired run", live)
	}
	removed, err := s.Teardown(ctx, live[0].UID)
	must(s.T, err)
	s.same(removed, []string{"Job/demo-v1-deadline", "Deployment/demo-v1", "Service/demo-v1"})
	s.holdsOnly()
}
