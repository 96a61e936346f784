package main

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/store"
	"github.com/servebench/servebench/internal/target/cluster/kube"
	"github.com/servebench/servebench/results"
)

// placeFlags are shared by the commands that look for runs and deployments.
type placeFlags struct {
	dir, context, namespace string
	cluster                 bool
}

func (f *placeFlags) add(flags *pflag.FlagSet) {
	flags.Var(newFolder(&f.dir, "runs"), "out", "folder that holds the runs")
	flags.BoolVar(&f.cluster, "cluster", false, "also look in the current context's namespace, even if no stored run used it")
	flags.StringVar(&f.context, "context", "", "also look in this kubeconfig context")
	flags.StringVar(&f.namespace, "namespace", "", "also look in this namespace")
}

// runPath turns the id of a run in the folder into its path, and leaves any other name as it is.
func runPath(dir, name string) string {
	if _, err := os.Stat(name); err != nil && filepath.IsLocal(name) {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return filepath.Join(dir, name)
		}
	}
	return name
}

// locateRun is runPath that also finds a run by its id: in the folder, or else in the store, from where it fetches it.
func locateRun(cmd *cobra.Command, dir, name string) (string, error) {
	path := runPath(dir, name)
	if _, err := os.Stat(path); err == nil || !store.IsID(name) {
		return path, nil
	}
	shared, err := openStore(cmd)
	if shared != nil {
		var run *store.Run
		if run, err = shared.Find(cmd.Context(), name); err == nil {
			return run.Dir, nil
		}
	}
	local, _ := localRuns(cmd, dir)
	if i := slices.IndexFunc(local, func(run *results.Run) bool { return run.Record.ID() == name }); i >= 0 {
		return local[i].Dir, nil
	}
	return "", cmp.Or(err, failure.Input("%s has no run %s; if it is in a store, give --store or set %s", dir, name, storeVariable))
}

func openRun(cmd *cobra.Command, dir, name string) (*results.Run, error) {
	name, err := locateRun(cmd, dir, name)
	if err != nil {
		return nil, err
	}
	if shared, _ := openStore(cmd); shared != nil && shared.Holds(name) && store.IsID(filepath.Base(name)) {
		if run, err := shared.Find(cmd.Context(), filepath.Base(name)); err == nil {
			return run.Run, nil // it has the later tags
		}
	}
	run, err := results.Open(name)
	if err == nil {
		return run, nil
	}
	if inside, _ := filepath.Glob(filepath.Join(name, "*", runpath.Record)); len(inside) > 0 && errors.Is(err, fs.ErrNotExist) {
		return nil, failure.Input("%s is a folder of runs; name one, such as %s, or all, as in %s/*/", name, filepath.Dir(inside[0]), filepath.Clean(name))
	}
	return nil, failure.Input("%w", err)
}

// localRuns returns the folder's runs, oldest first, and warns of damaged ones.
func localRuns(cmd *cobra.Command, dir string) ([]*results.Run, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, failure.Input("cannot list the runs: %w", err)
	}
	var runs []*results.Run
	for _, entry := range entries {
		if run, err := results.Open(filepath.Join(dir, entry.Name(), runpath.Record)); err == nil {
			runs = append(runs, run)
		} else if entry.IsDir() && !errors.Is(err, fs.ErrNotExist) {
			warn(cmd, err.Error())
		}
	}
	slices.SortStableFunc(runs, func(a, b *results.Run) int { return results.CompareStarts(&a.Record, &b.Record) })
	return runs, nil
}

// live is a deployment that a cluster has now.
type live struct {
	kube.Live
	cluster *kube.Cluster
}

func (f *placeFlags) namesPlace() bool { return f.cluster || f.context != "" || f.namespace != "" }

// places are the contexts and namespaces that the flags name, or that the runs may have left something in.
func (f *placeFlags) places(runs []*results.Run) (places [][2]string) {
	if f.namesPlace() {
		places = append(places, [2]string{f.context, f.namespace})
	}
	for _, run := range runs {
		if d := run.Record.Deployment; d != nil && !d.Removed && !slices.Contains(places, [2]string{d.Context, d.Namespace}) {
			places = append(places, [2]string{d.Context, d.Namespace})
		}
	}
	return places
}

func (f *placeFlags) findLive(cmd *cobra.Command, runs []*results.Run) (found []live, err error) {
	for _, place := range f.places(runs) {
		cluster, askErr := kube.Connect(place[0], place[1], warningLog(cmd))
		var deployments []kube.Live
		if askErr == nil {
			deployments, askErr = cluster.List(cmd.Context())
		}
		for _, deployment := range deployments {
			if !slices.ContainsFunc(found, func(other live) bool { return other.UID == deployment.UID }) {
				found = append(found, live{deployment, cluster})
			}
		}
		err = errors.Join(err, askErr)
	}
	return found, err
}
