package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/formats/importer"
	"github.com/servebench/servebench/internal/io/runfile"
	"github.com/servebench/servebench/internal/report"
	"github.com/servebench/servebench/scenarios"
)

func newImportCommand() *cobra.Command {
	var output outputFlags
	var tags map[string]string
	limit := scenarios.Default().Sweep.SLO
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Store other tools' results as runs",
		Long: `Store as runs the results of vllm bench serve, SGLang's benchmark, guidellm, aiperf, llmperf
and inference-perf, and Chaiverse submission pages. The format is detected. Results of
one tool, server, model and workload at different loads become one run with a sweep.
--json prints an array for several runs.`,
		Example: `  bench import benchmarks.json
  bench import artifacts/*/profile_export_aiperf.json --slo 2s`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if limit <= 0 {
				return failure.Input("--slo must be above 0, such as 3.7s")
			}
			shared, err := openStore(cmd)
			if err != nil {
				return err
			}
			runs, err := importer.Import(output.dir, limit.Seconds(), paths...)
			if err != nil {
				return err
			}
			defer keep(cmd, shared, runs...)
			for _, run := range runs {
				if len(tags) > 0 {
					run.Record.SetTags(tags)
					err = errors.Join(err, runfile.Save(run))
				}
				err = errors.Join(err, report.Write(run.Dir, run))
			}
			printWarnings(cmd.ErrOrStderr(), runs)
			return errors.Join(err, output.print(cmd, runs, len(runs) > 1))
		},
	}
	output.add(cmd.Flags())
	cmd.Flags().Var(newTags(&tags), "tag", tagUsage)
	cmd.Flags().Var(newDuration(&limit), "slo", "limit on the mean latency, at which throughput is reported")
	return cmd
}
