package kube

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/servebench/servebench/internal/host/process"
	"github.com/servebench/servebench/internal/retry"
)

const (
	tailLines   = 15
	maxLogLine  = 64 << 10
	maxTailSize = 4 << 10
	maxTailRead = 8 << 20
)

func (c *Cluster) openLog(ctx context.Context, podName, container string, params ...string) (io.ReadCloser, error) {
	request := c.raw.Get().AbsPath("/api/v1/namespaces", c.Namespace, "pods", podName, "log").Param("container", container)
	for i := 0; i < len(params); i += 2 {
		request.Param(params[i], params[i+1])
	}
	return request.Stream(ctx)
}

// lastLines returns the end of what a container wrote before it last ended, after the error that it follows from; or "".
func (c *Cluster) lastLines(ctx context.Context, p corev1.Pod, container corev1.ContainerStatus) string {
	ctx, cancel := context.WithTimeout(ctx, c.pace.settle)
	defer cancel()
	var text []byte
	previous := strconv.FormatBool(container.State.Terminated == nil)
	if log, err := c.openLog(ctx, p.Name, container.Name, "tailLines", strconv.Itoa(process.CauseLines), "previous", previous); err == nil {
		text, _ = io.ReadAll(io.LimitReader(log, maxTailRead))
		log.Close()
	}
	if end := lastEnd(container); len(text) == 0 && end != nil {
		text = []byte(end.Message)
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	tail := strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
	tail = tail[max(0, len(tail)-maxTailSize):]
	if cause := process.Cause(lines); !strings.Contains(tail, cause) {
		tail = cause[:min(len(cause), maxTailSize)] + "\n...\n" + tail
	}
	return strings.TrimSpace(strings.ToValidUTF8(tail, ""))
}

// logCopier copies containers' logs to one writer, a whole line at a time.
type logCopier struct {
	cluster *Cluster
	ctx     context.Context
	cancel  context.CancelFunc
	copying sync.WaitGroup

	mu      sync.Mutex
	out     io.Writer
	streams map[string]*logStream
}

type logStream struct {
	// copied counts bytes, so that a broken stream goes on where it stopped.
	copied int64
	// ended is the container's state, and done says that its log is whole.
	open, ended, done bool
}

func (c *Cluster) copyLogs(ctx context.Context, out io.Writer) *logCopier {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	return &logCopier{cluster: c, ctx: ctx, cancel: cancel, out: out, streams: map[string]*logStream{}}
}

// follow opens, or opens again, the logs of those containers of a pod that have started.
func (l *logCopier) follow(p corev1.Pod, prefix string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, container := range containerStatuses(p) {
		ended := container.State.Terminated != nil
		if l.out == nil || container.State.Running == nil && !ended {
			continue
		}
		key := fmt.Sprint(p.UID, "/", container.Name, "/", container.RestartCount)
		if l.streams[key] == nil {
			l.streams[key] = &logStream{}
		}
		stream, prefix := l.streams[key], prefix
		if stream.ended = ended; stream.open || stream.done {
			continue
		}
		if !isMain(container.Name) {
			prefix += "[" + container.Name + "] "
		}
		stream.open = true
		l.copying.Go(func() {
			err := l.copy(stream, p.Name, container.Name, prefix)
			l.mu.Lock()
			defer l.mu.Unlock()
			stream.open, stream.done = false, ended && err == io.EOF //nolint:errorlint // only a clean end counts
		})
	}
}

func (l *logCopier) copy(stream *logStream, podName, container, prefix string) error {
	log, err := l.cluster.openLog(l.ctx, podName, container, "follow", "true")
	if err != nil {
		return err
	}
	defer log.Close()
	if _, err := io.CopyN(io.Discard, log, stream.copied); err != nil {
		return err
	}
	for lines := bufio.NewReaderSize(log, maxLogLine); ; {
		line, err := lines.ReadSlice('\n')
		broken := err != nil && err != io.EOF && err != bufio.ErrBufferFull //nolint:errorlint // bufio returns these bare
		if len(line) > 0 && !broken {
			l.mu.Lock()
			fmt.Fprintf(l.out, "%s%s\n", prefix, strings.TrimSuffix(string(line), "\n"))
			l.mu.Unlock()
			stream.copied += int64(len(line))
		}
		if broken || err == io.EOF { //nolint:errorlint // as above
			return err
		}
	}
}

// drain waits up to grace for the logs of the containers that have ended, which go with their pods.
func (l *logCopier) drain(ctx context.Context, grace time.Duration) {
	pending := func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return slices.ContainsFunc(slices.Collect(maps.Values(l.streams)), func(s *logStream) bool { return s.ended && s.open })
	}
	for start := time.Now(); pending() && time.Since(start) < grace; {
		if retry.Sleep(ctx, 10*time.Millisecond) != nil {
			return
		}
	}
}

// close waits up to grace for the logs to end. Nothing is written after it.
func (l *logCopier) close(grace time.Duration) {
	defer time.AfterFunc(grace, l.cancel).Stop()
	l.copying.Wait()
	l.cancel()
}
