package main

import "github.com/spf13/cobra"

func newSweepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "sweep --url URL",
		Short:   "Measure a running server's latency and throughput under rising load",
		Example: `  bench sweep --url http://127.0.0.1:8000 --batch-sizes 1,3,5 --best-of 8`,
		Args:    cobra.NoArgs,
	}
	a := newAttachFlags(cmd)
	a.scenario.Stress.Skip = true
	sweep, flags := &a.scenario.Sweep, cmd.Flags()
	flags.Var(newLevels(&sweep.BatchSizes, "auto"), a.key("batch-sizes", "sweep.batch_sizes"), "requests in flight at each point, or auto to search for the limit")
	flags.IntVar(&sweep.MaxBatchSize, a.key("max-batch-size", "sweep.max_batch_size"), sweep.MaxBatchSize, "largest batch size that the search may try")
	flags.IntVar(&sweep.Requests, a.key("requests", "sweep.requests"), 0, "measured requests a point (default: 200, or what the search needs)")
	flags.Var(newDuration(&sweep.Duration), a.key("duration", "sweep.duration"), "measured time a point, in place of --requests")
	flags.Var(newDuration(&sweep.SLO), a.key("slo", "sweep.slo"), "limit on the mean latency")
	flags.IntVar(&sweep.Repeats, a.key("repeats", "sweep.repeats"), sweep.Repeats, "times to run the whole sweep")
	flags.Var(newDuration(&sweep.Timeout), a.key("timeout", "sweep.timeout"), "time allowed for a request")
	flags.Float64Var(&sweep.MaxFailureRate, a.key("max-failure-rate", "sweep.max_failure_rate"), sweep.MaxFailureRate, "share of failed requests past which a point is invalid")
	a.addRequestFlags(flags)
	cmd.RunE = a.run
	return cmd
}
