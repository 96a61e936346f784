package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/servebench/servebench/internal/dev/testbed"
)

type sshdKey struct{}

// runOnHost gives each script an sshd of its own, whose client settings are in the file ssh_config and whose home is $THERE.
// Both sides get the variables of env, and an nvidia-smi that shows two idle H100s.
func runOnHost(t *testing.T, dir string, env ...string) {
	busy, _ := filepath.Abs("../../gpu/telemetry/testdata/nvidia-smi")
	standIn := t.TempDir()
	if err := os.WriteFile(filepath.Join(standIn, "nvidia-smi"), fmt.Appendf(nil, "#!/bin/sh\n'%s' \"$@\" | sed 's/70000/1/; /424[23]/d'\n", busy), 0o755); err != nil {
		t.Fatal(err)
	}
	// The host gets this very binary, in which the scripts must not find them.
	secrets := []string{"LENT=" + strings.ToLower("HUSH-LENT-VALUE"), "HF_TOKEN=" + strings.ToLower("HF_HUSH-UNLENT")}
	runScripts(t, dir, func(script *testscript.Env) {
		shared := slices.Concat(env, []string{"PATH=" + script.Getenv("PATH") + ":" + standIn, "WORK=" + script.WorkDir, "GORACE=atexit_sleep_ms=0"})
		host := testbed.StartSSHD(t, shared...)
		script.Values[sshdKey{}] = host
		for _, variable := range slices.Concat(shared, secrets, []string{"HOME=" + script.WorkDir, "THERE=" + host.Home}) {
			name, value, _ := strings.Cut(variable, "=")
			script.Setenv(name, value)
		}
		if err := os.Symlink(host.Config, filepath.Join(script.WorkDir, "ssh_config")); err != nil {
			t.Error(err)
		}
	}, map[string]scriptCommand{
		// cut drops the line to the host; negated, it mends it.
		"cut": func(ts *testscript.TestScript, negated bool, _ []string) {
			ts.Value(sshdKey{}).(*testbed.SSHD).Cut(!negated)
		},
	})
}

func TestSSH(t *testing.T) { runOnHost(t, "testdata/ssh", "HF_HUB_OFFLINE=1") }

func TestSlurm(t *testing.T) {
	runOnHost(t, "testdata/slurm", "HF_HUB_OFFLINE=1", "SLURM_CONF="+testbed.StartSlurm(t))
}

func TestRealServerOnAHost(t *testing.T) {
	server := testbed.LlamaServer(t)
	home, _ := os.UserHomeDir()
	env := []string{"SLURM_CONF=" + testbed.StartSlurm(t), "LLAMA=" + filepath.Dir(server), "XDG_CACHE_HOME=" + filepath.Join(home, ".cache")}
	// The user's caches and way to the Hub.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "HF_") || strings.HasPrefix(name, "SSL_") || strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			env = append(env, variable)
		}
	}
	runOnHost(t, "testdata/real/host", env...)
}
