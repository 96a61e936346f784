package main

import (
	"github.com/servebench/servebench/internal/target/cluster"

	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/target/remote"
	"github.com/servebench/servebench/internal/target/targets"
	"github.com/servebench/servebench/results"
)

func newTeardownCommand() *cobra.Command {
	var store placeFlags
	var expired bool
	cmd := &cobra.Command{
		Use:   "teardown [RUN...]",
		Short: "Remove a run's deployment, or the leftovers of killed runs",
		Long: `Remove what runs have left on a cluster or a host, after bringing a host's last figures home. Only what
bench made is deleted, and it is safe to repeat. If a cluster run's folder is gone, give its id and --namespace.`,
		Example: `  bench teardown runs/my-model_v2
  bench teardown --expired --namespace perf`,
		RunE: func(cmd *cobra.Command, names []string) error {
			if len(names) == 0 && !expired {
				return failure.Input("name a run, or give --expired; bench list shows what is deployed")
			}
			var errs []error
			for _, name := range names {
				errs = append(errs, store.teardownNamed(cmd, name))
			}
			if expired {
				errs = append(errs, store.teardownExpired(cmd))
			}
			return errors.Join(errs...)
		},
	}
	store.add(cmd.Flags())
	cmd.Flags().BoolVar(&expired, "expired", false, "remove deployments whose lease has expired because their run was killed")
	return cmd
}

// teardownExpired looks for a cluster only if there is a sign of one, or none of any host.
func (f *placeFlags) teardownExpired(cmd *cobra.Command) error {
	runs, _ := localRuns(cmd, f.dir) // teardownLive reports it
	stays := staysUnder(f.dir, runs)
	err := teardownStays(cmd, slices.DeleteFunc(slices.Clone(stays), func(stay remote.Stay) bool { return !isAbandoned(stay) }), false)
	onHost := func(run *results.Run) bool { return targets.Launchers[run.Record.Setup.Target] != nil }
	if len(f.places(runs)) == 0 && (len(stays) > 0 || slices.ContainsFunc(runs, onHost)) {
		return err
	}
	return errors.Join(err, f.teardownLive(cmd, func(l live) bool { return l.state() == "expired" }))
}

func teardownStays(cmd *cobra.Command, stays []remote.Stay, named bool) (err error) {
	for _, stay := range stays {
		if run, openErr := results.Open(stay.Dir); openErr == nil && run.Record.UID == stay.UID {
			err = errors.Join(err, teardownRun(cmd, run))
		} else if removed, endErr := endStay(cmd, stay, named); endErr == nil {
			printRemoved(cmd, stay.SubmissionID, removed)
		} else {
			err = errors.Join(err, endErr)
		}
	}
	return err
}

func (f *placeFlags) teardownNamed(cmd *cobra.Command, name string) error {
	run, err := openRun(cmd, f.dir, name)
	if err == nil && f.admits(run.Record.Deployment) {
		return teardownRun(cmd, run)
	}
	if !f.namesPlace() {
		if stays := slices.DeleteFunc(staysUnder(f.dir, nil), func(stay remote.Stay) bool { return stay.SubmissionID != name }); len(stays) > 0 {
			return teardownStays(cmd, stays, true)
		}
		return err
	}
	return f.teardownLive(cmd, func(l live) bool {
		return (l.SubmissionID == name || l.Name == name) && f.admits(&results.Deployment{Context: l.cluster.Context, Namespace: l.cluster.Namespace})
	})
}

// admits keeps a run here from being taken for its namesake in the place that the flags name.
func (f *placeFlags) admits(d *results.Deployment) bool {
	if d == nil {
		return !f.namesPlace()
	}
	return cmp.Or(f.context, d.Context) == d.Context && cmp.Or(f.namespace, d.Namespace) == d.Namespace
}

func teardownRun(cmd *cobra.Command, run *results.Run) error {
	var removed []string
	for _, stay := range remote.Stays() {
		if stay.UID == run.Record.UID {
			var err error
			stay.Dir = run.Dir
			if removed, err = endStay(cmd, stay, true); err != nil {
				return err
			}
		}
	}
	objects, err := cluster.Teardown(cmd.Context(), run, "bench teardown", warningLog(cmd))
	removed = append(removed, objects...)
	if err == nil || len(removed) > 0 {
		printRemoved(cmd, run.Record.SubmissionID, removed)
	}
	return err
}

func (f *placeFlags) teardownLive(cmd *cobra.Command, wanted func(live) bool) error {
	runs, err := localRuns(cmd, f.dir)
	if err != nil {
		return err
	}
	// With no stored run to go by, the current context is the place to look.
	f.cluster = f.cluster || len(f.places(runs)) == 0
	deployments, err := f.findLive(cmd, runs)
	if deployments = slices.DeleteFunc(deployments, func(l live) bool { return !wanted(l) }); len(deployments) == 0 && err == nil {
		var asked []string
		for _, place := range f.places(runs) {
			asked = append(asked, cmp.Or(place[1], "the context's namespace"))
		}
		fmt.Fprintln(cmd.OutOrStdout(), console.Plain("nothing to remove in "+strings.Join(asked, ", ")))
	}
	for _, deployment := range deployments {
		i := slices.IndexFunc(runs, func(run *results.Run) bool {
			return run.Record.Deployment != nil && run.Record.Deployment.UID == deployment.UID
		})
		if i >= 0 {
			err = errors.Join(err, teardownRun(cmd, runs[i]))
			continue
		}
		removed, removeErr := cluster.TeardownLive(cmd.Context(), deployment.cluster, deployment.Live, warningLog(cmd))
		printRemoved(cmd, deployment.SubmissionID, removed)
		err = errors.Join(err, removeErr)
	}
	return err
}

func printRemoved(cmd *cobra.Command, id string, removed []string) {
	fmt.Fprintln(cmd.OutOrStdout(), console.Plain(id+": removed "+cmp.Or(strings.Join(removed, ", "), "nothing, since nothing is left")))
}
