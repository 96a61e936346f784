package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/internal/store"
	"github.com/servebench/servebench/results"
)

const (
	storeVariable = "BENCH_STORE"
	tagUsage      = "label for picking runs in a store, such as team=search; repeatable"
)

func addStoreFlag(flags *pflag.FlagSet) {
	flags.String("store", "", "shared store of finished runs: a `folder`, or s3://BUCKET/PREFIX (default: "+storeVariable+")")
}

// openStore is nil if none is named. --store= leaves out the variable's.
func openStore(cmd *cobra.Command) (*store.Store, error) {
	location := os.Getenv(storeVariable)
	if flag := cmd.Flags().Lookup("store"); flag != nil && flag.Changed {
		location = flag.Value.String()
	}
	if location = strings.TrimSpace(location); location == "" {
		return nil, nil
	}
	return store.Open(location, warningLog(cmd))
}

func needStore(cmd *cobra.Command, by string) (*store.Store, error) {
	shared, err := openStore(cmd)
	if err == nil && shared == nil {
		err = failure.Input("%s needs a store; give --store, or set %s", by, storeVariable)
	}
	return shared, err
}

// keep sends the finished ones among new runs to the store, if there is one. Its failure is no verdict, so it only warns.
func keep(cmd *cobra.Command, shared *store.Store, runs ...*results.Run) {
	for _, run := range runs {
		if shared == nil || run == nil || !store.Finished(&run.Record) {
			continue
		}
		if err := push(cmd.Context(), cmd, shared, run.Dir); err != nil {
			warn(cmd, fmt.Sprintf("%v. The run is safe in %s; send it later with: bench push %[2]s --store %s", err, run.Dir, shared.Location))
		}
	}
}

func push(ctx context.Context, cmd *cobra.Command, shared *store.Store, dir string) error {
	id, sent, err := shared.Add(ctx, dir)
	if sent {
		fmt.Fprintln(cmd.ErrOrStderr(), console.Line(fmt.Sprintf("stored %s as %s in %s", dir, id, shared.Location)))
	}
	return err
}

func newPushCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "push [RUN...]",
		Short: "Send finished runs to the shared store",
		Long:  "Send finished runs to the shared store: those that you name, or all under --out. What the store has already is skipped.",
		Example: `  bench push --store s3://perf/runs
  bench push runs/my-model_v3`,
		RunE: func(cmd *cobra.Command, names []string) error {
			shared, err := needStore(cmd, "push")
			if err != nil {
				return err
			}
			if len(names) == 0 {
				runs, err := localRuns(cmd, dir)
				for _, run := range runs {
					if store.Finished(&run.Record) {
						names = append(names, run.Dir)
					}
				}
				if len(names) == 0 {
					return errors.Join(err, failure.Input("%s holds no finished run; name one, or its folder with --out", dir))
				}
			}
			for _, name := range names {
				if err := push(cmd.Context(), cmd, shared, runPath(dir, name)); err != nil {
					return err
				}
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), console.Line(fmt.Sprintf("%s has all %d.", shared.Location, len(names))))
			return err
		},
	}
	cmd.Flags().Var(newFolder(&dir, "runs"), "out", "folder that holds the runs")
	addStoreFlag(cmd.Flags())
	return cmd
}

func newTagCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "tag RUN KEY=VALUE...",
		Short: "Tag a finished run, as to promote it to a baseline",
		Long: `Tag a finished run, here and in the store. RUN is a folder, or an id from bench list. KEY= takes a tag off.

A run that only lost a comparison becomes a baseline again through gate=pass, or through a tag that --baseline names.`,
		Example: `  bench tag 20260301-020000-3fa9c1d2 release=1.4
  bench gate --baseline latest:release=1.4 --candidate serving.yaml`,
		Args: cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			tags := map[string]string{}
			for _, pair := range args[1:] {
				if err := addTag(tags, pair); err != nil {
					return failure.Input("%w", err)
				}
			}
			return tagRun(cmd, dir, args[0], tags)
		},
	}
	cmd.Flags().Var(newFolder(&dir, "runs"), "out", "folder of runs in which to look up the id")
	addStoreFlag(cmd.Flags())
	return cmd
}

func tagRun(cmd *cobra.Command, dir, name string, tags map[string]string) error {
	shared, err := openStore(cmd)
	if err != nil {
		return err
	}
	run, err := openRun(cmd, dir, name)
	if err != nil {
		return err
	}
	if run.Record.SetTags(tags); len(run.Record.Tags) > results.MaxTags || len(tags) > results.MaxTags {
		return failure.Input("a run can have %d tags; take one off with KEY=", results.MaxTags)
	}
	if shared == nil || !shared.Holds(run.Dir) {
		if err := runstore.Amend(run.Dir, func(record *results.Record) { record.SetTags(tags) }); err != nil {
			return err
		}
		if shared != nil {
			err = push(cmd.Context(), cmd, shared, run.Dir)
		}
	}
	if err == nil && shared != nil {
		err = shared.Tag(cmd.Context(), run.Record.ID(), tags)
	}
	if err == nil {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), console.Line(run.Record.ID()+": "+results.LabelText(run.Record.Tags)))
	}
	return err
}

func addTag(tags map[string]string, pair string) error {
	key, value, found := strings.Cut(pair, "=")
	if key = strings.TrimSpace(key); !found {
		return fmt.Errorf("%.60q is not KEY=VALUE, such as branch=main", pair)
	}
	tags[key] = strings.TrimSpace(value)
	return results.CheckTag(key, tags[key])
}

func newTags(tags *map[string]string) pflag.Value {
	return &parsedValue{kind: "key=value", parse: func(pair string) error {
		if *tags == nil {
			*tags = map[string]string{}
		}
		return addTag(*tags, pair)
	}}
}

// runFilter picks among the store's runs, or a folder's where there is no store.
type runFilter struct {
	tags map[string]string
	last int
}

func (f *runFilter) add(flags *pflag.FlagSet) {
	addStoreFlag(flags)
	flags.Var(newTags(&f.tags), "tag", "only runs with this tag, or this branch, commit, name, gpu, model or variant; repeatable")
	flags.IntVar(&f.last, "last", 0, "only the newest runs, up to this many")
}

// runs also says where it looked. A folder that the user names wins over the variable's store.
func (f *runFilter) runs(cmd *cobra.Command, dir string, folderNamed bool) (runs []*results.Run, where string, err error) {
	shared, err := f.store(cmd, folderNamed)
	if err != nil || shared == nil {
		runs, listErr := localRuns(cmd, dir)
		return pick(f, runs, recordOf), dir, cmp.Or(err, listErr)
	}
	runs, err = shared.Runs(cmd.Context(), f.tags, f.last)
	return runs, shared.Location, err
}

// store is nil where the runs are those of a folder.
func (f *runFilter) store(cmd *cobra.Command, folderNamed bool) (*store.Store, error) {
	if f.last < 0 {
		return nil, failure.Input("--last must be above 0")
	}
	if folderNamed && !cmd.Flags().Changed("store") {
		return nil, nil
	}
	return openStore(cmd)
}

// pick keeps those of local runs, oldest first, that the filter asks for.
func pick[Run any](f *runFilter, runs []Run, record func(Run) *results.Record) []Run {
	runs = slices.DeleteFunc(runs, func(run Run) bool { return !record(run).HasLabels(f.tags) })
	if f.last > 0 {
		return runs[max(len(runs)-f.last, 0):]
	}
	return runs
}

func recordOf(run *results.Run) *results.Record { return &run.Record }
