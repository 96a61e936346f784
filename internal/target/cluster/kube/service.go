package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/servebench/servebench/internal/retry"
)

// Service is a server that became ready.
type Service struct {
	Pod, Node, NodeIP string
	// GPUCounts maps the card's NVML name to the pod's limit. It is nil if the node does not name its card.
	GPUCounts map[string]int

	claim        *Claim
	plan         serverPlan
	owner        owner
	url          string
	logs         *logCopier
	died         chan error
	stopWatching func()

	mu sync.Mutex
	// endures is set while a death is only told to it, and down is the one that has yet to be mended.
	endures func(death error)
	down    error
}

// URL is the server's root, as pods reach it.
func (s *Service) URL() string { return s.url }

// Died delivers once if the pod restarts or is lost. Kubernetes would mend either,
// but what was measured across the gap is void.
func (s *Service) Died() <-chan error { return s.died }

// Endure leaves a death to Kubernetes to mend, and only tells of it, until end. That returns the last one if no pod is ready.
func (s *Service) Endure(tell func(death error)) (end func() error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endures = tell
	return func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.endures = nil
		return s.down
	}
}

// Detach stops watching the server and copying its log, and leaves it running.
func (s *Service) Detach() {
	s.stopWatching()
	s.logs.close(0)
}

// Stop removes the server and waits until its pod is gone. It may be called again, and works when ctx is done.
func (s *Service) Stop(ctx context.Context) error {
	s.stopWatching()
	defer s.logs.close(0)
	return s.claim.removeAll(ctx, s.plan.labels)
}

// watch takes an API server's silence for no news: the load does not pass through it.
func (s *Service) watch(ctx context.Context, serving corev1.Pod) {
	cluster := s.claim.cluster
	var death error
	for retry.Sleep(ctx, cluster.pace.poll) == nil {
		all, err := list[corev1.Pod](ctx, cluster, pods, s.plan.labels)
		if err != nil {
			continue
		}
		if death == nil {
			death = s.claim.explainLoss(ctx, s.owner, s.checkAlive(ctx, serving, all))
		} else if i := slices.IndexFunc(all, func(p corev1.Pod) bool { return isReady(p) && s.checkAlive(ctx, p, all) == nil }); i >= 0 {
			serving, death = all[i], nil
		}
		if !s.goesOn(death) {
			s.died <- death
			return
		}
	}
}

// goesOn takes how the server stands, and reports whether that is to be borne.
func (s *Service) goesOn(death error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if death != nil && (s.endures == nil || errors.Is(death, ErrCollected)) {
		return false
	}
	if death != nil && s.down == nil {
		s.endures(death)
	}
	s.down = death
	return true
}

func (s *Service) checkAlive(ctx context.Context, before corev1.Pod, all []corev1.Pod) error {
	i := slices.IndexFunc(all, func(p corev1.Pod) bool { return p.UID == before.UID })
	if i < 0 {
		return fmt.Errorf("the server's pod %s was deleted", before.Name)
	}
	now := all[i]
	main := mainStatus(now)
	switch {
	case now.DeletionTimestamp != nil:
		return fmt.Errorf("the server's pod %s was deleted: %s", now.Name, podReason(now))
	case hasEnded(now):
		return fmt.Errorf("the server's pod %s ended: %s", now.Name, podReason(now))
	case main.RestartCount == mainStatus(before).RestartCount && main.State.Running != nil:
		if !isReady(now) {
			return fmt.Errorf("the server's pod %s is no longer ready: its health check has failed for minutes, or node %s is lost", now.Name, now.Spec.NodeName)
		}
		s.logs.follow(now, "")
		return nil
	case lastEnd(main) == nil:
		return fmt.Errorf("the server in pod %s was restarted", now.Name)
	}
	return errors.New(s.claim.cluster.describeEnd(ctx, now, main, "the server in pod "+now.Name))
}
