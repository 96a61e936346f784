package main

import (
	"cmp"
	"fmt"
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
	SubmissionID string          `json:"submission_id"`
	Dir          string          `json:"dir,omitempty"`
	Timestamp    time.Time       `json:"timestamp"`
	Status       results.Status  `json:"status,omitempty"`
	Outcome      results.Outcome `json:"outcome,omitempty"`
	// State is running or killed for a run without an outcome, where its folder tells.
	State          string          `json:"state,omitempty"`
	Setup          string          `json:"setup,omitempty"`
	Simulated      bool            `json:"simulated"`
	Imported       *results.Import `json:"imported,omitempty"`
	Throughput3p7s *float64        `json:"throughput_3p7s"`
	Unsteady       bool            `json:"unsteady,omitempty"`
	// Live is kept, running or expired while a cluster has the run's objects.
	Live      string `json:"live,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	uid       string
}

func newListCommand() *cobra.Command {
	var store storeFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List stored runs and live deployments",
		Example: `  bench list
  bench list --namespace perf`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			runs, err := storedRuns(cmd, store.dir)
			if err != nil {
				return err
			}
			deployments, askErr := store.findLive(cmd, runs)
			if entries := joinListing(runs, deployments); asJSON {
				err = printJSON(cmd.OutOrStdout(), entries)
			} else if len(entries) == 0 {
				_, err = fmt.Fprintln(cmd.ErrOrStderr(), "no runs in "+console.Plain(store.dir))
			} else {
				err = console.Table(cmd.OutOrStdout(), []string{"Run", "Started", "Set-up", "Status", "Outcome", "Requests/s at 3.7 s", "On a cluster"}, listingRows(entries))
			}
			return cmp.Or(askErr, err)
		},
	}
	store.add(cmd.Flags())
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a JSON array instead of the table")
	return cmd
}

func joinListing(runs []*results.Run, deployments []live) []listed {
	entries := []listed{}
	for _, run := range runs {
		r := &run.Record
		entry := listed{
			SubmissionID: r.SubmissionID, Dir: run.Dir, Timestamp: r.Timestamp, Status: r.Status, Outcome: r.Outcome,
			State: runstore.StateOf(run), Simulated: r.Simulated, Imported: r.Imported, Throughput3p7s: r.Throughput3p7s,
			Unsteady: r.SLO != nil && r.SLO.Steady != nil && !*r.SLO.Steady,
			Setup:    strings.Join(strings.Fields(r.Setup.Target+" "+r.Setup.GPU+" "+r.Setup.Variant), " "),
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

func listingRows(entries []listed) (rows [][]string) {
	for _, entry := range entries {
		throughput, where := "-", "-"
		if entry.Throughput3p7s != nil {
			throughput = fmt.Sprintf("%.2f", *entry.Throughput3p7s)
		}
		if entry.Unsteady {
			throughput += " (unsteady)"
		}
		if entry.Simulated {
			throughput += " (simulated)"
		}
		if entry.Imported != nil {
			throughput += " (imported)"
		}
		if entry.Live != "" {
			where = entry.Live + " in " + entry.Namespace
		}
		rows = append(rows, []string{
			entry.SubmissionID, entry.Timestamp.Local().Format("2006-01-02 15:04"), cmp.Or(entry.Setup, "-"),
			cmp.Or(string(entry.Status), "-"), cmp.Or(string(entry.Outcome), entry.State, "-"), throughput, where,
		})
	}
	return rows
}
