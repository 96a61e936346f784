package testbed

import (
	"net"
	"net/http"
	"os/exec"
	"testing"
	"time"
)

// ServeGGUF runs llama-server on one thread until the test ends, and returns its URL.
func ServeGGUF(t testing.TB, path string, args ...string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	_ = listener.Close()
	args = append([]string{"-m", path, "--host", host, "--port", port, "-t", "1", "-ngl", "0", "--no-warmup", "--offline"}, args...)
	server := exec.CommandContext(t.Context(), LlamaServer(t), args...)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	url := "http://" + listener.Addr().String()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if reply, err := http.Get(url + "/health"); err == nil {
			if _ = reply.Body.Close(); reply.StatusCode == http.StatusOK {
				return url
			}
		}
	}
	t.Fatal("llama-server did not become ready")
	return ""
}
