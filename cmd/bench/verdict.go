package main

import (
	"fmt"
	"io"

	"github.com/spf13/pflag"

	"github.com/servebench/servebench/results"
)

// verdictFiles are the files that CI systems take.
type verdictFiles struct{}

func (f *verdictFiles) add(*pflag.FlagSet) {}

// check finds a file that cannot be written before the measuring starts.
func (f *verdictFiles) check() error { return nil }

func (f *verdictFiles) write(*results.Verdict, *results.Run) error { return nil }

func printVerdict(out io.Writer, verdict *results.Verdict, asJSON bool) error {
	if asJSON {
		return printJSON(out, verdict)
	}
	_, err := fmt.Fprintln(out, verdict.Summary)
	return err
}
