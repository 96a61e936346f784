package results

import (
	"os"
	"path/filepath"

	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/io/textfile"
	"github.com/servebench/servebench/internal/secret"
)

const maxScenarioBytes = 4 << 20

// hideEarlierSecrets treats a run that was stored when only some names counted as secret, and
// whose commands and errors may hold others. Its files stay as they are.
func (r *Run) hideEarlierSecrets() {
	record, env := &r.Record, &r.Record.Environment
	if env.Hidden != nil {
		return
	}
	var f secret.Finder
	env.Command = f.CommandLine(env.Command)
	scenario, _ := textfile.Read(filepath.Join(r.Dir, runpath.Scenario), maxScenarioBytes)
	f.ScenarioText("", string(scenario))
	// A record may have been copied out of its folder.
	if _, err := os.Stat(filepath.Join(r.Dir, "log.jsonl")); err != nil || len(scenario) == 0 {
		f.Command(env.ServerCommand)
	}
	if len(f.Found) == 0 {
		return
	}
	secrets := secret.NewSet(f.Found...).Sparing(record.ModelRepo, record.SubmissionID)
	env.ServerCommand, env.EngineVersion = secrets.HideAll(env.ServerCommand), secrets.Hide(env.EngineVersion)
	record.Warnings = secrets.HideAll(record.Warnings)
	var texts []*string
	for i := range record.Stages {
		texts = append(texts, &record.Stages[i].Reason)
	}
	for i := range record.StatusHistory {
		texts = append(texts, &record.StatusHistory[i].Cause)
	}
	for i := range record.CodedWarnings {
		texts = append(texts, &record.CodedWarnings[i].Detail)
	}
	var examples []map[ErrorClass]string
	for _, points := range [][]Point{record.Latencies, record.Rates} {
		for i := range points {
			texts, examples = append(texts, &points[i].InvalidReason), append(examples, points[i].ErrorExamples)
		}
	}
	for _, attempt := range record.Stress {
		examples = append(examples, attempt.ErrorExamples)
	}
	if verdict := record.Gate; verdict != nil {
		for i := range verdict.Differences {
			// The other run's arguments are not among this one's values.
			if d := &verdict.Differences[i]; d.Name == "arguments" {
				d.Baseline, d.Candidate = f.Script(d.Baseline), f.Script(d.Candidate)
			}
		}
	}
	for _, text := range texts {
		*text = secrets.Hide(*text)
	}
	for _, byClass := range examples {
		for class, example := range byClass {
			byClass[class] = secrets.Hide(example)
		}
	}
}
