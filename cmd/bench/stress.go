package main

import "github.com/spf13/cobra"

func newStressCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stress --url URL",
		Short: "Check that a running server answers, and give its percentiles",
		Long: `Send a round of requests to a running server. A round with failures is repeated
whole; failed requests count in the percentiles, at the time they took.`,
		Example: "  bench stress --url http://127.0.0.1:8000 --requests 30 --timeout 20s",
		Args:    cobra.NoArgs,
	}
	a := newAttachFlags(cmd)
	a.scenario.Sweep.Skip = true
	stress, flags := &a.scenario.Stress, cmd.Flags()
	flags.IntVar(&stress.Requests, a.key("requests", "stress.requests"), stress.Requests, "requests in a round")
	flags.Var(newDuration(&stress.Timeout), a.key("timeout", "stress.timeout"), "time allowed for a request")
	flags.IntVar(&stress.Attempts, a.key("attempts", "stress.attempts"), stress.Attempts, "most rounds to try")
	flags.Var(newDuration(&stress.RetryDelay), a.key("retry-delay", "stress.retry_delay"), "pause before another round")
	flags.IntVar(&stress.MaxFailures, a.key("max-failures", "stress.max_failures"), stress.MaxFailures, "failed requests that a round may have")
	flags.IntVar(&stress.Concurrency, a.key("concurrency", "stress.concurrency"), stress.Concurrency, "requests in flight")
	a.addRequestFlags(flags)
	cmd.RunE = a.run
	return cmd
}
