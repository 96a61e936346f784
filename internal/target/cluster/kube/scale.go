package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// kserveStop has KServe remove a service's Deployment. In Standard mode it does not scale to a minReplicas of 0.
const kserveStop = kservePrefix + "stop"

// ScaleToZero stops a run's servers and waits until their pods are gone. The objects
// that describe them stay, and so does the run's hold on its name. It may be repeated.
func (c *Cluster) ScaleToZero(ctx context.Context, uid string) error {
	if err := checkUID(uid); err != nil {
		return err
	}
	if err := c.persist(ctx, func() error { return c.stopServers(ctx, runLabels(uid)) }); err != nil {
		return fmt.Errorf("scaling to zero in namespace %s: %w", c.Namespace, err)
	}
	start := time.Now()
	var left []corev1.Pod
	err := c.poll(ctx, c.pace.poll/2, func() (done bool, err error) {
		left, err = list[corev1.Pod](ctx, c, pods, runLabels(uid))
		left = slices.DeleteFunc(left, hasEnded)
		return len(left) == 0 || time.Since(start) > c.pace.outage, err
	})
	if err != nil {
		return fmt.Errorf("waiting for the pods in namespace %s to end: %w", c.Namespace, err)
	}
	if len(left) > 0 {
		return fmt.Errorf("namespace %s still has pod %s after %s: a finalizer, a lost node or a KServe too old for %s may hold it; try again, or run `bench teardown`",
			c.Namespace, left[0].Name, c.pace.outage, kserveStop)
	}
	return nil
}

func (c *Cluster) stopServers(ctx context.Context, labels labelSet) error {
	stopped := 0
	for _, k := range []kind{inferenceServices, deployments} {
		found, err := c.findMade(ctx, k, labels.selector())
		if err != nil {
			return err
		}
		for _, item := range found {
			// KServe's own Deployment bears the same labels, and KServe would scale it up again.
			if metav1.GetControllerOf(&item) != nil {
				continue
			}
			change := object{"metadata": object{"uid": item.UID}, "spec": object{"replicas": 0}}
			if k == inferenceServices {
				change = object{"metadata": object{"uid": item.UID, "annotations": object{kserveStop: "true"}}}
			}
			if err := c.update(ctx, k, item.Name, change); err != nil {
				return err
			}
			stopped++
		}
	}
	if stopped == 0 {
		return fmt.Errorf("no %s or %s is the run's; `bench teardown` removes what is left", deployments.name, inferenceServices.name)
	}
	return nil
}
