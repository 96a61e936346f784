package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/host/cards"
)

// cardsOf returns the GPU resource that a pod asks for, and how many.
func cardsOf(spec podSpec) (name string, count int) {
	_, limits := spec.total()
	for _, name := range []string{"nvidia.com/gpu", "amd.com/gpu"} {
		if count := limits.count(name); count > 0 {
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
func wantedCard(spec podSpec) string {
	product := productOf(spec.NodeSelector)
	if card, ok := cardByLabel(product); ok {
		return strings.ToUpper(card.Name)
	}
	return product
}

// usableNodes returns the nodes that could run the pod if they were empty. With none,
// the error gives the first need that none meets.
func usableNodes(all []node, spec podSpec) ([]node, error) {
	matching := slices.DeleteFunc(slices.Clone(all), func(n node) bool { return !labelSet(spec.NodeSelector).within(n.Labels) })
	if len(matching) == 0 {
		return nil, noMatchingNode(all, spec)
	}
	var usable []node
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

func noMatchingNode(all []node, spec podSpec) error {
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
	present := "the nodes' cards are " + strings.Join(sortedKeys(products), ", ")
	if len(products) == 0 {
		present = "no node names its card"
	}
	return fmt.Errorf("no node has an %s (label %s); %s. If your nodes name it otherwise, set deploy.kubernetes.node_selector", wantedCard(spec), wanted, present)
}

func whyNot(n node, spec podSpec) string {
	if n.Spec.Unschedulable {
		return "is cordoned"
	}
	if !n.Status.Conditions.hold("Ready") {
		return "is not ready"
	}
	for _, taint := range n.Spec.Taints {
		if taint.Effect != "PreferNoSchedule" && !slices.ContainsFunc(spec.Tolerations, func(t toleration) bool {
			return (t.Effect == "" || t.Effect == taint.Effect) && (t.Key == "" || t.Key == taint.Key) && (t.Operator == "Exists" || t.Value == taint.Value)
		}) {
			return fmt.Sprintf("has the taint %s=%s:%s, which deploy.kubernetes.tolerations lacks", taint.Key, taint.Value, taint.Effect)
		}
	}
	requests, _ := spec.total()
	for _, name := range sortedKeys(requests) {
		if need, has := requests[name], n.Status.Allocatable[name]; need.Cmp(has) > 0 {
			remedy := ""
			if spec.Containers[0].Name != taskContainer && !strings.HasSuffix(name, "/gpu") {
				remedy = " (see deploy.kubernetes.resources)"
			}
			return fmt.Sprintf("has %s of %s and the pod needs %s%s", &has, name, &need, remedy)
		}
	}
	return ""
}

// autoscaler reports whether Karpenter or the cluster autoscaler may add a node that is not
// there yet. advice is empty, or a sentence to append about what it needs for that.
func (c *Cluster) autoscaler(ctx context.Context, all []node, spec podSpec) (scales bool, advice string) {
	if !slices.ContainsFunc(all, func(n node) bool { return n.Labels["karpenter.sh/nodepool"] != "" }) && c.read(ctx, "/apis/karpenter.sh") != nil {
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
func (c *Cluster) gpuCounts(ctx context.Context, p pod) map[string]int {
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
