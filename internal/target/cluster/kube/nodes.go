package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/host/cards"
)

// cardsOf returns the GPU resource that a pod asks for, and how many.
func cardsOf(spec corev1.PodSpec) (name corev1.ResourceName, count int) {
	_, limits := totalResources(spec)
	for _, name := range []corev1.ResourceName{"nvidia.com/gpu", "amd.com/gpu"} {
		if count := countOf(limits, name); count > 0 {
			return name, count
		}
	}
	return "", 0
}

func productOf(labels map[string]string) string { return cmp.Or(labels[nvidiaLabel], labels[amdLabel]) }

func cardByLabel(product string) (gpu.Card, bool) {
	for _, card := range cards.Catalog() {
		if slices.Contains(card.NodeLabels(), product) {
			return card, true
		}
	}
	return gpu.Card{}, false
}

// wantedCard names the card that a pod selects, or is empty.
func wantedCard(spec corev1.PodSpec) string {
	product := productOf(spec.NodeSelector)
	if card, ok := cardByLabel(product); ok {
		return strings.ToUpper(card.Name)
	}
	return product
}

// usableNodes returns the nodes that could run the pod if they were empty. With none,
// the error gives the first need that none meets.
func usableNodes(all []corev1.Node, spec corev1.PodSpec) ([]corev1.Node, error) {
	matching := slices.DeleteFunc(slices.Clone(all), func(n corev1.Node) bool { return !labelSet(spec.NodeSelector).within(n.Labels) })
	if len(matching) == 0 {
		return nil, noMatchingNode(all, spec)
	}
	var usable []corev1.Node
	var reasons []string
	for _, n := range matching {
		if reason := whyNot(n, spec); reason != "" {
			reasons = append(reasons, n.Name+" "+reason)
		} else {
			usable = append(usable, n)
		}
	}
	if len(usable) > 0 {
		return usable, nil
	}
	subject := "no node"
	if card := wantedCard(spec); card != "" {
		subject += " with an " + card
	}
	return nil, fmt.Errorf("%s can run the pod: %s", subject, strings.Join(reasons[:min(len(reasons), 3)], "; "))
}

func noMatchingNode(all []corev1.Node, spec corev1.PodSpec) error {
	if len(all) == 0 {
		return errors.New("the cluster has no nodes")
	}
	wanted, products := productOf(spec.NodeSelector), map[string]bool{}
	for _, n := range all {
		if product := productOf(n.Labels); product != "" {
			products[product] = true
		}
	}
	if wanted == "" || products[wanted] {
		return fmt.Errorf("no node has all of the labels %s: check deploy.kubernetes.node_selector", labelSet(spec.NodeSelector).selector())
	}
	present := "the nodes' GPUs are " + strings.Join(sortedKeys(products), ", ")
	if len(products) == 0 {
		present = "no node names its GPU"
	}
	return fmt.Errorf("no node has an %s (label %s); %s. If your nodes name it otherwise, set deploy.kubernetes.node_selector", wantedCard(spec), wanted, present)
}

func whyNot(n corev1.Node, spec corev1.PodSpec) string {
	if n.Spec.Unschedulable {
		return "is cordoned"
	}
	if !slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}) {
		return "is not ready"
	}
	for _, taint := range n.Spec.Taints {
		// A cluster without the operators Lt and Gt refuses them in the dry run.
		tolerates := func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, true) }
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.ContainsFunc(spec.Tolerations, tolerates) {
			return fmt.Sprintf("has the taint %s, which deploy.kubernetes.tolerations lacks", taint.ToString())
		}
	}
	requests, _ := totalResources(spec)
	for _, name := range sortedKeys(requests) {
		if need, has := requests[name], n.Status.Allocatable[name]; need.Cmp(has) > 0 {
			remedy := ""
			if spec.Containers[0].Name != taskContainer && !strings.HasSuffix(string(name), "/gpu") {
				remedy = " (see deploy.kubernetes.resources)"
			}
			return fmt.Sprintf("has %s of %s and the pod needs %s%s", &has, name, &need, remedy)
		}
	}
	return ""
}

// autoscaler reports whether Karpenter or the cluster autoscaler may add a node that is not
// there yet. advice is empty, or a sentence to append about what it needs for that.
func (c *Cluster) autoscaler(ctx context.Context, all []corev1.Node, spec corev1.PodSpec) (scales bool, advice string) {
	if !slices.ContainsFunc(all, func(n corev1.Node) bool { return n.Labels["karpenter.sh/nodepool"] != "" }) && c.read(ctx, "/apis/karpenter.sh") != nil {
		return c.read(ctx, "/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status") == nil, ""
	}
	for _, label := range []string{nvidiaLabel, amdLabel} {
		if product := spec.NodeSelector[label]; product != "" {
			advice = fmt.Sprintf(". Karpenter adds a node only if a NodePool declares its labels: put `%s: %s` in that NodePool's spec.template.metadata.labels, "+
				"or in deploy.kubernetes.node_selector set %[1]s to \"\" and add a label that Karpenter knows, such as node.kubernetes.io/instance-type", label, product)
		}
	}
	return true, advice
}

// gpuCounts names the pod's cards as their driver does, or is nil if no label tells.
func (c *Cluster) gpuCounts(ctx context.Context, p corev1.Pod) map[string]int {
	product := productOf(p.Spec.NodeSelector)
	if hosts, _ := search[meta](ctx, c, nodes, metav1.ListOptions{FieldSelector: "metadata.name=" + p.Spec.NodeName}); len(hosts) == 1 {
		product = cmp.Or(sliceOffered(hosts[0].Labels), productOf(hosts[0].Labels))
	}
	_, count := cardsOf(p.Spec)
	if product == "" || count == 0 {
		return nil
	}
	if card, ok := cardByLabel(product); ok {
		product = card.NVMLName
	}
	return map[string]int{product: count}
}
