// Package testbed gives tests their real components and an in-memory network.
package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing skips a test that lacks a real component, naming the command that
// installs it. In CI it fails the test, so that a skip cannot hide a fault.
func Missing(t testing.TB, component, install string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is missing, and CI must have it: %s", component, install)
	}
	t.Skipf("%s is missing: %s", component, install)
}

// Program returns the path of a program on PATH, or ends the test as Missing does.
func Program(t testing.TB, name, install string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name, install)
	}
	return path
}

// LlamaServer returns the path of llama.cpp's server.
func LlamaServer(t testing.TB) string {
	t.Helper()
	return Program(t, "llama-server", "run `make llama`")
}

// RealModel is the small Hub model that tests download when they have a real server for it.
const RealModel = "HuggingFaceTB/SmolLM2-135M-Instruct"

// SharedData returns the path of an optional data set that is not part of the
// project, or skips the test.
func SharedData(t testing.TB, name string) string {
	t.Helper()
	root := os.Getenv("BENCH_SHARED_DATA")
	if root == "" {
		t.Skip("set BENCH_SHARED_DATA to a folder that holds " + name)
	}
	return filepath.Join(root, name)
}
