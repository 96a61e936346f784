package kube

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A run's deadline is a Job without pods, which owns whatever must not outlive bench. bench keeps
// moving its activeDeadlineSeconds ahead. Once that stops, Kubernetes fails the Job, deletes it
// for its TTL, and collects all that it owned. The run's ConfigMap stays, for `bench teardown`
// to find the files in the bucket.
var deadlineTask = Task{Name: "deadline"}

func deadlineManifest(run Run, lease time.Duration) manifest {
	// The template never runs, but admission policies judge it like any worker's.
	template := taskPod(Run{Runner: Runner{Image: run.Runner.image()}}, deadlineTask)
	template.Affinity = nil
	template.Volumes = nil
	template.Containers[0].Env = nil
	template.Containers[0].VolumeMounts = nil
	return newManifest(jobs, jobName(run, deadlineTask), run, runLabels(run.UID).with(labelTask, deadlineTask.Name), object{"spec": object{
		"parallelism": 0, "completions": 1, "activeDeadlineSeconds": int(lease.Seconds()), "ttlSecondsAfterFinished": 0,
		"template": object{"spec": template},
	}})
}

func (w workload) lapsed() bool {
	return w.DeletionTimestamp != nil || w.is("FailureTarget") || w.is("Failed")
}

// extendDeadline puts the deadline one lease ahead, and makes a new one if it has lapsed.
func (c *Claim) extendDeadline(ctx context.Context) error {
	cluster, m := c.cluster, deadlineManifest(c.current(), c.cluster.pace.lease)
	return cluster.persist(ctx, func() error {
		job, err := get[workload](ctx, cluster, jobs, m.name)
		if apierrors.IsNotFound(err) || err == nil && job.lapsed() {
			if _, err = cluster.remove(ctx, m.labels.selector()); err == nil {
				err = c.putOwned(ctx, m, c.holder)
			}
			if err == nil {
				job, err = get[workload](ctx, cluster, jobs, m.name)
			}
		}
		if err == nil {
			err = mustBeOurs(jobs, job.ObjectMeta, c.current().UID)
		}
		if err != nil {
			return err
		}
		c.deadline.Store(&owner{APIVersion: "batch/v1", Kind: jobs.name, Name: job.Name, UID: job.UID})
		age := max(0, cluster.clock.now().Sub(job.CreationTimestamp.Time))
		return cluster.update(ctx, jobs, m.name, object{
			"metadata": object{"uid": job.UID}, "spec": object{"activeDeadlineSeconds": int((age + cluster.pace.lease).Seconds())},
		})
	})
}

// ownerOf gives the ConfigMap only what a kept service needs. A profiler or a Job never outlives bench.
func (c *Claim) ownerOf(labels labelSet) owner {
	run := c.current()
	if server := labels[labelServer]; run.Keep && labels[labelTask] == "" && (server == "" || server == run.Name) {
		return c.holder
	}
	return *c.deadline.Load()
}

// explainLoss names the cause of err if it is that the cluster has collected what was made under an owner.
func (c *Claim) explainLoss(ctx context.Context, under owner, err error) error {
	if err == nil || under == c.holder {
		return err
	}
	job, readErr := get[workload](ctx, c.cluster, jobs, under.Name)
	if apierrors.IsNotFound(readErr) || readErr == nil && (job.UID != under.UID || job.lapsed()) {
		return fmt.Errorf("%w, as it does after a teardown or when bench has been asleep or cut off for %s; --resume continues", ErrCollected, c.cluster.pace.lease)
	}
	return err
}
