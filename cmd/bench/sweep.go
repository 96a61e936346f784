package main

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/servebench/servebench/internal/io/timespan"
	"github.com/servebench/servebench/profiles"
)

func newSweepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sweep --url URL",
		Short: "Measure a running server's latency and throughput under rising load",
		Long: `Find how many requests a second a running server serves within a latency limit.

By default bench searches for the largest batch size (concurrent requests) that meets the limit.
--batch-sizes measures the ones you list, --rates sends requests at fixed rates, and --trace
replays recorded traffic. Each batch size or rate that is measured is called a point.
--phases runs loads one after another, for soak, spike and failover tests.`,
		Example: `  bench sweep --url http://127.0.0.1:8000 --slo 2s
  bench sweep --url http://127.0.0.1:8000 --batch-sizes 1,3,5 --best-of 8
  bench sweep --url http://127.0.0.1:8000 --rates auto --limit ttft_p90=500ms --limit tpot_mean=50ms
  bench sweep --url http://127.0.0.1:8000 --phases 2/s:1m,20/s:10s,2/s:2m --require 'recovery_seconds<=30s'
  bench sweep --url http://127.0.0.1:8000 --trace requests.csv --trace-speed 2 --trace-end 10m`,
		Args: cobra.NoArgs,
	}
	a := newAttachFlags(cmd)
	a.scenario.Stress.Skip = true
	a.addSweepFlags(cmd.Flags())
	cmd.Flags().StringArrayVar(&a.scenario.Gate.Require, a.key("require", "gate.require"), nil,
		"requirement that decides the exit code, such as 'ttft_p95<=500ms' or 'recovery_seconds@phase3<=10s'; repeatable")
	groupFlags(cmd, "url model slo limit batch-sizes rates phases requests duration require input-tokens output-tokens dataset out json", loadGroups...)
	cmd.RunE = a.run
	return cmd
}

func (a *attachFlags) addSweepFlags(flags *pflag.FlagSet) {
	sweep, workload := &a.scenario.Sweep, &a.scenario.Workload
	a.output.addMetrics(flags)
	flags.Var(newLevels(&sweep.BatchSizes, "auto"), a.key("batch-sizes", "sweep.batch_sizes"), "numbers of concurrent requests or agent sessions to measure, such as 1,8,32, or auto to search")
	flags.IntVar(&sweep.MaxBatchSize, a.key("max-batch-size", "sweep.max_batch_size"), sweep.MaxBatchSize, "largest batch size that a search may try")
	flags.Var(newShare((*float64)(&sweep.Precision)), a.key("precision", "sweep.precision"), "stop searching once the 95% confidence interval is within this much of the answer")
	flags.Lookup("precision").DefValue = fmt.Sprintf("%g%%", 100*profiles.DefaultPrecision)
	flags.Var(newDuration(&sweep.MaxTime), a.key("max-time", "sweep.max_time"), "time limit of a search, not counting --repeats (default 10m)")
	flags.StringVar(&sweep.Start, a.key("start", "sweep.start"), "", "how the concurrent requests start: staggered, or together as in vllm bench serve (default staggered)")
	flags.Var(newLevels(&sweep.Rates, ""), a.key("rates", "sweep.rates"), "requests per second to send, however many are in flight (open loop), such as 1,2,4, or auto to search")
	flags.Var(newPhases(&sweep.Phases), a.key("phases", "sweep.phases"), "loads to run in order with no pause: a rate, a ramp or a batch size, each with its time, such as 2/s:1m,20/s:10s,20/s..2/s:5m,8:30s")
	flags.Var(newDuration(&sweep.Slice), a.key("slice", "sweep.slice"), "length of each slice of the timeline (default: about a hundredth of the run, from 1s to 1m)")
	flags.Var(newDuration(&sweep.MaxOutage), a.key("max-outage", "sweep.max_outage"), "end a run over time once every request has failed for this long (default 5m)")
	flags.Func(a.key("warmup", "sweep.warmup"), "unmeasured load for this `duration` before each point or the first phase (default: two requests' time)", func(text string) error {
		warmUp, err := timespan.Parse(text)
		sweep.Warmup = &warmUp
		return err
	})
	flags.StringVar(&sweep.Arrival, a.key("arrival", "sweep.arrival"), "", "how requests arrive with --rates: poisson, constant, gamma or ramp (default poisson)")
	flags.Float64Var(&sweep.Burstiness, a.key("burstiness", "sweep.burstiness"), 0, "shape of gamma arrivals: 1 is Poisson, less is burstier (default 0.5)")
	flags.Func(a.key("max-in-flight", "sweep.max_in_flight"), "keep at most this `number` of an open loop's requests in flight; the rest wait, which counts towards their latency and timeout", func(text string) error {
		most, err := strconv.Atoi(text)
		if err != nil {
			return errors.New("must be a whole number, such as 64")
		}
		sweep.MaxInFlight = &most
		return nil
	})
	flags.StringVar(&sweep.Cancel, a.key("cancel", "sweep.cancel"), "", "make a share of the requests hang up this long after their start, such as 10%@2s; they are counted apart from failures")
	flags.StringVar(&workload.Trace, a.key("trace", "workload.trace"), "", "Azure, BurstGPT, Mooncake or Bailian trace to replay, or a file or folder of agent sessions")
	flags.Float64Var(&workload.TraceSpeed, a.key("trace-speed", "workload.trace_speed"), 0, "replay speed: 2 is twice as fast as recorded (default 1)")
	flags.Var(newDuration(&workload.TraceStart), a.key("trace-start", "workload.trace_start"), "start the replay this far into the trace")
	flags.Var(newDuration(&workload.TraceEnd), a.key("trace-end", "workload.trace_end"), "end the replay this far into the trace")
	flags.StringVar(&workload.TraceUnit, a.key("trace-unit", "workload.trace_unit"), "", "unit of the trace's timestamps: s, ms, us or ns (default: detected from the file)")
	flags.IntVar(&sweep.Requests, a.key("requests", "sweep.requests"), 0, "requests to measure at each point (default: 200, or what a search needs)")
	flags.Var(newDuration(&sweep.Duration), a.key("duration", "sweep.duration"), "measure each point for this long, instead of --requests")
	flags.Var(newDuration(&sweep.SLO), a.key("slo", "sweep.slo"), "limit on the mean latency; --limit turns off its default")
	flags.Var(newLimits(&sweep.Limits), a.key("limit", "sweep.limits"), "limit on the mean or any percentile of latency, ttft, tpot or itl, such as latency_p95=2s or ttft_p99_9=500ms; repeatable")
	flags.IntVar(&sweep.Repeats, a.key("repeats", "sweep.repeats"), sweep.Repeats, "times to run the whole sweep")
	flags.Var(newDuration(&sweep.Timeout), a.key("timeout", "sweep.timeout"), "timeout of each request")
	flags.Float64Var(&sweep.MaxFailureRate, a.key("max-failure-rate", "sweep.max_failure_rate"), sweep.MaxFailureRate, "a point is invalid if more than this fraction of its requests fail")
	flags.Float64Var(&workload.TraceScale, a.key("trace-scale", "workload.trace_scale"), 0, "multiply the trace's lengths: 0.1 fits a context a tenth as long (default 1)")
	flags.Var(newDuration(&workload.TraceMaxIdle), a.key("trace-max-idle", "workload.trace_max_idle"), "longest pause in an agent session, before --trace-speed (default 10s)")
	flags.StringVar(&workload.SessionHeader, a.key("session-header", "workload.session_header"), "", "header that carries each conversation's or session's id, for sticky routing")
	flags.IntVar(&workload.Turns, a.key("turns", "workload.turns"), 0, "turns in each conversation (default 1, or all turns of a dataset's conversation)")
	flags.Var(newDuration(&workload.ThinkTime), a.key("think-time", "workload.think_time"), "mean pause between turns")
	a.addRequestFlags(flags)
}
