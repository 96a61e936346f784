package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/servebench/servebench/internal/failure"
)

// Teardown deletes all that bears a run's labels and waits until its pods are gone. It returns
// what it deleted, as Kind/name: nothing, and no error, if nothing was there.
func (c *Cluster) Teardown(ctx context.Context, uid string) (removed []string, err error) {
	if err := checkUID(uid); err != nil {
		return nil, err
	}
	return c.remove(ctx, runLabels(uid).selector())
}

// checkUID keeps a damaged record from widening a selector.
func checkUID(uid string) error {
	if uid == "" || len(validation.IsValidLabelValue(uid)) > 0 {
		return failure.Input("%q is not the id of a run in a cluster", uid)
	}
	return nil
}

// cleanUpContext outlives an interrupt.
func (c *Cluster) cleanUpContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(context.WithoutCancel(ctx), 2*c.pace.outage, errors.New("the cluster took too long: `bench teardown` removes what is left"))
}

// remove deletes in rounds until a round finds nothing, so that it also catches what a controller made meanwhile.
func (c *Cluster) remove(ctx context.Context, selector string) (removed []string, err error) {
	start := time.Now()
	var left []string
	err = c.poll(ctx, c.pace.poll/2, func() (done bool, err error) {
		left, err = c.removalRound(ctx, selector, func(name string) {
			if !slices.Contains(removed, name) {
				removed = append(removed, name)
			}
		})
		return len(left) == 0 || time.Since(start) > c.pace.outage, err
	})
	if err != nil {
		return removed, fmt.Errorf("removing from namespace %s: %w", c.Namespace, err)
	}
	if len(left) > 0 {
		return removed, fmt.Errorf("namespace %s still has %s after %s: a finalizer or a lost node may hold it; run `bench teardown` again later",
			c.Namespace, strings.Join(left, ", "), c.pace.outage)
	}
	return removed, nil
}

// removalRound returns what it found. The ConfigMap waits for a round that finds nothing else.
func (c *Cluster) removalRound(ctx context.Context, selector string, deleted func(string)) (left []string, err error) {
	for _, k := range slices.Insert(slices.Clone(madeKinds), len(madeKinds)-1, pods) {
		if k == configMaps && len(left) > 0 {
			break
		}
		found, err := c.findMade(ctx, k, selector)
		if err != nil {
			return nil, err
		}
		for _, item := range found {
			name := k.name + "/" + item.Name
			left = append(left, name)
			controlled := metav1.GetControllerOf(&item) != nil
			if item.DeletionTimestamp != nil || k == pods && controlled {
				continue
			}
			// What has a controller goes with it anyway, only later.
			if err := c.delete(ctx, k, item.ObjectMeta); err == nil && !controlled {
				deleted(name)
			} else if err != nil && (!controlled || !apierrors.IsForbidden(err)) {
				return nil, err
			}
		}
	}
	return left, nil
}

// findMade passes over a kind that the cluster lacks or the user may not list: whatever
// exists of it goes with the ConfigMap that owns it.
func (c *Cluster) findMade(ctx context.Context, k kind, selector string) ([]meta, error) {
	found, err := search[meta](ctx, c, k, metav1.ListOptions{LabelSelector: selector})
	if k != configMaps && k != pods && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)) {
		return nil, nil
	}
	return found, err
}

// delete removes the very object that was seen, and never a successor of the same name.
func (c *Cluster) delete(ctx context.Context, k kind, item metav1.ObjectMeta) error {
	// A Job's default would leave its pods running.
	policy := metav1.DeletePropagationBackground
	err := c.call(ctx, func(ctx context.Context) error {
		return c.resource(k).Delete(ctx, item.Name, metav1.DeleteOptions{PropagationPolicy: &policy, Preconditions: &metav1.Preconditions{UID: &item.UID}})
	})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
