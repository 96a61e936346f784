package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/servebench/servebench/internal/retry"
)

// Claim is a run's hold on its name: a ConfigMap that owns, itself or through the run's
// deadline, all else that the run makes. End it with Keep or Release.
type Claim struct {
	cluster  *Cluster
	holder   owner
	deadline atomic.Pointer[owner]
	kept     bool
	// stopRenewing returns once no renewal is under way.
	stopRenewing func()
	renewing     sync.Mutex

	mu  sync.Mutex
	run Run
}

// owner is an entry of ownerReferences.
type owner = metav1.OwnerReference

func ownedBy(item metav1.ObjectMeta, wanted owner) bool {
	return slices.ContainsFunc(item.OwnerReferences, func(o owner) bool { return o.UID == wanted.UID })
}

func claimManifest(run Run) manifest {
	return newManifest(configMaps, run.Name, run, runLabels(run.UID), nil)
}

// Claim takes the run's name, or takes it up again for a run with the same UID. The error
// is ErrTaken if anything else has it. Of two runs that claim at once, one wins.
func (c *Cluster) Claim(ctx context.Context, run Run) (*Claim, error) {
	run.Namespace = c.Namespace
	if err := checkName(run.Name); err != nil {
		return nil, err
	}
	if err := checkUID(run.UID); err != nil {
		return nil, err
	}
	var held meta
	var created bool
	err := c.persist(ctx, func() (err error) {
		if err := c.checkFree(ctx, run); err != nil {
			return err
		}
		m := claimManifest(run)
		m.annotate(noteExpires, c.expiry())
		// An interrupt must not hide whether the ConfigMap was made.
		if err := c.create(context.WithoutCancel(ctx), m, strictly); err == nil {
			created = true
		} else if !apierrors.IsAlreadyExists(err) {
			return err
		}
		if held, err = get[meta](ctx, c, configMaps, run.Name); err != nil {
			return err
		}
		return mustBeOurs(configMaps, held.ObjectMeta, run.UID)
	})
	kept := held.Annotations[noteKept] != ""
	run.Keep = run.Keep || kept
	claim := &Claim{
		cluster: c, run: run, kept: kept, stopRenewing: func() {},
		holder: owner{APIVersion: "v1", Kind: configMaps.name, Name: run.Name, UID: held.UID},
	}
	if err == nil {
		err = claim.renew(ctx)
	}
	if err != nil {
		if created {
			_ = claim.Release(ctx) // What this cannot remove expires.
		}
		return nil, fmt.Errorf("claiming %s in namespace %s: %w", run.Name, c.Namespace, err)
	}
	claim.stopRenewing = background(ctx, claim.keepRenewing)
	return claim, nil
}

// checkFree looks for others' objects under the names that the run may need. One that
// bench may not read is found when it is created.
func (c *Cluster) checkFree(ctx context.Context, run Run) error {
	type wanted struct {
		kind kind
		name string
	}
	all := []wanted{{secrets, credentialsName(run)}, {secrets, runnerName(run)}, {jobs, jobName(run, deadlineTask)}}
	for _, name := range []string{run.Name, run.Name + ProfilerSuffix} {
		all = append(all, wanted{inferenceServices, name}, wanted{deployments, name}, wanted{services, name},
			wanted{deployments, name + "-predictor"}, wanted{services, name + "-predictor"}, wanted{secrets, envName(name)})
	}
	for _, want := range all {
		found, err := get[meta](ctx, c, want.kind, want.name)
		if err == nil {
			err = mustBeOurs(want.kind, found.ObjectMeta, run.UID)
		}
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return err
		}
	}
	return nil
}

func mustBeOurs(k kind, found metav1.ObjectMeta, uid string) error {
	switch {
	case runLabels(uid).within(found.Labels):
		return nil
	case found.Labels[labelManager] == manager:
		return fmt.Errorf("%w: %s %s belongs to another run", ErrTaken, k.name, found.Name)
	}
	return fmt.Errorf("%w: %s %s was not made by bench", ErrTaken, k.name, found.Name)
}

// background runs work until the returned function is called, which waits for it.
func background(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (c *Cluster) expiry() string { return c.clock.now().Add(c.pace.lease).UTC().Format(time.RFC3339) }

// renew gives the run another lease, and its pods fresh credentials.
func (c *Claim) renew(ctx context.Context) error {
	c.renewing.Lock()
	defer c.renewing.Unlock()
	if !c.kept {
		if err := c.cluster.persist(ctx, func() error { return c.annotate(ctx, object{noteExpires: c.cluster.expiry()}) }); err != nil {
			return err
		}
	}
	if err := c.extendDeadline(ctx); err != nil {
		return err
	}
	return c.lend(ctx)
}

func (c *Claim) keepRenewing(ctx context.Context) {
	for failing := false; retry.Sleep(ctx, c.cluster.pace.lease/15) == nil; {
		err := c.renew(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			c.cluster.log.Warn("the run's deadline or credentials were not renewed, and it will fail if that lasts: " + err.Error())
		}
		failing = err != nil
	}
}

// annotate names the ConfigMap's uid, so that it cannot change a successor of the same name.
func (c *Claim) annotate(ctx context.Context, notes object) error {
	return c.cluster.update(ctx, configMaps, c.current().Name, object{"metadata": object{"uid": c.holder.UID, "annotations": notes}})
}

// update merges change into an object.
func (c *Cluster) update(ctx context.Context, k kind, name string, change object) error {
	patch, err := json.Marshal(change)
	if err != nil {
		return err
	}
	return c.call(ctx, func(ctx context.Context) error {
		_, err := c.resource(k).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}

// SetRunner says how the pods that are made from now on get bench.
func (c *Claim) SetRunner(runner Runner) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.run.Runner = runner
}

func (c *Claim) current() Run {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.run
}

// Kept reports whether the run had been kept before this claim took it up. It then stays kept until Release.
func (c *Claim) Kept() bool { return c.kept }

// Keep leaves the service of a Run with Keep running without an expiry, and removes the Jobs. It works when ctx is done.
func (c *Claim) Keep(ctx context.Context) error {
	c.stopRenewing()
	ctx, cancel := c.cluster.cleanUpContext(ctx)
	defer cancel()
	if err := c.cluster.persist(ctx, func() error { return c.annotate(ctx, object{noteExpires: nil, noteKept: "true"}) }); err != nil {
		return fmt.Errorf("marking %s as kept: %w", c.current().Name, err)
	}
	_, err := c.cluster.remove(ctx, runLabels(c.current().UID).selector()+","+labelTask)
	return err
}

// Release removes all that the run has in the cluster. It works when ctx is done.
func (c *Claim) Release(ctx context.Context) error {
	c.stopRenewing()
	return c.removeAll(ctx, runLabels(c.current().UID))
}

// Remove deletes one of the run's servers, if it is there, and waits until its pod is gone. It works when ctx is done.
func (c *Claim) Remove(ctx context.Context, serverName string) error {
	if err := checkName(serverName); err != nil {
		return err
	}
	return c.removeAll(ctx, runLabels(c.current().UID).with(labelServer, serverName))
}

func (c *Claim) removeAll(ctx context.Context, labels labelSet) error {
	ctx, cancel := c.cluster.cleanUpContext(ctx)
	defer cancel()
	_, err := c.cluster.remove(ctx, labels.selector())
	return err
}

// put creates objects of the run's, each under its owner.
func (c *Claim) put(ctx context.Context, all ...manifest) error {
	for _, m := range all {
		if err := c.cluster.persist(ctx, func() error { return c.putOwned(ctx, m, c.ownerOf(m.labels)) }); err != nil {
			return fmt.Errorf("creating %s %s: %w", m.kind.name, m.name, err)
		}
	}
	return nil
}

// putOwned gives a Secret of the run's its new content; any other object of the run's
// that is already there came from a request whose answer was lost.
func (c *Claim) putOwned(ctx context.Context, m manifest, under owner) error {
	cluster := c.cluster
	m.metadata()["ownerReferences"] = []owner{under}
	found, err := get[corev1.Secret](ctx, cluster, m.kind, m.name)
	if apierrors.IsNotFound(err) {
		if err := cluster.create(ctx, m, strictly); !apierrors.IsAlreadyExists(err) {
			return err
		}
		found, err = get[corev1.Secret](ctx, cluster, m.kind, m.name)
	}
	if err == nil {
		err = mustBeOurs(m.kind, found.ObjectMeta, c.current().UID)
	}
	if err != nil || m.kind != secrets {
		return err
	}
	if !ownedBy(found.ObjectMeta, under) {
		// The garbage collector may be about to take this one.
		if err := cluster.delete(ctx, m.kind, found.ObjectMeta); err != nil {
			return err
		}
		return cluster.create(ctx, m, strictly)
	}
	data := object{}
	for key := range found.Data {
		data[key] = nil
	}
	for key, value := range m.body["stringData"].(map[string]string) {
		data[key] = []byte(value)
	}
	return cluster.update(ctx, m.kind, m.name, object{"metadata": object{"uid": found.UID}, "data": data})
}

// The ways to create an object.
var (
	strictly    = metav1.CreateOptions{FieldManager: manager, FieldValidation: metav1.FieldValidationStrict}
	strictTrial = metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict}
	looseTrial  = metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationIgnore}
)

func (c *Cluster) create(ctx context.Context, m manifest, options metav1.CreateOptions) error {
	var body unstructured.Unstructured
	if err := convert(m.body, &body); err != nil {
		return err
	}
	return c.call(ctx, func(ctx context.Context) error {
		_, err := c.resource(m.kind).Create(ctx, &body, options)
		return err
	})
}
