package local_test

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/target/local"
)

func TestStopEndsTheWholeFamilyWithTERM(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	spec := commandSpec(t, wrapped(serverCommand(t, "plain"))...)
	ctx, cancel := context.WithCancel(t.Context())
	server, err := local.Start(ctx, spec, &log)
	cancel() // must not end the server
	if err != nil {
		t.Fatal(err)
	}
	if got := status(server.URL() + "/health"); got != http.StatusOK {
		t.Errorf("/health gave %d", got)
	}
	for range 2 {
		if err := server.Stop(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	wantEnded(t, spec.Dir, "server", "wrapper", "keeper")
	if got := noted(t, spec.Dir, "signal"); got != "terminated" {
		t.Errorf("the server was %s", got)
	}
	if !strings.Contains(log.String(), "loading weights") {
		t.Errorf("log = %q", &log)
	}
	select {
	case err := <-server.Died():
		t.Errorf("a stop counted as a death: %v", err)
	default:
	}
}

func TestStopKillsAServerThatIgnoresTERM(t *testing.T) {
	t.Parallel()
	spec := commandSpec(t, wrapped(serverCommand(t, "stubborn"))...)
	server := start(t, spec)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := server.Stop(ctx); err != nil {
		t.Fatal(err)
	}
	wantEnded(t, spec.Dir, "server")
}

func TestStopEndsAGrandchildInItsOwnSession(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lets a process adopt orphans")
	}
	spec := commandSpec(t, append([]string{"sh", "-c", `("$@" &); exec sleep 60`, "wrapper"}, serverCommand(t, "daemon")...)...)
	if err := start(t, spec).Stop(t.Context()); err != nil {
		t.Fatal(err)
	}
	wantEnded(t, spec.Dir, "server")
}

func death(t *testing.T, server *local.Process) error {
	t.Helper()
	select {
	case err := <-server.Died():
		return err
	case <-time.After(patience):
		t.Fatal("the death was not noticed")
		return nil
	}
}

func TestDeathShowsStatusAndCleanLastLines(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	spec := commandSpec(t, serverCommand(t, "plain")...)
	spec.Env = map[string]string{"HF_TOKEN": "hf_not_for_logs"}
	server := startLogging(t, spec, &log)
	status(server.URL() + "/crash")
	wantError(t, death(t, server), "exit status 7", "\n  loading weights\n  out of memory with REDACTED")
	if err := server.Stop(t.Context()); err != nil {
		t.Error(err)
	}
	if !strings.HasSuffix(log.String(), "with REDACTED") {
		t.Errorf("log = %q", &log)
	}
}

func TestKillingAnyLinkEndsTheRest(t *testing.T) {
	t.Parallel()
	for victim, want := range map[string]string{"wrapper": "signal: killed", "keeper": "server-keeper process was killed"} {
		t.Run(victim, func(t *testing.T) {
			spec := commandSpec(t, wrapped(serverCommand(t, "plain"))...)
			server := start(t, spec)
			if err := syscall.Kill(notedPID(t, spec.Dir, victim), syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			wantError(t, death(t, server), want)
			wantEnded(t, spec.Dir, "server", "wrapper", "keeper")
		})
	}
}

func TestEndingBeforeReady(t *testing.T) {
	t.Parallel()
	for script, want := range map[string][]string{
		"echo no such tensor >&2; exit 3": {"before it was ready", "exit status 3", "no such tensor"},
		"true":                            {"foreground", "printed nothing"},
	} {
		_, err := local.Start(t.Context(), commandSpec(t, "sh", "-c", script, "{port}"), nil)
		wantError(t, err, want...)
	}
}

func TestScriptWithoutInterpreterLine(t *testing.T) {
	t.Parallel()
	spec := commandSpec(t, "./serve", "{port}")
	if err := os.WriteFile(filepath.Join(spec.Dir, "serve"), []byte("echo hello\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	_, err := local.Start(t.Context(), spec, nil)
	wantError(t, err, "#!")
}

func TestReadyTimeoutShowsLastLines(t *testing.T) {
	t.Parallel()
	spec := commandSpec(t, "sh", "-c", "echo $$ >server.pid; echo still loading; exec sleep 60", "{port}")
	spec.ReadyTimeout = 2 * time.Second
	_, err := local.Start(t.Context(), spec, nil)
	wantError(t, err, "not ready after 2s", "deploy.ready_timeout", "\n  still loading")
	wantEnded(t, spec.Dir, "server")
}

// startLater returns a function that waits for the result.
func startLater(ctx context.Context, spec engine.Spec) func() (*local.Process, error) {
	var server *local.Process
	done := make(chan error, 1)
	go func() {
		var err error
		server, err = local.Start(ctx, spec, nil)
		done <- err
	}()
	return func() (*local.Process, error) {
		err := <-done
		return server, err
	}
}

func TestCancellingStartLeavesNothing(t *testing.T) {
	t.Parallel()
	spec := commandSpec(t, wrapped(serverCommand(t, "loading"))...)
	ctx, cancel := context.WithCancel(t.Context())
	result := startLater(ctx, spec)
	notedPID(t, spec.Dir, "server")
	cancel()
	if _, err := result(); !errors.Is(err, context.Canceled) {
		t.Errorf("err = %v", err)
	}
	wantEnded(t, spec.Dir, "server", "wrapper", "keeper")
}

func TestTakenPortIsGivenUp(t *testing.T) {
	t.Parallel()
	for name, code := range map[string]int{"the stranger looks healthy": 200, "the server cannot bind": 404} {
		t.Run(name, func(t *testing.T) {
			spec := commandSpec(t, serverCommand(t, "late")...)
			result := startLater(t.Context(), spec)
			port := noted(t, spec.Dir, "port")
			squat(t, port, code)
			if code != http.StatusOK {
				note(filepath.Join(spec.Dir, "bind-now"), "yes")
			}
			server, err := result()
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = server.Stop(t.Context()) }()
			if strings.HasSuffix(server.URL(), ":"+port) {
				t.Error("the stranger was taken for the server")
			}
			wantEnded(t, spec.Dir, "server") // the first try's
		})
	}
}

// startBench runs a bench in a process group of its own, as a shell would.
func startBench(t *testing.T, command []string) *exec.Cmd {
	t.Helper()
	bench := exec.Command(self(t), append([]string{"play-bench"}, command...)...)
	bench.Dir, bench.SysProcAttr = t.TempDir(), &syscall.SysProcAttr{Setpgid: true}
	if err := bench.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = bench.Process.Kill()
		_ = bench.Wait()
	})
	return bench
}

func TestNoServerOutlivesKill9(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, behaviour, after string
		sign                   int // -1 aims at the process group
	}{
		{"bench", "stubborn", "ready", 1},
		{"bench's group", "stubborn", "ready", -1},
		{"while loading", "loading", "server.pid", -1},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			bench := startBench(t, wrapped(serverCommand(t, c.behaviour)))
			noted(t, bench.Dir, c.after)
			if !running(notedPID(t, bench.Dir, "server")) {
				t.Fatal("the server ended too early")
			}
			if err := syscall.Kill(c.sign*bench.Process.Pid, syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			for _, name := range []string{"server", "wrapper", "keeper"} {
				pid := notedPID(t, bench.Dir, name)
				eventually(t, "the "+name+" ends", func() bool { return !running(pid) })
			}
		})
	}
}

func TestCtrlCReachesOnlyBench(t *testing.T) {
	t.Parallel()
	bench := startBench(t, serverCommand(t, "plain"))
	noted(t, bench.Dir, "ready")
	// A terminal sends SIGINT to its foreground process group.
	if err := syscall.Kill(-bench.Process.Pid, syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	if err := bench.Wait(); err != nil {
		t.Errorf("bench found its server gone, or could not stop it: %v", err)
	}
	if got := noted(t, bench.Dir, "signal"); got != "terminated" {
		t.Errorf("the server's first signal was %q", got)
	}
	wantEnded(t, bench.Dir, "server")
}
