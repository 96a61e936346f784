package testbed

import (
	"net"
	"net/http"
	"os/exec"
	"testing"
	"time"
)

// Llama is a llama-server on one thread, which runs until it is killed or the test ends.
type Llama struct {
	URL  string
	args []string
	cmd  *exec.Cmd
}

// ServeGGUF starts one, and returns its URL.
func ServeGGUF(t testing.TB, path string, args ...string) string {
	t.Helper()
	return StartLlama(t, path, args...).URL
}

// StartLlama returns once the server is healthy.
func StartLlama(t testing.TB, path string, args ...string) *Llama {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	_ = listener.Close()
	args = append([]string{"-m", path, "--host", host, "--port", port, "-t", "1", "-ngl", "0", "--no-warmup", "--offline"}, args...)
	server := &Llama{URL: "http://" + listener.Addr().String(), args: args}
	server.Start(t)
	return server
}

// Kill returns once the process is gone.
func (l *Llama) Kill() {
	_ = l.cmd.Process.Kill()
	_ = l.cmd.Wait()
}

// Start runs it again on the same port, and returns at its first healthy answer.
func (l *Llama) Start(t testing.TB) {
	t.Helper()
	server := exec.CommandContext(t.Context(), LlamaServer(t), l.args...)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	l.cmd = server
	t.Cleanup(func() { _ = server.Wait() })
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if reply, err := http.Get(l.URL + "/health"); err == nil {
			if _ = reply.Body.Close(); reply.StatusCode == http.StatusOK {
				return
			}
		}
	}
	t.Fatal("llama-server did not become ready")
}
