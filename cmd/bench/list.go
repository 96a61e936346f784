package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/io/console"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/results"
)

// listed is a stored run, a live deployment, or both.
type listed struct {
	SubmissionID string            `json:"submission_id"`
	RunID        string            `json:"run_id,omitempty"`
	Name         string            `json:"name,omitempty"`
	Commit       string            `json:"commit,omitempty"`
	Branch       string            `json:"branch,omitempty"`
	Tags         map[string]string `json:"tags,omitempty"`
	Dir          string            `json:"dir,omitempty"`
	Timestamp    time.Time         `json:"timestamp"`
	Status       results.Status    `json:"status,omitempty"`
	Outcome      results.Outcome   `json:"outcome,omitempty"`
	// State is running or killed for a run without an outcome, where its folder tells.
	State          string          `json:"state,omitempty"`
	Setup          string          `json:"setup,omitempty"`
	Simulated      bool            `json:"simulated"`
	Predicted      bool            `json:"predicted,omitempty"`
	Imported       *results.Import `json:"imported,omitempty"`
	Throughput3p7s *float64        `json:"throughput_3p7s"`
	// SLO is the answer at the run's own limits.
	SLO      *results.SLO `json:"slo,omitempty"`
	Unsteady bool         `json:"unsteady,omitempty"`
	// Live is kept, running or expired while a cluster has the run's objects, and pending, running or ended while a host has its folder.
	Live      string `json:"live,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Host      string `json:"host,omitempty"`
	// Job is what Slurm says of it.
	Job                 string `json:"job,omitempty"`
	uid, runUID, labels string
}

func newListCommand() *cobra.Command {
	var places placeFlags
	var filter runFilter
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List stored runs and live deployments",
		Example: `  bench list
  bench list --store s3://perf/runs --tag branch=main --last 20
  bench list --namespace perf`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			runs, where, err := filter.runs(cmd, places.dir, cmd.Flags().Changed("out"))
			if err != nil {
				return err
			}
			// Other machines' runs name contexts that this one may lack.
			own := slices.DeleteFunc(slices.Clone(runs), func(*results.Run) bool { return where != places.dir })
			deployments, askErr := places.findLive(cmd, own)
			entries := joinListing(runs, deployments)
			if where == places.dir {
				entries = addStays(cmd, entries, staysUnder(places.dir, runs))
			}
			if asJSON {
				err = printJSON(cmd.OutOrStdout(), entries)
			} else if len(entries) == 0 {
				_, err = fmt.Fprintln(cmd.ErrOrStderr(), "no runs in "+console.Plain(where))
			} else {
				err = printListing(cmd.OutOrStdout(), entries, where != places.dir)
			}
			return cmp.Or(askErr, err)
		},
	}
	places.add(cmd.Flags())
	filter.add(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array instead of the table")
	return cmd
}

func joinListing(runs []*results.Run, deployments []live) []listed {
	entries := []listed{}
	for _, run := range runs {
		r := &run.Record
		entry := listed{
			SubmissionID: r.SubmissionID, Dir: run.Dir, Timestamp: r.Timestamp, Status: r.Status, Outcome: r.Outcome,
			RunID: r.ID(), Name: r.Setup.Scenario, Commit: r.Environment.Commit, Branch: r.Environment.Branch, Tags: r.Tags, SLO: r.SLO, labels: labelsOf(r), runUID: r.UID,
			State: runstore.StateOf(run), Simulated: r.Simulated, Predicted: r.Predicted, Imported: r.Imported, Throughput3p7s: r.Throughput3p7s,
			Unsteady: r.SLO != nil && r.SLO.Steady != nil && !*r.SLO.Steady,
			Setup:    strings.Join(strings.Fields(r.Setup.Target+" "+r.Setup.GPU+" "+r.Setup.Variant), " "),
		}
		if r.Predicted {
			entry.Setup = strings.TrimSpace(fmt.Sprintf("%d x %s %s %s", r.Setup.Cards, r.Setup.GPU, r.Setup.Quantization, r.Setup.Variant))
		}
		if r.Deployment != nil {
			entry.uid = r.Deployment.UID
		}
		entries = append(entries, entry)
	}
	for _, deployment := range deployments {
		i := slices.IndexFunc(entries, func(entry listed) bool { return entry.uid == deployment.UID })
		if i < 0 {
			i, entries = len(entries), append(entries, listed{SubmissionID: deployment.SubmissionID, Timestamp: deployment.Created})
		}
		entries[i].Live, entries[i].Namespace = deployment.state(), deployment.cluster.Namespace
	}
	return entries
}

func (l live) state() string {
	switch {
	case l.Kept:
		return "kept"
	case time.Now().After(l.Expires):
		return "expired"
	}
	return "running"
}

// labelsOf lists what tells a run from others of its model and set-up.
func labelsOf(r *results.Record) string {
	labels := map[string]string{"name": r.Setup.Scenario, "commit": r.ShortCommit(), "branch": r.Environment.Branch}
	maps.Copy(labels, r.Tags)
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	return results.LabelText(labels)
}

// printListing names a store's runs by their ids, and leaves out the columns that no run fills.
func printListing(out io.Writer, entries []listed, fromStore bool) error {
	header := []string{"Run", "Started", "Set-up", "Status", "Outcome", "Requests/s", "Within", "Tags", "Deployed"}
	var rows [][]string
	for _, entry := range entries {
		name, setup, where := entry.SubmissionID, entry.Setup, ""
		if fromStore && entry.RunID != "" {
			name, setup = entry.RunID, strings.TrimSpace(entry.SubmissionID[:max(strings.LastIndex(entry.SubmissionID, "_v"), 0)]+" "+setup)
		}
		if entry.Host != "" {
			where = strings.TrimSuffix(entry.Live+" on "+entry.Host+": "+entry.Job, ": ")
		} else if entry.Live != "" {
			where = entry.Live + " in " + entry.Namespace
		}
		throughput, limits := entry.answer()
		if entry.Predicted {
			entry.Status, entry.Outcome, entry.State = "", "", "predicted"
		}
		rows = append(rows, []string{
			name, entry.Timestamp.Local().Format("2006-01-02 15:04"), setup, string(entry.Status), cmp.Or(string(entry.Outcome), entry.State), throughput, limits, entry.labels, where,
		})
	}
	for column := len(header) - 1; column >= 0; column-- {
		filled := slices.ContainsFunc(rows, func(row []string) bool { return row[column] != "" })
		for i := range rows {
			if rows[i][column] = cmp.Or(rows[i][column], "-"); !filled {
				rows[i] = slices.Delete(rows[i], column, column+1)
			}
		}
		if !filled {
			header = slices.Delete(header, column, column+1)
		}
	}
	return console.Table(out, header, rows)
}

// answer is the throughput within the run's own limits, with its marks.
func (l listed) answer() (throughput, limits string) {
	switch throughput = "-"; {
	case l.SLO == nil:
	case l.SLO.Throughput != nil:
		throughput, limits = fmt.Sprintf("%.2f", *l.SLO.Throughput), l.SLO.All().String()
	case l.SLO.AtLeast != nil:
		throughput, limits = fmt.Sprintf("at least %.2f", *l.SLO.AtLeast), l.SLO.All().String()
	}
	if l.Unsteady {
		throughput += " (unsteady)"
	}
	if l.Predicted {
		throughput += " (predicted)"
	}
	if l.Simulated {
		throughput += " (simulated)"
	}
	if l.Imported != nil {
		throughput += " (imported)"
	}
	return throughput, limits
}
