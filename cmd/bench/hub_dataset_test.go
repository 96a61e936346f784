package main

import (
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/servebench/servebench/internal/dev/testbed/fakehub"
)

// hubdataset FILE... starts a Hub whose private dataset org/set has had each file in turn as its train split.
// Its commits follow from the files alone, so a second Hub with one more file is the first one after a change.
func hubDatasetCommand(ts *testscript.TestScript, _ bool, files []string) {
	hub := fakehub.Start()
	ts.Defer(hub.Close)
	for _, file := range files {
		hub.Put("datasets/org/set", true, map[string][]byte{"train.jsonl": []byte(ts.ReadFile(file))})
	}
	for _, variable := range hub.Env(ts.MkAbs("hf-" + files[len(files)-1])) {
		name, value, _ := strings.Cut(variable, "=")
		ts.Setenv(name, value)
	}
}
