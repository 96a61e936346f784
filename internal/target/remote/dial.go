package remote

// One connection: a shell on the host, which is given bench and then becomes it. The only word that
// the user's login shell sees is sh. Everything else travels on standard input.

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/rpc"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/program"
	"github.com/servebench/servebench/internal/secret"
)

const (
	// marker begins our lines, among whatever a login script prints.
	marker     = "@servebench "
	defaultDir = ".cache/servebench/remote"
	// leastFree is room for a run's own files. Weights are checked when their size is known.
	leastFree = 256 << 20
)

const findScript = `cd && dir=%s && (umask 077 && mkdir -p -- "$dir/bin" "$dir/files" "$dir/runs") && cd -- "$dir" || exit 1
printf '\n` + marker + `%%s\n' "$(uname -s -m) $(df -Pk . | awk 'END {print $4}') $(cat /proc/sys/kernel/random/boot_id)"
`

// installScript is one compound command, which the shell reads to its end before bench takes over the input.
const installScript = `{ digest=%s; bench=bin/$digest/bench
whole() { [ -f "$1" ] && [ "$(sha256sum <"$1" | cut -c 1-64)" = $digest ]; }
if ! whole $bench; then
	mkdir -p bin/$digest && part=$(mktemp $bench.XXXXXX) && echo '` + marker + `send' || exit 1
	head -c %d >$part && whole $part && chmod 700 $part && mv $part $bench || { rm -f $part; echo 'bench did not arrive whole' >&2; exit 1; }
fi
exec $bench runner link; }
`

var architectures = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

// connection lasts as long as its shell.
type connection struct {
	*rpc.Client
	shell     *exec.Cmd
	input     io.WriteCloser
	output    *bufio.Reader
	complaint bytes.Buffer
	closing   sync.Once
	// root is the host's folder, and program its bench. machine is the same under each of the host's names.
	root, program, machine string
}

// shell is sh on the host, or on this machine where there is none.
func (l *Link) shell() *exec.Cmd {
	if l.settings.Host == "" {
		cmd := exec.Command("sh")
		// A scheduler stores the variables of whoever submits a job.
		cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
			name, _, _ := strings.Cut(variable, "=")
			return secret.IsCredential(name) || l.progress.Secrets().SparingWords().Hide(variable) != variable && name != "PATH"
		})
		return cmd
	}
	return exec.Command("ssh", sshArguments(l.settings.Host, l.settings.Options)...)
}

// sshArguments put the user's first, since ssh takes an option's first value.
func sshArguments(host string, options []string) []string {
	return slices.Concat(options, []string{"-T", "-o", "ConnectTimeout=30", "-o", "RemoteCommand=none", "--", host, "sh"})
}

func (l *Link) dial(ctx context.Context) (*connection, error) {
	// One at a time, so that bench is sent once, and ssh's questions do not mingle.
	release, err := awaitTurn(ctx, "dial "+l.settings.Host, nil)
	if err != nil {
		return nil, err
	}
	defer release()
	c := &connection{shell: l.shell()}
	c.shell.Stderr, c.shell.WaitDelay = &c.complaint, time.Second
	c.input, _ = c.shell.StdinPipe() // these fail only on a second call
	output, _ := c.shell.StdoutPipe()
	if c.output = bufio.NewReader(output); c.shell.Start() != nil {
		return nil, fmt.Errorf("cannot start %s; install it, or put it on PATH", c.shell.Args[0])
	}
	defer context.AfterFunc(ctx, c.close)()
	if err := l.install(c); err != nil {
		c.close()
		if errors.Is(err, errShellEnded) {
			err = c.explain(l.Name())
		}
		return nil, cmp.Or(ctx.Err(), err)
	}
	c.Client = rpc.NewClient(struct {
		io.Reader
		io.WriteCloser
	}{c.output, c.input})
	return c, nil
}

var errShellEnded = errors.New("the shell ended")

// ask sends what the shell waits for, and returns our next line.
func (c *connection) ask(question io.Reader) (string, error) {
	if _, err := io.Copy(c.input, question); err != nil {
		return "", errShellEnded
	}
	for {
		line, err := c.output.ReadString('\n')
		if err != nil {
			return "", errShellEnded
		}
		if answer, ours := strings.CutPrefix(strings.TrimSpace(line), marker); ours {
			return answer, nil
		}
	}
}

func (l *Link) install(c *connection) error {
	answer, err := c.ask(strings.NewReader(fmt.Sprintf(findScript, shellescape.Quote(l.dir()))))
	if err != nil {
		return err
	}
	var system, machine string
	var freeKiB int64
	if _, _ = fmt.Sscan(answer, &system, &machine, &freeKiB, &c.machine); system != "Linux" || architectures[machine] == "" {
		return failure.Input("%s runs %s on %s, and bench needs Linux on x86_64 or aarch64", l.Name(), system, machine)
	}
	path, _, err := program.Linux(l.settings.Binary, architectures[machine], l.embedded)
	if err != nil {
		return failure.Input("%s needs its own build of bench: %w; run `make runner`, and name the one for %s in deploy.ssh.binary", l.Name(), err, architectures[machine])
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	digest, err := programDigest(path)
	if err != nil {
		return err
	}
	answer, err = c.ask(strings.NewReader(fmt.Sprintf(installScript, digest, info.Size())))
	if answer == "send" {
		if freeKiB<<10 < info.Size() {
			return l.diskFull(uint64(freeKiB<<10), uint64(info.Size()))
		}
		l.progress.Say("sending bench to " + l.Name())
		answer, err = c.ask(file)
	}
	if err == nil {
		c.root, err = strconv.Unquote(strings.TrimPrefix(answer, "ready "))
	}
	c.program = c.root + "/bin/" + digest + "/bench"
	return err
}

// dir is relative to the host's home folder, unless it is absolute.
func (l *Link) dir() string {
	dir := strings.TrimPrefix(cmp.Or(l.settings.Dir, defaultDir), "~/")
	if strings.HasPrefix(dir, "/") {
		return dir
	}
	return "./" + dir
}

func (l *Link) diskFull(free, needed uint64) error {
	return fmt.Errorf("the disk of %s on %s has %d MB free, and %d MB are needed; make room, or set deploy.ssh.dir to a larger one", l.dir(), l.Name(), free/1e6, needed/1e6)
}

var programDigests sync.Map

func programDigest(path string) (string, error) {
	digest, _ := programDigests.LoadOrStore(path, sync.OnceValues(func() (string, error) { return digestOf(path, math.MaxInt64) }))
	return digest.(func() (string, error))()
}

func (c *connection) close() {
	c.closing.Do(func() {
		_ = c.input.Close()
		// It ends by itself at the end of its input, unless the network is gone.
		defer time.AfterFunc(time.Second, func() { _ = c.shell.Process.Kill() }).Stop()
		_ = c.shell.Wait()
	})
}

// explain quotes ssh or the shell. The connection must be closed.
func (c *connection) explain(host string) error {
	lines := strings.FieldsFunc(c.complaint.String(), func(r rune) bool { return r == '\n' || r == '\r' })
	said := cmp.Or(strings.Join(lines[max(len(lines)-4, 0):], "; "), "it ended with "+c.shell.ProcessState.String())
	if strings.Contains(said, "GLIBC") {
		said += "; run `make runner`, and name that static build in deploy.ssh.binary"
	}
	return failure.HostLost("cannot work on %s: %.1000s", host, said)
}
