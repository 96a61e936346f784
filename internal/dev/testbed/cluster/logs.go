package cluster

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// logBuffer holds a program's output as lines.
type logBuffer struct {
	mu      sync.Mutex
	lines   []string
	partial string
	ended   bool
	grew    chan struct{} // closed and replaced at each change
}

func newLogBuffer() *logBuffer { return &logBuffer{grew: make(chan struct{})} }

func (b *logBuffer) Write(content []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	pending := b.partial + string(content)
	whole := strings.LastIndexByte(pending, '\n') + 1
	b.lines = slices.AppendSeq(b.lines, strings.Lines(pending[:whole]))
	b.partial = pending[whole:]
	close(b.grew)
	b.grew = make(chan struct{})
	return len(content), nil
}

// close follows the last Write.
func (b *logBuffer) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.partial != "" {
		b.lines, b.partial = append(b.lines, b.partial), ""
	}
	b.ended = true
	close(b.grew)
}

func (b *logBuffer) snapshot() (lines []string, ended bool, grew <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lines, b.ended, b.grew
}

func (b *logBuffer) tail(count int) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(b.lines[max(0, len(b.lines)-count):], "") + b.partial
}

// serveLogs is the kubelet's route behind the API server's pods/log.
func (a *agent) serveLogs(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	run := a.find(r.PathValue("namespace"), r.PathValue("pod"))
	if run == nil {
		http.Error(w, fmt.Sprintf("pod %q does not exist", r.PathValue("pod")), http.StatusNotFound)
		return
	}
	log, err := run.logOf(r.PathValue("container"), query.Get("previous") == "true")
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	lines, ended, grew := log.snapshot()
	next := 0
	if tail, err := strconv.Atoi(query.Get("tailLines")); err == nil {
		next = max(0, len(lines)-tail)
	}
	for ; ; lines, ended, grew = log.snapshot() {
		_, _ = io.WriteString(w, strings.Join(lines[next:], ""))
		next = len(lines)
		if ended || query.Get("follow") != "true" || http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case <-grew:
		case <-r.Context().Done():
			return
		}
	}
}

func (p *podRun) logOf(container string, previous bool) (*logBuffer, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.all() {
		switch {
		case c.spec.Name != container:
		case previous && c.previousLog == nil:
			return nil, fmt.Errorf("previous terminated container %q in pod %q not found", container, p.pod.GetName())
		case previous:
			return c.previousLog, nil
		case c.log == nil:
			return nil, fmt.Errorf("container %q in pod %q is waiting to start: %s", container, p.pod.GetName(), c.status.State.Waiting.Reason)
		default:
			return c.log, nil
		}
	}
	return nil, fmt.Errorf("container %q not found in pod %q", container, p.pod.GetName())
}
