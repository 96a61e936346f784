package cluster

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
)

// agent stands in for the kubelets of all nodes.
type agent struct {
	client        dynamic.Interface
	dir, proxy    string
	workers       *sync.WaitGroup
	nodeAddresses sync.Map

	mu      sync.Mutex
	images  map[string]string
	pods    map[string]*podRun // by UID
	history []*podRun          // deleted ones too, for a failed test's report
}

// observe starts a pod that was bound to a node, and ends one that is being deleted.
func (a *agent) observe(ctx context.Context, pod *unstructured.Unstructured, gone bool) {
	if text(pod.Object, "spec", "nodeName") == "" {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	uid := string(pod.GetUID())
	run, known := a.pods[uid]
	if !known {
		run = newPodRun(ctx, a, pod)
		a.pods[uid], a.history = run, append(a.history, run)
	}
	if gone {
		delete(a.pods, uid)
		run.end(0)
	} else if grace := pod.GetDeletionGracePeriodSeconds(); grace != nil {
		run.end(time.Duration(*grace) * time.Second)
	}
	if !known {
		a.workers.Go(func() { run.live(ctx) })
	}
}

func (a *agent) inNamespace(namespace string) []*podRun {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(a.pods)), func(run *podRun) bool { return run.pod.GetNamespace() != namespace })
}

func (a *agent) find(namespace, name string) *podRun {
	for _, run := range a.inNamespace(namespace) {
		if run.pod.GetName() == name {
			return run
		}
	}
	return nil
}

func (a *agent) imageDir(image string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.images[image]
}

func (a *agent) claimDir(namespace, claim string) string {
	return filepath.Join(a.dir, "claims", namespace, claim)
}

// showLogs is for when all pods have ended.
func (a *agent) showLogs(t testing.TB) {
	const lastPods, lastLines = 12, 15
	for _, run := range a.history[max(0, len(a.history)-lastPods):] {
		for _, c := range run.all() {
			if c.log != nil {
				t.Logf("%s/%s, container %s, wrote:\n%s", run.pod.GetNamespace(), run.pod.GetName(), c.spec.Name, c.log.tail(lastLines))
			}
		}
	}
}
