package tune

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/servebench/servebench/scenarios"
)

func spaceFor(t *testing.T, text string) space {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "s.yaml"), []byte("model: org/model\n"+text), 0o644); err != nil {
		t.Fatal(err)
	}
	scenario, err := scenarios.Load(filepath.Join(dir, "s.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	s, _, err := spaceOf(t.Context(), scenario)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func (s space) named(name string) *setting {
	if i := slices.IndexFunc(s.settings, func(each setting) bool { return each.Name == name }); i >= 0 {
		return &s.settings[i]
	}
	return nil
}

func TestAFlagIsKnownByAllItsNames(t *testing.T) {
	if spaceFor(t, `deploy: {target: local, engine: vllm, args: [--gpu_memory_utilization, "0.4"]}`).named("--gpu-memory-utilization") != nil {
		t.Error("the user's share of memory is tuned")
	}
	s := spaceFor(t, `deploy: {target: ssh, ssh: {host: gpu}, args: [-t, "1", -ub, "64"]}`)
	if threads, step := s.named("--threads"), s.named("--ubatch-size"); threads == nil || *threads.own != "1" || *step.own != "64" {
		t.Fatalf("threads: %+v; step: %+v", threads, step)
	}
	if cell, err := s.cell(1); err != nil || slices.Contains(cell.Deploy.Args, "-t") || slices.Contains(cell.Deploy.Args, "-ub") {
		t.Errorf("%q, %v", cell.Deploy.Args, err)
	}
}

func TestADefaultSpaceLeavesOutWhatCannotWork(t *testing.T) {
	t.Setenv("HF_HUB_OFFLINE", "1")
	if spaceFor(t, "deploy: {target: local}\nworkload: {api: embeddings}").named("--ubatch-size") != nil {
		t.Error("an input may not fit in a step")
	}
	s := spaceFor(t, "deploy: {target: kubernetes, gpus: [h100], kubernetes: {volume: {claim: weights}}}")
	if dropped, _, err := s.survey(t.Context(), ""); err != nil || 2*len(dropped) != len(s.levels)-1 {
		t.Errorf("on a volume %d of %d are dropped, %v", len(dropped), len(s.levels)-1, err)
	}
}

func TestTheWinnersCommandRunsInAShell(t *testing.T) {
	cell := scenarios.Default()
	cell.Deploy.Env = map[string]string{"PATH": "${MORE}:it's $${x} `a`:${PATH}"}
	cmd := exec.Command("sh", "-c", shellLine(cell, []string{"printenv", "PATH"}, []string{cell.Deploy.Env["PATH"]}))
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "MORE=/a b"}
	if got, err := cmd.Output(); strings.TrimSpace(string(got)) != "/a b:it's ${x} `a`:"+os.Getenv("PATH") {
		t.Errorf("%s gives %q, %v", cmd.Args[2], got, err)
	}
}
