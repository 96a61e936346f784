package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"go.yaml.in/yaml/v3"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/scenarios"
)

func TestWorkflowsPassActionlint(t *testing.T) {
	actionlint := testbed.Program(t, "actionlint", "run `micromamba install -c conda-forge actionlint`")
	workflows, _ := filepath.Glob("../../examples/github/*.yml")
	if output, err := exec.Command(actionlint, workflows...).CombinedOutput(); err != nil || len(workflows) == 0 {
		t.Fatalf("%v\n%s", err, output)
	}
}

// TestExamplesRun runs each live comparison's own bench command, on simulated scenarios.
func TestExamplesRun(t *testing.T) {
	if _, err := scenarios.Load("../../examples/serving.yaml"); err != nil {
		t.Fatal(err)
	}
	commands := map[string]string{}
	for _, name := range []string{"github/live", "gitlab/live"} {
		text, err := os.ReadFile("../../examples/" + name + ".yml")
		var document yaml.Node
		if err != nil || yaml.Unmarshal(text, &document) != nil {
			t.Fatalf("%s is missing, or no YAML: %v", name, err)
		}
		commands[strings.Replace(name, "/", "-", 1)+".sh"] = gateCommandIn(&document)
	}
	runScripts(t, "testdata/examples", func(env *testscript.Env) {
		env.Setenv("HOME", env.WorkDir)
		env.Setenv("HF_HUB_OFFLINE", "1")
		for name, command := range commands {
			if err := os.WriteFile(filepath.Join(env.WorkDir, name), []byte(command), 0o644); err != nil {
				env.T().Fatal(err)
			}
		}
	})
}

func gateCommandIn(node *yaml.Node) (command string) {
	if strings.Contains(node.Value, "bench gate") {
		return node.Value
	}
	for _, child := range node.Content {
		command += gateCommandIn(child)
	}
	return command
}
