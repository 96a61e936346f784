package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// checkNodes asks whether the pods would fit on empty nodes. What is free now may change before the weights are ready.
func (in *inspection) checkNodes(ctx context.Context) {
	spec := in.server.pod
	name, count := cardsOf(spec)
	if in.server.hasCard() && !slices.Contains(in.server.Card.NodeLabels(), productOf(spec.NodeSelector)) {
		in.warn("deploy.kubernetes.node_selector or patch replaces the GPU's label, so bench cannot confirm that those nodes have an %s", in.server.Card.NVMLName)
	}
	all, err := list[corev1.Node](ctx, in.Cluster, nodes, nil)
	if err != nil {
		in.unchecked("the nodes and their GPUs", err)
		return
	}
	var lacks []error
	usable, err := usableNodes(all, spec)
	if err == nil {
		usable, err = in.server.withWholeCards(usable)
	}
	if err != nil {
		lacks = append(lacks, err)
	} else if count > 0 {
		lacks = in.checkDrivers(usable)
		places := 0
		for _, n := range usable {
			places += countOf(n.Status.Allocatable, name) / count
		}
		if places < in.needs.Servers {
			lacks = append(lacks, fmt.Errorf("the nodes have GPUs for %d of the %d servers that run at once: --keep profiles a second one", places, in.needs.Servers))
		}
	}
	if in.needs.Tasks {
		if _, err := usableNodes(all, in.task.pod); err != nil {
			lacks = append(lacks, fmt.Errorf("for bench's own Jobs, %w", err))
		}
	}
	if scales, advice := in.autoscaler(ctx, all, spec); scales {
		for _, lack := range lacks {
			in.warn("%v. The cluster's autoscaler may add a node%s", lack, advice)
		}
		return
	}
	in.problems = append(in.problems, lacks...)
}

// checkDrivers goes by the labels of NVIDIA's feature discovery. The pod may land on any of the nodes.
func (in *inspection) checkDrivers(usable []corev1.Node) []error {
	var old []string
	for _, n := range usable {
		label := cmp.Or(n.Labels["nvidia.com/cuda.driver-version.major"], n.Labels["nvidia.com/cuda.driver.major"])
		if major, err := strconv.Atoi(label); err == nil && major < in.server.LeastDriver {
			old = append(old, n.Name+" has "+label)
		}
	}
	if len(old) == 0 {
		return nil
	}
	lack := fmt.Errorf("%s is built for a CUDA that needs NVIDIA driver %d or later, and node %s: update the driver, "+
		"or set deploy.kubernetes.image to a build for an older CUDA (--force deploys it anyway)", in.server.Image, in.server.LeastDriver, old[0])
	if len(old) < len(usable) {
		in.warn("%v", lack)
		return nil
	}
	return []error{lack}
}

func (in *inspection) checkQuotas(ctx context.Context) {
	all, err := list[corev1.ResourceQuota](ctx, in.Cluster, quotas, nil)
	if err != nil {
		in.unchecked("the namespace's quota", err)
		return
	}
	needed, held := corev1.ResourceList{}, corev1.ResourceList{}
	charge(needed, in.server.pod, in.needs.Servers)
	charge(needed, in.task.pod, in.needs.Workers)
	ours, _ := list[corev1.Pod](ctx, in.Cluster, pods, managedLabels())
	for _, p := range ours {
		if !hasEnded(p) {
			charge(held, p.Spec, 1)
		}
	}
	for _, q := range all {
		// A scope may leave these pods out.
		if len(q.Spec.Scopes) > 0 || q.Spec.ScopeSelector != nil {
			continue
		}
		for _, name := range sortedKeys(q.Spec.Hard) {
			need, hard, free := needed[name], q.Spec.Hard[name], freeIn(q, name)
			if need.IsZero() || need.Cmp(free) <= 0 {
				continue
			}
			text := fmt.Sprintf("quota %s has %s of %s %s free, and the run needs %s", q.Name, &free, &hard, name, &need)
			if free.Add(held[name]); need.Cmp(free) <= 0 {
				in.warn("%s; other pods of bench hold the rest, which `bench list` shows", text)
			} else {
				in.problem("%s: raise the quota, or lower deploy.kubernetes.resources, workers or worker_resources", text)
			}
		}
	}
}
