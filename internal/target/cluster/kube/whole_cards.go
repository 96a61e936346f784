package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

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
func (s Server) withWholeCards(usable []node) ([]node, error) {
	if !s.wantsWholeCards() {
		return usable, nil
	}
	whole := slices.DeleteFunc(slices.Clone(usable), func(n node) bool { return sliceOffered(n.Labels) != "" })
	if len(whole) == 0 {
		return nil, fmt.Errorf("no node has a whole %s: %s offers parts of cards (%s). To measure those, add the slice to gpus.yaml and name it in deploy.gpus",
			strings.ToUpper(s.Card.Name), usable[0].Name, sliceOffered(usable[0].Labels))
	}
	return whole, nil
}

// avoidPartitions keeps a pod off AMD's partitioned nodes, which the card's label alone would match.
func avoidPartitions(spec object, server Server) {
	if !server.wantsWholeCards() || server.Card.Vendor() != "amd" {
		return
	}
	var partitions []string
	for _, compute := range []string{"dpx", "tpx", "qpx", "cpx"} {
		for _, memory := range []string{"nps1", "nps2", "nps4", "nps8"} {
			partitions = append(partitions, compute+"_"+memory)
		}
	}
	term := object{"matchExpressions": []object{{"key": amdPartitionLabel, "operator": "NotIn", "values": partitions}}}
	spec["affinity"] = object{"nodeAffinity": object{"requiredDuringSchedulingIgnoredDuringExecution": object{"nodeSelectorTerms": []object{term}}}}
}

// withCardLabel has the server select its card by the name that this cluster's nodes use, unless the user chose one.
func (c *Cluster) withCardLabel(ctx context.Context, server Server) Server {
	key, names := cardLabel(server.Card), server.Card.NodeLabels()
	if _, chosen := server.NodeSelector[key]; chosen || len(names) == 1 {
		return server
	}
	all, _ := list[node](ctx, c, nodes, nil) // the preflight reports a failure
	for _, name := range names {
		selector := joined(server.NodeSelector, map[string]string{key: name})
		if slices.ContainsFunc(all, func(n node) bool { return labelSet(selector).within(n.Labels) && sliceOffered(n.Labels) == "" }) {
			server.NodeSelector = selector
			break
		}
	}
	return server
}
