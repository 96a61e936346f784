package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// ExitError is the failure of a task's worker 0.
type ExitError struct {
	// Code is bench's exit code, or 128 and a signal's number.
	Code int
	// Message is the container's termination message, or else the end of its log.
	Message string
}

func (e *ExitError) Error() string {
	return cmp.Or(e.Message, fmt.Sprintf("the Job exited with code %d", e.Code))
}

// RunTask runs bench in the cluster until worker 0 ends. The workers' logs go to log, each line of
// another worker after "[worker N] ". A leftover of the same task is removed first, and the Job afterwards.
func (c *Claim) RunTask(ctx context.Context, task Task, status func(string), log io.Writer) error {
	run := c.current()
	if run.Runner.missing() {
		return errNoRunner
	}
	plan, err := planTask(run, task)
	if err != nil {
		return err
	}
	if err := c.renew(ctx); err != nil {
		return err
	}
	if _, err := c.cluster.remove(ctx, plan.labels.selector()); err != nil {
		return err
	}
	job := runningJob{cluster: c.cluster, plan: plan, workers: max(task.Workers, 1), logs: c.cluster.copyLogs(ctx, log), started: map[string]bool{}}
	under := c.ownerOf(plan.labels)
	if err = c.put(ctx, plan.manifests...); err == nil {
		err = c.explainLoss(ctx, under, job.await(ctx, status))
	}
	job.logs.drain(ctx, c.cluster.pace.settle)
	// The logs of workers that still run end with their pods.
	removal := c.removeAll(ctx, plan.labels)
	job.logs.close(c.cluster.pace.poll)
	if removal != nil {
		c.cluster.log.Warn("the Job was not removed; teardown will try again", "job", plan.name, "error", removal)
	}
	return err
}

type runningJob struct {
	cluster *Cluster
	plan    taskPlan
	workers int
	logs    *logCopier
	// started holds the indexes of the workers that have run, whatever became of them.
	started map[string]bool
}

func (j *runningJob) await(ctx context.Context, status func(string)) error {
	watch, start := waitState{status: status}, time.Now()
	var ended *corev1.Pod
	err := j.cluster.poll(ctx, j.cluster.pace.poll, func() (done bool, err error) {
		var found finding
		if ended, found, err = j.look(ctx); ended != nil || err != nil {
			return true, err
		}
		if err := watch.note(found); err != nil {
			return false, fmt.Errorf("the Job %s: %w", j.plan.name, err)
		}
		if len(j.started) < j.workers && time.Since(start) > defaultReadyTimeout {
			return false, fmt.Errorf("the Job %s had not started after %s; its last state: %s", j.plan.name, defaultReadyTimeout, found.text)
		}
		return false, nil
	})
	if err != nil {
		return err
	}
	return j.outcome(ctx, *ended)
}

// look returns worker 0 once it has ended, or else how the Job stands.
func (j *runningJob) look(ctx context.Context) (*corev1.Pod, finding, error) {
	cluster := j.cluster
	all, err := list[corev1.Pod](ctx, cluster, pods, j.plan.labels)
	if err != nil {
		return nil, finding{}, err
	}
	var leader, waiting *corev1.Pod
	var lost []string
	for _, p := range all {
		index, state := p.Annotations["batch.kubernetes.io/job-completion-index"], mainStatus(p).State
		if index == "0" {
			leader = &p
			j.logs.follow(p, "")
		} else {
			j.logs.follow(p, "[worker "+index+"] ")
		}
		if state.Running != nil || state.Terminated != nil {
			j.started[index] = true
		} else if !j.started[index] && waiting == nil {
			waiting = &p
		}
		if state.Terminated != nil && state.Terminated.ExitCode != 0 {
			lost = append(lost, fmt.Sprintf("worker %s exited with code %d", index, state.Terminated.ExitCode))
		}
	}
	switch {
	case leader != nil && (mainStatus(*leader).State.Terminated != nil || hasEnded(*leader)):
		return leader, finding{}, nil
	case leader == nil && j.started["0"]:
		return nil, fault("gone", 0, "the pod of worker 0 was deleted"), nil
	case leader != nil && leader.DeletionTimestamp != nil:
		return nil, fault("gone", cluster.pace.stuck, "the pod of worker 0 is being deleted: %s", podReason(*leader)), nil
	case waiting != nil:
		return nil, cluster.diagnose(ctx, *waiting), nil
	case len(j.started) < j.workers:
		found, err := j.whyNoPod(ctx)
		return nil, found, err
	}
	return nil, progress("%s", strings.Join(append([]string{"running on node " + leader.Spec.NodeName}, lost...), "; ")), nil
}

func (j *runningJob) whyNoPod(ctx context.Context) (finding, error) {
	job, err := get[workload](ctx, j.cluster, jobs, j.plan.name)
	switch {
	case apierrors.IsNotFound(err):
		return fault("gone", j.cluster.pace.settle, "it was deleted"), nil
	case err != nil:
		return finding{}, err
	case job.Status.FailedIndexes != "":
		return fault("gone", j.cluster.pace.settle, "the pod of worker %s was deleted before it ran", job.Status.FailedIndexes), nil
	}
	for _, e := range j.cluster.eventsOf(ctx, job.UID) {
		if e.Reason == "FailedCreate" {
			return j.cluster.diagnoseRefusal(ctx, j.plan.labels[labelRun], j.plan.pod, e.Message), nil
		}
	}
	return progress("waiting for the pods to be created"), nil
}

func (j *runningJob) outcome(ctx context.Context, leader corev1.Pod) error {
	main := mainStatus(leader)
	end := main.State.Terminated
	switch {
	case end != nil && end.ExitCode == 0:
		return nil
	case end == nil || leader.Status.Reason != "" || leader.DeletionTimestamp != nil:
		// The exit code of an evicted worker would pass for the user's own interrupt.
		return errors.New("the cluster ended pod " + leader.Name + ": " + podReason(leader))
	case end.Reason == oomKilled:
		return &ExitError{Code: int(end.ExitCode), Message: j.cluster.describeEnd(ctx, leader, main, "pod "+leader.Name)}
	}
	message := strings.TrimSpace(end.Message)
	if message == "" {
		message = j.cluster.lastLines(ctx, leader, main)
	}
	return &ExitError{Code: int(end.ExitCode), Message: message}
}
