package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

var errNoRunner = errors.New("the pod has no way to get bench: set deploy.kubernetes.runner_image or deploy.kubernetes.bucket")

// Deploy starts a server and waits until it is ready, telling status of each step. The pod's log
// goes to log until the Service is stopped or detached. A ready server of this run with the same
// settings is reused; any other of that name is replaced. After an error nothing of it is left.
func (c *Claim) Deploy(ctx context.Context, server Server, status func(string), log io.Writer) (*Service, error) {
	run, server := c.current(), c.cluster.withCardLabel(ctx, server)
	plan, err := planServer(run, server)
	if err != nil {
		return nil, err
	}
	if err := c.renew(ctx); err != nil {
		return nil, err
	}
	var reusable bool
	if err := c.cluster.persist(ctx, func() (err error) {
		reusable, err = c.isServing(ctx, plan)
		return err
	}); err != nil {
		return nil, err
	}
	if !reusable {
		if server.Weights.NeedRunner() && run.Runner.missing() {
			return nil, errNoRunner
		}
		if _, err := c.cluster.remove(ctx, plan.labels.selector()); err != nil {
			return nil, err
		}
		err = c.put(ctx, plan.manifests...)
	}
	service := &Service{claim: c, plan: plan, owner: c.ownerOf(plan.labels), logs: c.cluster.copyLogs(ctx, log), died: make(chan error, 1)}
	if err == nil {
		err = c.explainLoss(ctx, service.owner, service.await(ctx, status))
	}
	if err != nil {
		service.logs.close(c.cluster.pace.poll)
		if reusable {
			return nil, err
		}
		return nil, errors.Join(err, c.removeAll(ctx, plan.labels))
	}
	return service, nil
}

func (c *Claim) isServing(ctx context.Context, plan serverPlan) (bool, error) {
	found, err := get[meta](ctx, c.cluster, plan.main.kind, plan.Name)
	if err != nil || !plan.labels.within(found.Labels) || found.Annotations[noteSpec] != plan.hash || found.DeletionTimestamp != nil || !ownedBy(found.ObjectMeta, c.ownerOf(plan.labels)) {
		return false, ignoreNotFound(err)
	}
	if len(plan.SecretEnv) > 0 {
		stored, err := get[corev1.Secret](ctx, c.cluster, secrets, envName(plan.Name))
		for key, value := range plan.SecretEnv {
			if string(stored.Data[key]) != value {
				return false, ignoreNotFound(err)
			}
		}
	}
	running, err := list[corev1.Pod](ctx, c.cluster, pods, plan.labels)
	return slices.ContainsFunc(running, isReady), err
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (s *Service) await(ctx context.Context, status func(string)) error {
	cluster, watch, start := s.claim.cluster, waitState{status: status}, time.Now()
	var serving *corev1.Pod
	err := cluster.poll(ctx, cluster.pace.poll, func() (done bool, err error) {
		var found finding
		if serving, found, err = s.look(ctx); serving != nil || err != nil {
			return true, err
		}
		if err = watch.note(found); err == nil && time.Since(start) > s.plan.ReadyTimeout {
			err = fmt.Errorf("%s was not ready after %s (deploy.ready_timeout); its last state: %s", s.plan.Name, s.plan.ReadyTimeout, found.text)
		}
		return false, err
	})
	if err != nil {
		return err
	}
	s.Pod, s.Node, s.NodeIP = serving.Name, serving.Spec.NodeName, serving.Status.HostIP
	s.GPUCounts = cluster.gpuCounts(ctx, *serving)
	s.stopWatching = background(ctx, func(ctx context.Context) { s.watch(ctx, *serving) })
	return nil
}

// look returns the serving pod, or else what keeps it from serving.
func (s *Service) look(ctx context.Context) (*corev1.Pod, finding, error) {
	cluster, plan := s.claim.cluster, s.plan
	main, err := get[workload](ctx, cluster, plan.main.kind, plan.Name)
	if apierrors.IsNotFound(err) {
		return nil, fault("gone", cluster.pace.settle, "%s %s was deleted while it started", plan.main.kind.name, plan.Name), nil
	}
	if err != nil {
		return nil, finding{}, err
	}
	if refusal := cluster.kserveRefusal(main); refusal.fault != "" {
		return nil, refusal, nil
	}
	all, err := list[corev1.Pod](ctx, cluster, pods, plan.labels)
	if err != nil {
		return nil, finding{}, err
	}
	all = slices.DeleteFunc(all, func(p corev1.Pod) bool { return p.DeletionTimestamp != nil })
	if len(all) == 0 {
		return nil, s.whyNoPod(ctx, main), nil
	}
	p := all[max(0, slices.IndexFunc(all, isReady))]
	s.logs.follow(p, "")
	if !isReady(p) {
		return nil, cluster.diagnose(ctx, p), nil
	}
	if plan.Target == TargetKServe && !main.is("Ready") {
		return nil, fault("kserve", 2*cluster.pace.stuck, "the pod is ready; waiting for KServe to say so (%s)", kserveVerdict(main)), nil
	}
	s.url, err = cluster.addressOf(ctx, workloadName(plan.Server), main.Status.Address.URL)
	return &p, finding{}, err
}

// addressOf completes the address that KServe reports, if any. A headless Service maps no
// ports, and KServe may be set to make one and still report port 80.
func (c *Cluster) addressOf(ctx context.Context, name, reported string) (string, error) {
	address := cmp.Or(reported, fmt.Sprintf("http://%s.%s.svc", name, c.Namespace))
	found, err := get[corev1.Service](ctx, c, services, name)
	if parsed, parseErr := url.Parse(address); parseErr == nil && parsed.Port() == "" && found.Spec.ClusterIP == corev1.ClusterIPNone {
		parsed.Host = fmt.Sprintf("%s:%d", parsed.Host, serverPort)
		return parsed.String(), nil
	}
	if apierrors.IsForbidden(err) {
		return address, nil
	}
	return address, ignoreNotFound(err)
}

func (s *Service) whyNoPod(ctx context.Context, main workload) finding {
	cluster := s.claim.cluster
	deployment, err := get[workload](ctx, cluster, deployments, workloadName(s.plan.Server))
	if refusal := deployment.condition("ReplicaFailure"); refusal.Status == "True" {
		return cluster.diagnoseRefusal(ctx, s.plan.labels[labelRun], s.plan.pod, refusal.Message)
	}
	if err != nil && s.plan.Target == TargetKServe {
		return fault("kserve", 2*cluster.pace.stuck, "KServe's controller has made no pod (%s)", cmp.Or(cluster.lastEvent(ctx, main.UID).Message, kserveVerdict(main)))
	}
	return progress("waiting for the pod to be created")
}
