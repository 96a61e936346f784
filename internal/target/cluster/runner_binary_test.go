package cluster

import (
	"strings"
	"testing"

	"github.com/servebench/servebench/scenarios"
)

// Pods would otherwise run the importing program's own main.
func TestAProgramThatImportsServebenchIsNeverTheRunner(t *testing.T) {
	c := new(cluster)
	c.Plan.Scenario = scenarios.Default()
	c.Embedded = true
	if path, _, err := c.runnerBinary(); err == nil || !strings.Contains(err.Error(), "this program is not the bench command; run `make runner` and set deploy.kubernetes.runner_binary") {
		t.Errorf("got %q, %v", path, err)
	}
}
