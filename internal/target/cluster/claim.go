package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/target/cluster/kube"
	"github.com/servebench/servebench/results"
)

// maxVersionsTaken bounds the search for a service name that no other run in the namespace has.
const maxVersionsTaken = 200

// Claim takes the next version that is free both in the folder and in the namespace.
func (c *cluster) Claim(ctx context.Context, create func() (*runstore.Run, error)) (*runstore.Run, error) {
	for range maxVersionsTaken {
		run, err := create()
		if err != nil {
			return nil, err
		}
		// The record names the objects before they exist, so that a kill leaves nothing that it cannot find.
		c.name(run.Record.SubmissionID)
		run.Record.Deployment = &results.Deployment{
			Context: c.api.Context, Namespace: c.api.Namespace, Service: c.objects.Name, UID: c.objects.UID, Bucket: c.objects.Bucket, Kept: c.Keep,
		}
		if err = run.Save(); err == nil {
			err = c.hold(ctx, run)
		}
		if err == nil {
			return run, nil
		}
		run.Unlock()
		// Until we return, the folder keeps its version from being offered again.
		defer os.RemoveAll(run.Dir)
		if !errors.Is(err, kube.ErrTaken) {
			return nil, cmp.Or(c.Preflight(ctx), err)
		}
	}
	return nil, fmt.Errorf("%d versions of this model are deployed in %s; remove some with bench teardown", maxVersionsTaken, c.api.Namespace)
}

func (c *cluster) Reclaim(ctx context.Context, run *runstore.Run) error {
	earlier := run.Record.Deployment
	if earlier == nil {
		return failure.Input("the record names no deployment, so the run cannot be resumed; start a new one")
	}
	c.name(run.Record.SubmissionID)
	c.objects.UID, c.exchanged = earlier.UID, !earlier.Removed
	earlier.Kept, earlier.Removed = c.Keep, false
	err := c.hold(ctx, run)
	if errors.Is(err, kube.ErrTaken) {
		return fmt.Errorf("another run now has the service %s; wait for it to end, or start a new run", c.objects.Name)
	}
	return err
}

// hold claims the name until the teardown.
func (c *cluster) hold(ctx context.Context, run *runstore.Run) (err error) {
	if c.claim, err = c.api.Claim(ctx, c.objects); err != nil {
		return err
	}
	c.record = &run.Record
	c.OnTeardown(func(cleanup context.Context) error { return c.leave(cleanup, run.Dir, ctx.Err() != nil) })
	return nil
}

// leave removes the run's objects, or if asked keeps a service that passed its stress check.
func (c *cluster) leave(ctx context.Context, dir string, interrupted bool) error {
	deployment := c.record.Deployment
	// The files go last, when no worker is left to write more.
	if c.exchanged {
		defer removeExchangedFiles(ctx, deployment, c.Progress.Log)
	}
	// Others may be using a service that was kept before this sitting, so only its own failure ends it.
	deployFailed := slices.ContainsFunc(c.record.Stages, func(s results.Stage) bool { return s.Name == "deploy" && s.Status == results.StageFailed })
	if c.claim.Kept() && c.record.Status == results.Pending && !deployFailed {
		c.record.SetStatus(results.Deployed, "the service that was kept stays")
	}
	if deployment.Kept = c.Keep && c.record.Status == results.Deployed && (!interrupted || c.claim.Kept()); deployment.Kept {
		c.Progress.Log.Info(fmt.Sprintf("the service stays at %s; remove it with: bench teardown %s", deployment.URL, dir))
		return c.claim.Keep(ctx)
	}
	if err := c.claim.Release(ctx); err != nil {
		return fmt.Errorf("%w; when the cluster is in reach again, run: bench teardown %s", err, dir)
	}
	deployment.Removed = true
	return nil
}
