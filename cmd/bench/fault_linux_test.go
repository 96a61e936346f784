package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/servebench/servebench/results"
)

const (
	faultRun      = "runs/tiny_v1"
	faultScenario = `
model: ./tiny
quantize: {mode: int8}
deploy: {target: local, command: [test-server, --port, "{port}"]}
generation_params: {max_input_tokens: 20, max_output_tokens: 5}
stress: {requests: 4}
sweep: {batch_sizes: [1, 2, 3, 4], requests: 12}
`
)

// site is a user's folder, home and temporary folder, in which faultScenario is run.
type site struct {
	*testing.T
	dir string
	// finished holds each valid point seen so far, with its samples.
	finished map[string]string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{T: t, dir: t.TempDir(), finished: map[string]string{}}
	s.must(errors.Join(os.Mkdir(s.path("tiny"), 0o755), os.Mkdir(s.path("tmp"), 0o755), os.WriteFile(s.path("s.yaml"), []byte(faultScenario), 0o644)))
	for name, content := range tinyModel() {
		s.must(os.WriteFile(s.path("tiny", name), []byte(content), 0o644))
	}
	return s
}

func (s *site) path(names ...string) string { return filepath.Join(s.dir, filepath.Join(names...)) }

func (s *site) must(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

func (s *site) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	s.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = s.dir, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "WORK=" + s.dir, "TMPDIR=" + s.path("tmp"),
		"HF_HUB_OFFLINE=1", "GORACE=atexit_sleep_ms=0",
	}
	return cmd
}

func (s *site) exits(code int, cmd *exec.Cmd) string {
	s.Helper()
	output, _ := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != code {
		s.Fatalf("%v: exit code %d, want %d:\n%s", cmd.Args, got, code, output)
	}
	return string(output)
}

// sitting gives the arguments that start the run, or continue it.
func (s *site) sitting() []string {
	if _, err := os.Stat(s.path(faultRun)); err != nil {
		return []string{"run", "s.yaml"}
	}
	return []string{"run", "--resume", faultRun}
}

// disturb runs bench to its end, and calls do at the first line of progress that begins so.
func (s *site) disturb(line string, do func(*os.Process), args ...string) (code int, output string) {
	cmd := s.command("bench", args...)
	stderr, err := cmd.StderrPipe()
	s.must(errors.Join(err, cmd.Start()))
	var said strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if said.WriteString(lines.Text() + "\n"); do != nil && strings.HasPrefix(lines.Text(), line) {
			do(cmd.Process)
			do = nil
		}
	}
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode(), said.String()
}

// intact checks that no process is left, that the record opens, and that no finished point has changed.
func (s *site) intact() *results.Record {
	s.Helper()
	if !eventually(func() bool {
		folders, _ := filepath.Glob("/proc/[0-9]*/cwd")
		return !slices.ContainsFunc(folders, func(link string) bool { dir, _ := os.Readlink(link); return dir == s.dir })
	}) {
		s.Fatal("a process is left")
	}
	run, err := results.Open(s.path(faultRun))
	s.must(err)
	now := map[string]string{}
	for _, point := range run.Record.Points() {
		if point.Valid {
			figures, _ := json.Marshal(point)
			samples, err := os.ReadFile(s.path(faultRun, "samples", point.Windows[0].Series+".jsonl"))
			s.must(err)
			now[point.Label()] = string(figures) + string(samples)
		}
	}
	for label, before := range s.finished {
		if now[label] != before {
			s.Errorf("the point at %s was\n%.2000s\nand is\n%.2000s", label, before, now[label])
		}
	}
	s.finished = now
	return &run.Record
}

// completes resumes the run, which must end whole and leave nothing half written anywhere.
func (s *site) completes() {
	s.Helper()
	s.exits(0, s.command("bench", s.sitting()...))
	if record := s.intact(); record.Outcome != results.OutcomePassed || len(s.finished) != 4 {
		s.Errorf("the outcome is %q with %d valid points", record.Outcome, len(s.finished))
	}
	_, reportErr := os.Stat(s.path(faultRun, "report.html"))
	log, err := os.ReadFile(s.path(faultRun, "log.jsonl"))
	s.must(errors.Join(reportErr, err))
	for line := range bytes.Lines(log) {
		if !json.Valid(line) {
			s.Errorf("the log has the line %s", line)
		}
	}
	s.must(filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		name := entry.Name()
		if hidden := name[0] == '.' && name != ".cache" && !strings.HasSuffix(name, "lock"); hidden || filepath.Dir(path) == s.path("tmp") || strings.Contains(name, "partial") {
			s.Errorf("%s is left", path)
		}
		return err
	}))
}

// Four runs are each killed five times: while starting or quantizing, in the stress check, twice in the sweep, and in the report.
func TestKillAtTwentyMoments(t *testing.T) {
	for seed, first := range []string{"run ", "fetch: ", "fetch: ", "template: "} {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			s, random := newSite(t), rand.New(rand.NewPCG(uint64(seed), 9))
			for i, moment := range []struct {
				after        string
				withinMillis float64
			}{{first, 10}, {"deploy: ", 30}, {"profile: batch", 5}, {"profile: batch", 60}, {"teardown: ", 300}} {
				delay := time.Duration(random.Float64() * moment.withinMillis * float64(time.Millisecond))
				code, output := s.disturb(moment.after, func(bench *os.Process) {
					time.Sleep(delay)
					_ = bench.Kill() // on a busy machine it may have ended
				}, s.sitting()...)
				if code > 0 {
					t.Fatalf("exit code %d:\n%s", code, output)
				}
				record := s.intact()
				t.Logf("%v after %q: exit code %d, %d stages, %d points", delay, moment.after, code, len(record.Stages), len(s.finished))
				if i == seed {
					s.exits(0, s.command("bench", "report", faultRun))
				}
			}
			s.completes()
		})
	}
}

// A limit on the size of files stands in for a full disk. Rising, it stops the first record, a later one and the report.
func TestAFullDiskThenSpace(t *testing.T) {
	s := newSite(t)
	for _, blocks := range []int{0, 7, 12, 20, 60} {
		output := s.exits(3, s.command("sh", append([]string{"-c", fmt.Sprintf(`ulimit -f %d; exec bench "$@"`, blocks), "sh"}, s.sitting()...)...))
		if _, cause, _ := strings.Cut(output, "bench: "); !strings.Contains(cause, "file too large") || strings.Count(cause, "the record") > 1 {
			t.Errorf("the cause is not named once:\n%s", output)
		}
		if strings.Contains(output, "Report: ") {
			t.Errorf("a report that was not written is named:\n%s", output)
		}
		if blocks > 0 {
			t.Logf("%d blocks: %d stages, %d points", blocks, len(s.intact().Stages), len(s.finished))
		}
	}
	s.completes()
}

func TestAServerThatFreezesInMidSweep(t *testing.T) {
	s := newSite(t)
	// The second point waits for the signal, however late that comes.
	s.must(os.WriteFile(s.path("hold"), nil, 0o644))
	code, output := s.disturb("profile: batch size 1,", func(*os.Process) {
		text, _ := os.ReadFile(s.path("server.pid"))
		pid, err := strconv.Atoi(string(text))
		s.must(err)
		s.must(syscall.Kill(pid, syscall.SIGSTOP))
	}, "run", "s.yaml", "--set", "sweep.timeout=2s")
	if record := s.intact(); code != 1 || len(s.finished) != 1 || len(record.Latencies) != 2 || !strings.Contains(output, "timeout") {
		t.Fatalf("exit code %d with %d valid points:\n%s", code, len(s.finished), output)
	}
	s.must(os.Remove(s.path("hold")))
	s.completes()
}

func TestTwoRunsAndTwoResumesAtOnce(t *testing.T) {
	s := newSite(t)
	both := func(args ...string) (codes []int) {
		commands := []*exec.Cmd{s.command("bench", args...), s.command("bench", args...)}
		s.must(errors.Join(commands[0].Start(), commands[1].Start()))
		for _, cmd := range commands {
			_ = cmd.Wait()
			codes = append(codes, cmd.ProcessState.ExitCode())
		}
		return slices.Sorted(slices.Values(codes))
	}
	s.disturb("profile: batch", func(bench *os.Process) { _ = bench.Kill() }, s.sitting()...)
	s.intact()
	// The second is refused, or comes late enough to find the run complete.
	if codes := both(s.sitting()...); codes[0] != 0 || codes[1] != 0 && codes[1] != 3 {
		t.Errorf("two resumes exit with %v", codes)
	}
	s.completes()
	if codes := both("run", "s.yaml", "--set", "quantize.mode=fp8"); codes[0] != 0 || codes[1] != 0 {
		t.Errorf("two runs exit with %v", codes)
	}
	for _, id := range []string{"tiny_v2", "tiny_v3"} {
		if run, err := results.Open(s.path("runs", id)); err != nil || run.Record.SubmissionID != id || len(run.Record.Latencies) != 4 {
			t.Errorf("%s: %+v, %v", id, run, err)
		}
	}
	s.intact()
}
