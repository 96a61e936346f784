package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/servebench/servebench/profiles"
)

func newSweepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sweep --url URL",
		Short: "Measure a running server's latency and throughput under rising load",
		Long: `Find how many requests a second a running server serves within a latency limit.

By default a search over batch sizes finds the limit. --batch-sizes lists them instead,
--rates sends requests on a schedule, and --trace replays recorded traffic.`,
		Example: `  bench sweep --url http://127.0.0.1:8000 --slo 2s
  bench sweep --url http://127.0.0.1:8000 --batch-sizes 1,3,5 --best-of 8
  bench sweep --url http://127.0.0.1:8000 --rates auto --limit ttft_p90=500ms --limit tpot_mean=50ms
  bench sweep --url http://127.0.0.1:8000 --trace requests.csv --trace-speed 2 --trace-end 10m`,
		Args: cobra.NoArgs,
	}
	a := newAttachFlags(cmd)
	a.scenario.Stress.Skip = true
	a.addSweepFlags(cmd.Flags())
	cmd.RunE = a.run
	return cmd
}

func (a *attachFlags) addSweepFlags(flags *pflag.FlagSet) {
	sweep, workload := &a.scenario.Sweep, &a.scenario.Workload
	flags.Var(newLevels(&sweep.BatchSizes, "auto"), a.key("batch-sizes", "sweep.batch_sizes"), "requests in flight at each point, or auto to search for the limit")
	flags.IntVar(&sweep.MaxBatchSize, a.key("max-batch-size", "sweep.max_batch_size"), sweep.MaxBatchSize, "largest batch size that a search may try")
	flags.Var(newShare((*float64)(&sweep.Precision)), a.key("precision", "sweep.precision"), "a search ends once its 95% interval is within this share of the answer")
	flags.Lookup("precision").DefValue = fmt.Sprintf("%g%%", 100*profiles.DefaultPrecision)
	flags.Var(newDuration(&sweep.MaxTime), a.key("max-time", "sweep.max_time"), "longest that a search may take, before any repeats (default 10m)")
	flags.StringVar(&sweep.Start, a.key("start", "sweep.start"), "", "how a batch's workers begin: staggered, or together as in vllm bench serve (default staggered)")
	flags.Var(newLevels(&sweep.Rates, ""), a.key("rates", "sweep.rates"), "requests a second at each point of an open loop, or auto")
	flags.StringVar(&sweep.Arrival, a.key("arrival", "sweep.arrival"), "", "poisson, constant, gamma or ramp (default poisson)")
	flags.Float64Var(&sweep.Burstiness, a.key("burstiness", "sweep.burstiness"), 0, "shape of gamma arrivals: 1 is Poisson, less is burstier (default 0.5)")
	flags.StringVar(&workload.Trace, a.key("trace", "workload.trace"), "", "Azure, BurstGPT, Mooncake or Bailian trace to replay")
	flags.Float64Var(&workload.TraceSpeed, a.key("trace-speed", "workload.trace_speed"), 0, "times as fast as recorded (default 1)")
	flags.Var(newDuration(&workload.TraceStart), a.key("trace-start", "workload.trace_start"), "where in the trace to start")
	flags.Var(newDuration(&workload.TraceEnd), a.key("trace-end", "workload.trace_end"), "where in the trace to end")
	flags.StringVar(&workload.TraceUnit, a.key("trace-unit", "workload.trace_unit"), "", "unit of the trace's timestamps: s, ms, us or ns (default: told from the file)")
	flags.IntVar(&sweep.Requests, a.key("requests", "sweep.requests"), 0, "measured requests a point (default: 200, or what a search needs)")
	flags.Var(newDuration(&sweep.Duration), a.key("duration", "sweep.duration"), "measured time a point, in place of --requests")
	flags.Var(newDuration(&sweep.SLO), a.key("slo", "sweep.slo"), "limit on the mean latency; with --limit it applies only if given")
	flags.Var(newLimits(&sweep.Limits), a.key("limit", "sweep.limits"), "limit on latency_, ttft_ or tpot_ mean, p50, p90 or p99, as in ttft_p99=500ms; repeatable")
	flags.IntVar(&sweep.Repeats, a.key("repeats", "sweep.repeats"), sweep.Repeats, "times to run the whole sweep")
	flags.Var(newDuration(&sweep.Timeout), a.key("timeout", "sweep.timeout"), "time allowed for a request")
	flags.Float64Var(&sweep.MaxFailureRate, a.key("max-failure-rate", "sweep.max_failure_rate"), sweep.MaxFailureRate, "share of failed requests past which a point is invalid")
	flags.IntVar(&workload.Turns, a.key("turns", "workload.turns"), 0, "turns of each conversation (default 1, or all of a dataset's session)")
	flags.Var(newDuration(&workload.ThinkTime), a.key("think-time", "workload.think_time"), "mean pause between turns")
	a.addRequestFlags(flags)
}
