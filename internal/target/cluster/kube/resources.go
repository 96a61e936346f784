package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/servebench/servebench/internal/failure"
)

const gib = 1 << 30

func gibibytes(bytes int64) string { return fmt.Sprintf("%dGi", (bytes+gib-1)/gib) }

func checkResources(key string, amounts map[string]string) error {
	for _, name := range sortedKeys(amounts) {
		if amount, err := resource.ParseQuantity(amounts[name]); err != nil || amount.Sign() < 0 {
			return failure.Input("deploy.kubernetes.%s.%s is %q, which is not a quantity such as 8, 500m or 64Gi", key, name, amounts[name])
		}
	}
	return nil
}

// resourceList joins amounts that have passed checkResources. Later ones win.
func resourceList(amounts ...map[string]string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, amount := range joined(amounts...) {
		list[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return list
}

func addAmount(list corev1.ResourceList, name corev1.ResourceName, amount resource.Quantity) {
	sum := list[name].DeepCopy()
	sum.Add(amount)
	list[name] = sum
}

func countOf(list corev1.ResourceList, name corev1.ResourceName) int {
	return int(list.Name(name, resource.DecimalSI).Value())
}

// totalResources adds up the containers' requests and limits.
func totalResources(spec corev1.PodSpec) (requests, limits corev1.ResourceList) {
	requests, limits = corev1.ResourceList{}, corev1.ResourceList{}
	for _, container := range spec.Containers {
		for name, amount := range container.Resources.Requests {
			addAmount(requests, name, amount)
		}
		for name, amount := range container.Resources.Limits {
			addAmount(limits, name, amount)
		}
	}
	return requests, limits
}

// charge adds to usage what a quota counts for some pods.
func charge(usage corev1.ResourceList, spec corev1.PodSpec, count int) {
	requests, limits := totalResources(spec)
	for range count {
		for name, amount := range requests {
			addAmount(usage, "requests."+name, amount)
		}
		for name, amount := range limits {
			addAmount(usage, "limits."+name, amount)
		}
		for _, name := range []corev1.ResourceName{"cpu", "memory", "ephemeral-storage"} {
			addAmount(usage, name, requests[name])
		}
		addAmount(usage, "pods", resource.MustParse("1"))
		addAmount(usage, "count/pods", resource.MustParse("1"))
	}
}

func freeIn(quota corev1.ResourceQuota, name corev1.ResourceName) resource.Quantity {
	free := quota.Spec.Hard[name].DeepCopy()
	free.Sub(quota.Status.Used[name])
	return free
}

// quotasHaveRoom is false if they cannot be read.
func (c *Cluster) quotasHaveRoom(ctx context.Context, spec corev1.PodSpec) bool {
	all, err := list[corev1.ResourceQuota](ctx, c, quotas, nil)
	needed := corev1.ResourceList{}
	charge(needed, spec, 1)
	for _, q := range all {
		for name := range q.Spec.Hard {
			if need := needed[name]; !need.IsZero() && need.Cmp(freeIn(q, name)) > 0 {
				return false
			}
		}
	}
	return err == nil
}
