package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/servebench/servebench/gpu"
)

// amdPartitionLabel is spx_nps1 on a node of whole cards. Its partitions keep the card's name and resource.
const amdPartitionLabel = "amd.com/gpu.compute-memory-partition"

// sliceOffered names the part of a card that a node gives for one GPU, or is empty if it gives a whole one.
func sliceOffered(labels map[string]string) string {
	product, layout := productOf(labels), labels["nvidia.com/mig.config"]
	name := product
	if card, ok := cardByLabel(product); ok {
		name = card.NVMLName
	}
	switch partition := labels[amdPartitionLabel]; {
	case gpu.IsSlice(product):
		return name
	case partition != "" && !strings.HasPrefix(partition, "spx"):
		return name + " " + partition
	// Under the strategy "mixed", slices have resources of their own.
	case strings.HasPrefix(layout, "all-") && layout != "all-disabled" && labels["nvidia.com/mig.strategy"] != "mixed":
		return name + " MIG " + strings.TrimPrefix(layout, "all-")
	}
	return ""
}

func (s Server) wantsWholeCards() bool { return s.hasCard() && !gpu.IsSlice(s.Card.NVMLName) }

// withWholeCards leaves out the nodes that would give the server less than the card that it names.
func (s Server) withWholeCards(usable []corev1.Node) ([]corev1.Node, error) {
	if !s.wantsWholeCards() {
		return usable, nil
	}
	whole := slices.DeleteFunc(slices.Clone(usable), func(n corev1.Node) bool { return sliceOffered(n.Labels) != "" })
	if len(whole) == 0 {
		return nil, fmt.Errorf("no node has a whole %s: %s offers parts of GPUs (%s). To measure those, add the slice to gpus.yaml and name it in deploy.gpus",
			strings.ToUpper(s.Card.Name), usable[0].Name, sliceOffered(usable[0].Labels))
	}
	return whole, nil
}

// avoidPartitions keeps a pod off AMD's partitioned nodes, which the card's label alone would match.
func avoidPartitions(server Server) *corev1.Affinity {
	if !server.wantsWholeCards() || server.Card.Vendor() != "amd" {
		return nil
	}
	var partitions []string
	for _, compute := range []string{"dpx", "tpx", "qpx", "cpx"} {
		for _, memory := range []string{"nps1", "nps2", "nps4", "nps8"} {
			partitions = append(partitions, compute+"_"+memory)
		}
	}
	whole := corev1.NodeSelectorRequirement{Key: amdPartitionLabel, Operator: corev1.NodeSelectorOpNotIn, Values: partitions}
	terms := []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{whole}}}
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms},
	}}
}

// withCardLabel has the server select its card by the name that this cluster's nodes use, unless the user chose one.
func (c *Cluster) withCardLabel(ctx context.Context, server Server) Server {
	key, names := cardLabel(server.Card), server.Card.NodeLabels()
	if _, chosen := server.NodeSelector[key]; chosen || len(names) == 1 {
		return server
	}
	all, _ := list[corev1.Node](ctx, c, nodes, nil) // the preflight reports a failure
	for _, name := range names {
		selector := joined(server.NodeSelector, map[string]string{key: name})
		if slices.ContainsFunc(all, func(n corev1.Node) bool { return labelSet(selector).within(n.Labels) && sliceOffered(n.Labels) == "" }) {
			server.NodeSelector = selector
			break
		}
	}
	return server
}
