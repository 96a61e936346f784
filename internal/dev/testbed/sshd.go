package testbed

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// SSHD is a real sshd on loopback with keys of its own, behind a line that can be cut.
type SSHD struct {
	// Config is a file for ssh -F. Its hosts gpu-a and gpu-b are this one, stranger has a key that is not let in,
	// and unknown has no known host key.
	Config string
	// Home is the home folder there.
	Home string

	mu          sync.Mutex
	cut         bool
	connections []net.Conn
}

// StartSSHD runs until the test ends. Sessions get the variables of env, and no others of ours.
func StartSSHD(t testing.TB, env ...string) *SSHD {
	t.Helper()
	program, dir := systemProgram(t, "sshd", "openssh-server"), t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	for _, key := range []string{"host", "user", "stranger"} {
		mustRun(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", in(key))
	}
	s, port := &SSHD{Config: in("ssh_config"), Home: t.TempDir()}, freePort(t)
	_ = os.MkdirAll("/run/sshd", 0o755) // only root's sshd needs it, and only root can make it
	mustWrite(t, in("sshd_config"), fmt.Sprintf(`ListenAddress 127.0.0.1:%s
HostKey %[2]s/host
AuthorizedKeysFile %[2]s/user.pub
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
SetEnv "%s"
`, port, dir, strings.Join(append(env, "HOME="+s.Home), `" "`)))
	startDaemon(t, dir, listensOn(port), exec.Command(program, "-D", "-e", "-f", in("sshd_config")))

	line, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		line.Close()
		s.Cut(true)
	})
	go s.relay(line, "127.0.0.1:"+port)
	hostKey, _ := os.ReadFile(in("host.pub"))
	mustWrite(t, in("known_hosts"), "known "+string(hostKey))
	mustWrite(t, s.Config, fmt.Sprintf(`Host stranger
IdentityFile %[1]s/stranger
Host unknown
HostKeyAlias unknown
Host * !stranger
IdentityFile %[1]s/user
Host *
HostName 127.0.0.1
Port %d
HostKeyAlias known
UserKnownHostsFile %[1]s/known_hosts
IdentityAgent none
BatchMode yes
`, dir, line.Addr().(*net.TCPAddr).Port))
	return s
}

func (s *SSHD) relay(line net.Listener, to string) {
	for {
		near, err := line.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial("tcp", to)
		s.mu.Lock()
		if err == nil {
			s.connections = append(s.connections, near, far)
			for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
				go func() {
					_, _ = io.Copy(ends[0], ends[1])
					ends[0].Close()
				}()
			}
		}
		if err != nil || s.cut {
			near.Close()
		}
		s.mu.Unlock()
	}
}

// Cut drops every connection, and until it is mended every new one.
func (s *SSHD) Cut(cut bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cut = cut; cut {
		for _, connection := range s.connections {
			connection.Close()
		}
	}
}

// systemProgram also looks where only root's PATH does.
func systemProgram(t testing.TB, name, debianPackage string) string {
	t.Helper()
	if path, err := exec.LookPath("/usr/sbin/" + name); err == nil {
		return path
	}
	return Program(t, name, "run `apt-get install "+debianPackage+"`")
}

func mustRun(t testing.TB, args ...string) {
	t.Helper()
	if output, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", args[0], err, output)
	}
}

func mustWrite(t testing.TB, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func freePort(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}

func listensOn(port string) func() bool {
	return func() bool {
		connection, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && connection.Close() == nil
	}
}

// startDaemon returns once it is ready, and ends it with the test.
func startDaemon(t testing.TB, dir string, ready func() bool, daemon *exec.Cmd) {
	t.Helper()
	log, err := os.CreateTemp(dir, "log")
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	if daemon.Stdout, daemon.Stderr = log, log; daemon.Start() != nil {
		t.Fatalf("cannot start %s", daemon.Path)
	}
	t.Cleanup(func() {
		_ = daemon.Process.Signal(syscall.SIGTERM)
		defer time.AfterFunc(10*time.Second, func() { _ = daemon.Process.Kill() }).Stop()
		_ = daemon.Wait()
	})
	for deadline := time.Now().Add(time.Minute); !ready(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			said, _ := os.ReadFile(log.Name())
			t.Fatalf("%s did not start:\n%s", daemon.Args, said)
		}
	}
}
