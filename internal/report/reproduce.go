package report

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/secret"
)

const (
	maxScenarioBytes = 32 << 10
)

// recipe is what it takes to measure a run again.
type recipe struct{ Command, Scenario string }

// recipe is nil for a run that has neither.
func (r *run) recipe() *recipe {
	found := recipe{Command: clean(shellescape.QuoteCommand(r.Environment.Command))}
	if r.inItsFolder() {
		found.Scenario = readScenario(filepath.Join(r.stored.Dir, runpath.Scenario))
	}
	if recorded := r.stored.Record.Setup.HourlyPrice; recorded != r.Setup.HourlyPrice && strings.Contains(found.Scenario, "hourly_price") {
		found.Scenario = "# The report's costs use the price that was given to it, and not the hourly_price below.\n" + found.Scenario
	}
	if found == (recipe{}) {
		return nil
	}
	return &found
}

func readScenario(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxScenarioBytes+1))
	switch {
	case err != nil:
		return ""
	case len(text) > maxScenarioBytes:
		return "# Too long to show; see " + runpath.Scenario + " in the run's folder."
	}
	// An earlier release stored values that are hidden today.
	return new(secret.Finder).ScenarioText("", strings.ToValidUTF8(string(text), "\uFFFD"))
}
