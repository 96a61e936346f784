package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed"
)

// window is a real terminal emulator of the test's own.
type window struct {
	*testing.T
	tmux, socket string
}

func (w window) do(args ...string) string {
	w.Helper()
	output, err := exec.Command(w.tmux, append([]string{"-f", os.DevNull, "-S", w.socket}, args...)...).CombinedOutput()
	if err != nil {
		w.Fatalf("tmux %s: %v\n%s", args[0], err, output)
	}
	return string(output)
}

// await returns the screen, with its styles as escape codes, once it matches.
func (w window) await(pattern string) (screen string) {
	w.Helper()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if screen = w.do("capture-pane", "-p", "-e", "-S", "-"); regexp.MustCompile(pattern).MatchString(screen) {
			return screen
		}
	}
	w.Fatalf("the screen never matched %s:\n%s", pattern, screen)
	return ""
}

// sweepInWindow starts a sweep that goes on until it is interrupted.
func sweepInWindow(t *testing.T, variable string, columns int) window {
	t.Parallel()
	// A socket's path must be short.
	dir, err := os.MkdirTemp("", "tty") //nolint:usetesting
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	w := window{t, testbed.Program(t, "tmux", "run `apt-get install tmux`"), filepath.Join(dir, "socket")}
	w.do("new-session", "-d", "-c", dir, "-x", fmt.Sprint(columns), "-y", "24", "sh", "-c",
		"seq 30; trap : INT; env -u CI -u NO_COLOR HF_HUB_OFFLINE=1 "+variable+` bench run demo --set deploy.gpus=h100 --set stress.skip=true \
		--set deploy.sim.speed=1 --set sweep.batch_sizes=2 --set sweep.duration=2m --set generation_params.max_output_tokens=4; echo exit $?; read line`)
	t.Cleanup(func() { w.do("kill-server") })
	return w
}

func TestTerminalShowsThePointAndSurvivesResizing(t *testing.T) {
	w := sweepInWindow(t, "TERM=xterm", 160)
	w.await(`stress \x1b\[1m\[profile\].*teardown.*\n.*profile: batch size 2 \(simulated\), \d+ done \(\S+ left\)\n +\[=*-+\] \d+%\n` +
		`.*\x1b\[32m +mean latency +\S+s +[ ▁-█]*█[ ▁-█]* limit 3.7s.*\n.*throughput +[\d.]+ req/s.*\n.*tokens/s.*\n +in flight +\d.*\n +failures +0%.*\n +engine queue +\d`)
	w.do("resize-window", "-x", "40", "-y", "24")
	if screen := w.await(`(?s)stage 7 of 9\n.*left\).*p99`); strings.Count(screen, "batch size") != 1 || !strings.Contains(screen, "deploy: done") {
		t.Errorf("the narrower window has rows left over, or lost its log:\n%s", screen)
	}
	w.do("send-keys", "C-c")
	if screen := w.await(`exit 130`); strings.Contains(screen, "in flight") || strings.Contains(screen, "stage 7") {
		t.Errorf("the live rows stayed:\n%s", screen)
	}
}

func TestTerminalHonoursNoColor(t *testing.T) {
	w := sweepInWindow(t, "NO_COLOR=1", 80)
	if screen := w.await(`(?s)\[profile\].*p99`); strings.Contains(screen, "\x1b") {
		t.Errorf("the screen has styles:\n%q", screen)
	}
}

func TestDumbTerminalGetsPlainLines(t *testing.T) {
	// Only plain output lists the skipped stages.
	if screen := sweepInWindow(t, "TERM=dumb", 80).await(`stress: skipped`); strings.Contains(screen, "[profile]") {
		t.Errorf("the screen has live rows:\n%s", screen)
	}
}
