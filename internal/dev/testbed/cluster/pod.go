package cluster

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// podRun is one pod's life on its node.
type podRun struct {
	agent                 *agent
	pod                   *unstructured.Unstructured // as it was when bound
	spec                  corev1.PodSpec
	dir, address, hostIP  string
	startTime             string
	initializers, regular []*containerRun
	volumes               map[string]string // name to folder

	wanted, grace    context.Context // deletion ends the first at once, and the second later
	unwant, endGrace context.CancelFunc
	changed          chan struct{}

	mu         sync.Mutex // guards the rest, and what changes in the containers
	finished   bool
	conditions []condition
}

func newPodRun(ctx context.Context, a *agent, pod *unstructured.Unstructured) *podRun {
	p := &podRun{
		agent: a, pod: pod, spec: convert[corev1.PodSpec](pod.Object["spec"]), dir: filepath.Join(a.dir, "pods", string(pod.GetUID())),
		address: newAddress(), startTime: now(), changed: make(chan struct{}, 1),
	}
	p.hostIP = p.address // for a node that the test made by hand
	if address, ok := a.nodeAddresses.Load(p.spec.NodeName); ok {
		p.hostIP = address.(string)
	}
	p.wanted, p.unwant = context.WithCancel(ctx)
	p.grace, p.endGrace = context.WithCancel(ctx)
	for _, spec := range p.spec.InitContainers {
		p.initializers = append(p.initializers, newContainerRun(p, spec, true))
	}
	for _, spec := range p.spec.Containers {
		p.regular = append(p.regular, newContainerRun(p, spec, false))
	}
	return p
}

func (p *podRun) all() []*containerRun { return slices.Concat(p.initializers, p.regular) }

func (p *podRun) end(grace time.Duration) {
	p.unwant()
	time.AfterFunc(grace, p.endGrace)
}

// live runs the pod, reports on it, and confirms its deletion.
func (p *podRun) live(ctx context.Context) {
	var reporter sync.WaitGroup
	reporter.Go(func() { p.report(ctx) })
	signal(p.changed)
	p.runContainers()
	p.update(func() { p.finished = true })
	reporter.Wait()

	<-p.wanted.Done()
	os.RemoveAll(p.dir)
	options := metav1.NewDeleteOptions(0)
	options.Preconditions = metav1.NewUIDPreconditions(string(p.pod.GetUID()))
	persist(ctx, func() error {
		return p.agent.client.Resource(pods).Namespace(p.pod.GetNamespace()).Delete(ctx, p.pod.GetName(), *options)
	})
}

func (p *podRun) runContainers() {
	for err := p.mountVolumes(); err != nil; err = p.mountVolumes() {
		p.warn("FailedMount", err.Error())
		if !pause(p.wanted, firstBackOff) {
			return
		}
	}
	running, stop := context.WithCancel(p.wanted)
	var syncing sync.WaitGroup
	defer syncing.Wait()
	defer stop()
	syncing.Go(func() { p.syncVolumes(running) })
	for _, c := range p.initializers {
		if !c.run() {
			return
		}
	}
	var all sync.WaitGroup
	for _, c := range p.regular {
		all.Go(func() { c.run() })
	}
	all.Wait()
}

func (p *podRun) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	signal(p.changed)
}

func (p *podRun) warn(reason, message string) {
	p.agent.workers.Go(func() { warn(p.wanted, p.agent.client, p.pod, reason, message) })
}

// report writes the newest status until the last, apart from the containers so that they need no API server.
func (p *podRun) report(ctx context.Context) {
	for last := false; !last; {
		<-p.changed
		persist(ctx, func() error {
			var status object
			status, last = p.status()
			patch := encode(object{"metadata": object{"uid": p.pod.GetUID()}, "status": status})
			_, err := p.agent.client.Resource(pods).Namespace(p.pod.GetNamespace()).
				Patch(ctx, p.pod.GetName(), types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
			return err
		})
	}
}

// persist repeats a write to a pod until it succeeds, or the pod is gone or replaced.
func persist(ctx context.Context, write func() error) {
	for {
		err := write()
		if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsInvalid(err) || !pause(ctx, retryInterval) {
			return
		}
	}
}

func (p *podRun) status() (status object, last bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	initialized, ready := every(p.initializers, (*containerRun).succeeded), p.readyLocked()
	phase, notReady := "Pending", "ContainersNotReady"
	switch {
	case p.finished && every(p.regular, (*containerRun).succeeded):
		phase, notReady = "Succeeded", "PodCompleted"
	case p.finished:
		phase, notReady = "Failed", "PodFailed"
	case every(p.regular, func(c *containerRun) bool { return c.log != nil }):
		phase = "Running"
	}
	p.conditions = stamp([]condition{
		newCondition("Initialized", initialized, "ContainersNotInitialized"),
		newCondition("ContainersReady", ready, notReady), newCondition("Ready", ready, notReady),
	}, p.conditions)
	conditions := convert[[]object](p.conditions)
	for i, c := range p.conditions {
		conditions[i]["reason"] = c.Reason // a merge would keep the old one
	}
	return object{
		"phase": phase, "conditions": conditions, "startTime": p.startTime,
		"hostIP": p.hostIP, "hostIPs": []object{{"ip": p.hostIP}}, "podIP": p.address, "podIPs": []object{{"ip": p.address}},
		"initContainerStatuses": statuses(p.initializers), "containerStatuses": statuses(p.regular),
	}, p.finished
}

func (p *podRun) readyLocked() bool {
	return every(p.regular, func(c *containerRun) bool { return c.status.Ready })
}

// serving says whether a Service may send requests here.
func (p *podRun) serving() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.wanted.Err() == nil && p.readyLocked()
}

// kill reports whether anything was running.
func (p *podRun) kill() (killed bool) {
	for _, c := range p.all() {
		p.mu.Lock()
		victim := c.program
		p.mu.Unlock()
		if victim != nil {
			victim.kill()
			killed = true
		}
	}
	return killed
}

func every(containers []*containerRun, holds func(*containerRun) bool) bool {
	return !slices.ContainsFunc(containers, func(c *containerRun) bool { return !holds(c) })
}

func statuses(containers []*containerRun) (all []corev1.ContainerStatus) {
	for _, c := range containers {
		all = append(all, c.status)
	}
	return all
}
