package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Live is a run that has something in the cluster.
type Live struct {
	Name, SubmissionID, UID, Bucket string
	// Expires is by this machine's clock, and zero for a kept run. Objects that have lost their ConfigMap expired when they were made.
	Created, Expires time.Time
	// Ready says that the pod of the run's service is.
	Kept, Ready bool
}

// List returns the namespace's runs, oldest first.
func (c *Cluster) List(ctx context.Context) ([]Live, error) {
	var runs map[string]Live
	err := c.persist(ctx, func() (err error) {
		runs, err = c.liveRuns(ctx)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listing namespace %s: %w", c.Namespace, err)
	}
	all := slices.Collect(maps.Values(runs))
	slices.SortFunc(all, func(a, b Live) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name)) })
	return all, nil
}

func (c *Cluster) liveRuns(ctx context.Context) (map[string]Live, error) {
	ours, runs := managedLabels(), map[string]Live{}
	// ConfigMaps come last and are made first, so a run that is just starting never looks abandoned.
	for _, k := range madeKinds {
		found, err := c.findMade(ctx, k, ours.selector()+","+labelRun)
		if err != nil {
			return nil, err
		}
		for _, item := range found {
			notes, created := item.Annotations, item.CreationTimestamp.Time
			run := Live{
				Name: cmp.Or(notes[noteName], item.Name), SubmissionID: notes[noteSubmission], UID: item.Labels[labelRun],
				Bucket:  notes[noteBucket],
				Created: created, Expires: created.Add(-c.clock.skew()), Kept: notes[noteKept] != "",
			}
			if expires, err := time.Parse(time.RFC3339, notes[noteExpires]); run.Kept {
				run.Expires = time.Time{}
			} else if err == nil {
				run.Expires = expires.Add(-c.clock.skew())
			}
			runs[run.UID] = run
		}
	}
	all, err := list[corev1.Pod](ctx, c, pods, ours)
	for _, p := range all {
		if run, ok := runs[p.Labels[labelRun]]; ok && p.Labels[labelServer] == run.Name && isReady(p) {
			run.Ready = true
			runs[run.UID] = run
		}
	}
	return runs, err
}
