package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	"github.com/servebench/servebench/internal/scoring/lifecycle"
	"github.com/servebench/servebench/internal/target/cluster/kube"
	"github.com/servebench/servebench/results"
)

// Deactivate holds the kept deployments among runs to the policy, and acts if apply is set.
// A cluster or a run that fails does not stop the others, so decisions may come with an error.
func Deactivate(ctx context.Context, runs []*results.Run, policy lifecycle.Policy, apply bool, log *slog.Logger) ([]lifecycle.Decision, error) {
	presence, askErr := presenceOf(ctx, runs, log)
	decisions, err := policy.Plan(runs, presence, time.Now())
	if err != nil {
		return nil, err
	}
	errs := []error{askErr}
	for i, decision := range decisions {
		if !apply || !decision.Acts() || ctx.Err() != nil {
			continue
		}
		err := carryOut(ctx, decision, log)
		decisions[i].Status, decisions[i].Applied = decision.Run.Record.Status, err == nil
		if err != nil {
			decisions[i].Status, decisions[i].Error = decision.Status, err.Error()
			// The marks are dropped: something may have been changed, so this is not bad usage.
			errs = append(errs, fmt.Errorf("%s: %s", decision.SubmissionID, err.Error()))
		}
	}
	return decisions, cmp.Or(ctx.Err(), errors.Join(errs...))
}

// presenceOf asks each namespace once. It leaves out the runs of one that does not answer.
func presenceOf(ctx context.Context, runs []*results.Run, log *slog.Logger) (map[string]lifecycle.Presence, error) {
	presence, asked := map[string]lifecycle.Presence{}, map[[2]string]map[string]kube.Live{}
	var errs []error
	for _, run := range runs {
		if !lifecycle.Governs(&run.Record) {
			continue
		}
		d := run.Record.Deployment
		place := [2]string{d.Context, d.Namespace}
		if _, done := asked[place]; !done {
			var err error
			if asked[place], err = liveByUID(ctx, d, log); err != nil {
				errs = append(errs, errors.New(err.Error()))
			}
		}
		switch live, found := asked[place][d.UID]; {
		case asked[place] == nil:
		case !found:
			presence[d.UID] = lifecycle.Absent
		case !live.Kept:
			presence[d.UID] = lifecycle.Held
		case live.Ready:
			presence[d.UID] = lifecycle.Serving
		default:
			presence[d.UID] = lifecycle.Idle
		}
	}
	return presence, errors.Join(errs...)
}

func liveByUID(ctx context.Context, d *results.Deployment, log *slog.Logger) (map[string]kube.Live, error) {
	cluster, err := kube.Connect(d.Context, d.Namespace, log)
	if err != nil {
		return nil, err
	}
	all, err := cluster.List(ctx)
	if err != nil {
		return nil, err
	}
	byUID := map[string]kube.Live{}
	for _, live := range all {
		byUID[live.UID] = live
	}
	return byUID, nil
}

// carryOut changes the cluster, and only then the status.
func carryOut(ctx context.Context, decision lifecycle.Decision, log *slog.Logger) error {
	planned, cause := decision.Run.Record, "bench deactivate: "+decision.Reason
	return changeStored(decision.Run, log, func(record *results.Record) error {
		if !reflect.DeepEqual(*record, planned) {
			return errors.New("its record has changed meanwhile; run the command again")
		}
		if decision.Action == lifecycle.TearDown {
			_, err := tearDown(ctx, record, cause, log)
			return err
		}
		cluster, err := kube.Connect(record.Deployment.Context, record.Deployment.Namespace, log)
		if err == nil {
			err = cluster.ScaleToZero(ctx, record.Deployment.UID)
		}
		if err == nil {
			record.SetStatus(results.Inactive, cause)
		}
		return err
	})
}
