package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/api/resource"
)

// charge adds what a quota counts for some pods.
func (a amounts) charge(spec podSpec, count int) {
	requests, limits := spec.total()
	a.add(requests, "requests.", count)
	a.add(limits, "limits.", count)
	a.add(amounts{"cpu": requests["cpu"], "memory": requests["memory"], "ephemeral-storage": requests["ephemeral-storage"]}, "", count)
	a.add(amounts{"pods": resource.MustParse("1"), "count/pods": resource.MustParse("1")}, "", count)
}

func (q quota) free(name string) resource.Quantity {
	free := q.Spec.Hard[name].DeepCopy()
	free.Sub(q.Status.Used[name])
	return free
}

// quotasHaveRoom is false if they cannot be read.
func (c *Cluster) quotasHaveRoom(ctx context.Context, spec podSpec) bool {
	all, err := list[quota](ctx, c, quotas, nil)
	needed := amounts{}
	needed.charge(spec, 1)
	for _, q := range all {
		for name := range q.Spec.Hard {
			if need := needed[name]; !need.IsZero() && need.Cmp(q.free(name)) > 0 {
				return false
			}
		}
	}
	return err == nil
}
