package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPeersThatAreMissingAreNamed(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "vllm-rs"), nil, 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", folder)
	var out strings.Builder
	r := &rig{sheet: sheet{out: &out}}
	if err := r.findPeers("vllm-bench,aiperf,guidellm"); err != nil {
		t.Fatal(err)
	}
	if want := "Skipped vllm: not asked for.\nSkipped aiperf: not on PATH.\nSkipped guidellm: not on PATH.\n"; out.String() != want {
		t.Errorf("printed %q", out.String())
	}
	if len(r.peers) != 1 || !strings.Contains(strings.Join(r.peers[0].command("http://s", cpuLoad), " "), " vllm-rs bench serve --") {
		t.Errorf("peers = %+v", r.peers)
	}
	if err := r.findPeers("locust"); err == nil {
		t.Error("an unknown peer was accepted")
	}
}

func TestAMissedTargetFailsTheRun(t *testing.T) {
	var out strings.Builder
	s := sheet{out: &out}
	if s.judge("small", "1", "under 2", true); s.verdict() != nil {
		t.Error(s.verdict())
	}
	s.judge("large", "3", "under 2", false)
	if err := s.verdict(); err == nil || !strings.HasSuffix(err.Error(), ": large") || !strings.HasSuffix(out.String(), "MISSED\n") {
		t.Errorf("verdict %v after %q", err, out.String())
	}
}
