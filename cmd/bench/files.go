package main

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/servebench/servebench/internal/io/outfile"
)

// newFile refuses the empty name, which in a script is an unset variable.
func newFile(target *string, kind string) pflag.Value {
	return &parsedValue{kind: kind, parse: func(text string) error {
		if *target = text; text == "" || text == "-" || strings.HasSuffix(text, "/") {
			return errors.New("name a file")
		}
		return nil
	}}
}

// inputsBesides is whatever the command line names, apart from the values of the given flags. runs is where a run's id is looked up.
func inputsBesides(runs string, outputFlags ...string) outfile.Inputs {
	words := []string{os.Getenv("BENCH_GPUS")}
	isOutput := func(word string) bool {
		flag, _, _ := strings.Cut(word, "=")
		return slices.Contains(outputFlags, flag)
	}
	for i, word := range os.Args[1:] {
		if !isOutput(word) && !slices.Contains(outputFlags, os.Args[i]) {
			words = append(words, runPath(runs, word))
		}
	}
	return outfile.InputsNamedBy(words...)
}
