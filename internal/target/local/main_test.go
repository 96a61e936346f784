package local_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/target/local"
)

// patience bounds waits that end at once when all is well.
const patience = 30 * time.Second

// TestMain lets the test binary play a server, or a bench that a test can kill.
func TestMain(m *testing.M) {
	if len(os.Args) > 2 {
		switch os.Args[1] {
		case "play-server":
			syscall.Exit(playServer(os.Args[2], os.Args[3]))
		case "play-bench":
			syscall.Exit(playBench(os.Args[2:]))
		}
	}
	os.Exit(m.Run())
}

// playServer notes its pid, and the signals it gets, in its working folder.
func playServer(behaviour, port string) int {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	signal.Ignore(syscall.SIGPIPE)
	go func() {
		for sig := range signals {
			note("signal", sig.String())
			if behaviour != "stubborn" {
				syscall.Exit(0)
			}
		}
	}()
	time.AfterFunc(2*patience, func() { syscall.Exit(9) }) // a failed test leaves nothing for long
	if behaviour == "daemon" {
		_, _ = syscall.Setsid()
	}
	note("server.pid", strconv.Itoa(os.Getpid()))
	if _, err := os.Stat("port"); behaviour == "late" && err != nil {
		note("port", port)
		for ; err != nil; time.Sleep(5 * time.Millisecond) {
			_, err = os.Stat("bind-now")
		}
	}
	fmt.Println("\x1b[32mloading weights\x1b[0m")
	err := http.ListenAndServe("127.0.0.1:"+port, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/crash":
			fmt.Fprint(os.Stderr, "\x1b[1;31mout of memory\x1b[0m with ", os.Getenv("HF_TOKEN"))
			syscall.Exit(7)
		case behaviour == "engine":
			fmt.Fprint(w, map[string]string{
				"/version": `{"version":"7.7"}`, "/v1/models": `{"data":[{"max_model_len":4096}]}`,
				"/server_info": `{"version":"7.7","context_length":null,"max_total_num_tokens":4096}`,
			}[r.URL.Path])
		case behaviour == "loading":
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	fmt.Println(err)
	return 1
}

// playBench deploys a command, and tears it down on SIGINT.
func playBench(command []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	server, err := local.Start(ctx, engine.Spec{Engine: "command", Command: command, ReadyTimeout: patience}, nil)
	if err != nil {
		return 3
	}
	note("ready", server.URL())
	<-ctx.Done()
	reply, err := http.Get(server.URL() + "/health")
	if err != nil || reply.Body.Close() != nil || server.Stop(context.Background()) != nil {
		return 4
	}
	return 0
}

// note keeps the first text given for a name.
func note(name, text string) {
	if os.WriteFile(name+".new", []byte(text), 0o600) == nil {
		_ = os.Link(name+".new", name)
		_ = os.Remove(name + ".new")
	}
}

func self(t *testing.T) string {
	t.Helper()
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func serverCommand(t *testing.T, behaviour string) []string {
	return []string{self(t), "play-server", behaviour, "{port}"}
}

// wrapped makes the server a grandchild, under a script that passes no signal on.
func wrapped(command []string) []string {
	return append([]string{"sh", "-c", `echo $$ >wrapper.pid; echo $PPID >keeper.pid; "$@" & wait`, "wrapper"}, command...)
}

func commandSpec(t *testing.T, command ...string) engine.Spec {
	return engine.Spec{Engine: "command", Command: command, Dir: t.TempDir(), ReadyTimeout: patience}
}

func start(t *testing.T, spec engine.Spec) *local.Process { return startLogging(t, spec, nil) }

func startLogging(t *testing.T, spec engine.Spec, log io.Writer) *local.Process {
	t.Helper()
	server, err := local.Start(t.Context(), spec, log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Stop(t.Context()) })
	return server
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for began := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func noted(t *testing.T, dir, name string) string {
	t.Helper()
	var text []byte
	eventually(t, name+" is written", func() bool {
		text, _ = os.ReadFile(filepath.Join(dir, name))
		return len(text) > 0
	})
	return strings.TrimSpace(string(text))
}

func notedPID(t *testing.T, dir, name string) int {
	t.Helper()
	pid, err := strconv.Atoi(noted(t, dir, name+".pid"))
	if err != nil {
		t.Fatal(err)
	}
	return pid
}

// running counts a zombie as ended: in a container nothing may collect it.
func running(pid int) bool {
	if errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
		return false
	}
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	return len(state) > 0 && !strings.Contains(string(state), "Z")
}

func wantEnded(t *testing.T, dir string, names ...string) {
	t.Helper()
	for _, name := range names {
		if running(notedPID(t, dir, name)) {
			t.Errorf("the %s still runs", name)
		}
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error lacks %q:\n%v", part, err)
		}
	}
}

// status returns 0 when nothing answers.
func status(url string) int {
	reply, err := http.Get(url)
	if err != nil {
		return 0
	}
	defer reply.Body.Close()
	return reply.StatusCode
}

// squat answers everything with code on a port until the test ends.
func squat(t *testing.T, port string, code int) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) })}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
}
