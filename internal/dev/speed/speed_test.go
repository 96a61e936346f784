package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestParseStat(t *testing.T) {
	const stat = "812 (a (b) 7 c) S 800 811 810 0 -1 4194304 95 0 0 0 120 30 4 1 20 0 1 0 51234 5832704 225"
	if session, spent := parseStat(stat); session != 810 || spent != 1550*time.Millisecond {
		t.Errorf("session %d spent %v", session, spent)
	}
	if session, _ := parseStat(""); session != 0 {
		t.Errorf("a process that has gone is in session %d", session)
	}
}

func TestOuterCores(t *testing.T) {
	for list, want := range map[string][2]string{"0-1": {"0", "1"}, "3": {"3", "3"}, "2,8-15": {"2", "15"}} {
		if first, last := outerCores("Cpus_allowed:\t3\nCpus_allowed_list:\t" + list + "\nMems_allowed_list:\t0\n"); [2]string{first, last} != want {
			t.Errorf("%s gave %s and %s", list, first, last)
		}
	}
}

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
	if len(r.peers) != 1 || !slices.Equal(r.peers[0].command("http://s", cpuLoad)[:4], []string{"env", "vllm-rs", "bench", "serve"}) {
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
