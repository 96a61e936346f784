package main

import "github.com/spf13/cobra"

func newStressCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stress --url URL",
		Short: "Check that a running server answers, and show its latency percentiles",
		Long: `Send a round of requests to a running server. If too many fail, the whole round is
repeated. Failed requests count in the percentiles, with the time they took to fail.`,
		Example: "  bench stress --url http://127.0.0.1:8000 --requests 30 --timeout 20s",
		Args:    cobra.NoArgs,
	}
	a := newAttachFlags(cmd)
	a.scenario.Sweep.Skip = true
	stress, flags := &a.scenario.Stress, cmd.Flags()
	flags.IntVar(&stress.Requests, a.key("requests", "stress.requests"), stress.Requests, "requests in a round")
	flags.Var(newDuration(&stress.Timeout), a.key("timeout", "stress.timeout"), "timeout of each request")
	flags.IntVar(&stress.Attempts, a.key("attempts", "stress.attempts"), stress.Attempts, "maximum number of rounds")
	flags.Var(newDuration(&stress.RetryDelay), a.key("retry-delay", "stress.retry_delay"), "pause before another round")
	flags.IntVar(&stress.MaxFailures, a.key("max-failures", "stress.max_failures"), stress.MaxFailures, "number of failed requests allowed in a round")
	flags.IntVar(&stress.Concurrency, a.key("concurrency", "stress.concurrency"), stress.Concurrency, "concurrent requests")
	a.addRequestFlags(flags)
	groupFlags(cmd, "url model requests concurrency timeout max-failures attempts retry-delay out json", requestGroups...)
	cmd.RunE = a.run
	return cmd
}
