package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/formats"
	"github.com/servebench/servebench/internal/io/outfile"
	"github.com/servebench/servebench/internal/report"
	"github.com/servebench/servebench/results"
)

const stepSummaryVariable = "GITHUB_STEP_SUMMARY"

// verdictFiles are the files that CI systems take.
type verdictFiles struct {
	markdown, junit, benchmarkJSON, benchfmt string
	written                                  bool
	// ofHistory says that they hold a history's findings.
	ofHistory bool
}

// findings are what goes into them.
type findings struct {
	verdicts []results.Verdict
	// inconclusiveAs is the user's --inconclusive or --no-baseline.
	inconclusiveAs results.Result
	// baseline is nil unless two sides were compared.
	baseline *results.Record
	measured []*results.Record
	// series stand in place of the verdicts in a history.
	series []report.Findings
}

func (f findings) markdown(w io.Writer) error {
	if f.series != nil {
		return report.FindingsMarkdown(w, f.series...)
	}
	return errors.Join(report.VerdictMarkdown(w, f.verdicts...), report.VariantsMarkdown(w, f.measured...))
}

func (f findings) junit(w io.Writer) error {
	if f.series != nil {
		return report.FindingsJUnit(w, f.series...)
	}
	return report.VerdictJUnit(w, f.inconclusiveAs, f.verdicts...)
}

type verdictFile struct {
	flag, path string
	render     func(io.Writer) error
}

func (f *verdictFiles) add(flags *pflag.FlagSet) {
	flags.Var(newFile(&f.markdown, "file"), "markdown", "write the verdict as Markdown, for a pull request")
	flags.Var(newFile(&f.junit, "file"), "junit", "write the verdict as JUnit XML")
	flags.Var(newFile(&f.benchmarkJSON, "prefix"), "benchmark-json", "write PREFIX-bigger.json and PREFIX-smaller.json for github-action-benchmark")
	flags.Var(newFile(&f.benchfmt, "file"), "benchfmt", "write every round or repeat in Go's benchmark format, for benchstat")
}

// wanted lists the files that were asked for.
func (f *verdictFiles) wanted(found findings) []verdictFile {
	files := []verdictFile{
		{"markdown", f.markdown, found.markdown},
		{"junit", f.junit, found.junit},
		{"benchfmt", f.benchfmt, func(w io.Writer) error {
			if found.baseline != nil {
				return formats.GoComparison(w, found.baseline, found.measured[0])
			}
			return formats.GoBenchmark(w, found.measured...)
		}},
	}
	if f.benchmarkJSON != "" {
		for _, direction := range []string{"bigger", "smaller"} {
			files = append(files, verdictFile{"benchmark-json", strings.TrimSuffix(f.benchmarkJSON, ".json") + "-" + direction + ".json", func(w io.Writer) error {
				return formats.ActionBenchmark(w, direction == "bigger", found.measured...)
			}})
		}
	}
	return slices.DeleteFunc(files, func(file verdictFile) bool { return file.path == "" })
}

// check finds, before the measuring starts, a file that cannot be written or that would replace another.
func (f *verdictFiles) check(runs string) error {
	files := f.wanted(findings{})
	if len(files) == 0 {
		return nil
	}
	inputs := inputsBesides(runs, "--markdown", "--junit", "--benchmark-json", "--benchfmt", "--out")
	for i, file := range files {
		for _, earlier := range files[:i] {
			if outfile.Same(earlier.path, file.path) {
				return failure.Input("--%s and --%s both name %s", earlier.flag, file.flag, file.path)
			}
		}
		if err := outfile.Check(file.path, inputs); err != nil {
			return failure.Input("--%s: cannot write %s: %w", file.flag, file.path, err)
		}
	}
	return nil
}

// write goes on past a file that fails. With summarize, it also adds to GitHub's summary of the step.
func (f *verdictFiles) write(cmd *cobra.Command, found findings, summarize bool) (errs error) {
	f.written = true
	summary := os.Getenv(stepSummaryVariable)
	for _, file := range f.wanted(found) {
		if file.flag == "markdown" && outfile.Same(file.path, summary) {
			summarize = true // what is there already must stay
			continue
		}
		if err := outfile.Write(file.path, file.render); err != nil {
			errs = errors.Join(errs, fmt.Errorf("--%s: cannot write %s: %w", file.flag, file.path, err))
		}
	}
	if summarize && summary != "" {
		// The blank line ends whatever block came before.
		content := bytes.NewBufferString("\n")
		// No flag asked for this, and a container may inherit the variable without the file, so it fails nothing.
		if err := cmp.Or(found.markdown(content), outfile.Append(summary, outfile.Bytes(content.Bytes()))); err != nil {
			warn(cmd, fmt.Sprintf("The step summary was not written (%v). Mount the file that %s names, or unset it.", err, stepSummaryVariable))
		}
	}
	return errs
}

// writeRuns is write for bench run, in which every run has a verdict, whether or not it reached its requirements.
func (f *verdictFiles) writeRuns(cmd *cobra.Command, runs []*results.Run, hasRequirements bool) error {
	var found findings
	for _, run := range runs {
		verdict := verdictOf(&run.Record)
		// An id does not say which cell of a matrix a run is.
		if cell := strings.TrimSpace(run.Record.Setup.Variant + " " + run.Record.Setup.GPU); len(runs) > 1 && cell != "" {
			verdict.Summary = cell + ": " + verdict.Summary
		}
		found.verdicts, found.measured = append(found.verdicts, verdict), append(found.measured, &run.Record)
		hasRequirements = hasRequirements || run.Record.Gate != nil
	}
	return f.write(cmd, found, hasRequirements)
}

// settle keeps CI from showing nothing, or an earlier pass and its figures, after a command that ended in an error without a verdict.
func (f *verdictFiles) settle(cmd *cobra.Command, cause error, summarize bool) error {
	if cause == nil || f.written {
		return cause
	}
	reason := messageOf(cause, os.Args[1:])
	if exitCode(cause) == exitInterrupted {
		reason = "bench was interrupted."
	}
	verdict := results.Verdict{Result: results.Fail, Summary: "Nothing was decided: " + reason}
	found := findings{verdicts: []results.Verdict{verdict}}
	if f.ofHistory {
		found.series = []report.Findings{{Result: verdict.Result, Conclusion: verdict.Summary}}
	}
	return errors.Join(cause, f.write(cmd, found, summarize))
}

func verdictOf(r *results.Record) results.Verdict {
	verdict := results.Verdict{Result: results.Pass, Simulated: r.Simulated, Imported: r.Imported != nil, Candidate: r.SubmissionID, Summary: r.SubmissionID + " passed its stages; it has no requirements."}
	if r.Gate != nil {
		verdict = *r.Gate
	}
	if verdict.Result == results.Pass && r.Outcome != results.OutcomePassed {
		verdict.Result, verdict.Summary = results.Fail, fmt.Sprintf("%s did not pass: its outcome is %s.", r.SubmissionID, cmp.Or(r.Outcome, "unknown"))
		if i := slices.IndexFunc(r.Stages, func(s results.Stage) bool { return s.Status == results.StageFailed }); i >= 0 {
			verdict.Summary = fmt.Sprintf("%s failed in its stage %s: %s", r.SubmissionID, r.Stages[i].Name, r.Stages[i].Reason)
		}
	}
	return verdict
}

func printVerdict(out io.Writer, verdict *results.Verdict, asJSON bool) error {
	if asJSON {
		return printJSON(out, verdict)
	}
	return report.VerdictText(out, *verdict)
}
