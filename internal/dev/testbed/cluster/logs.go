package cluster

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// logBuffer holds a program's output as dated lines.
type logBuffer struct {
	mu      sync.Mutex
	lines   []logLine
	partial string
	ended   bool
	grew    chan struct{} // closed and replaced at each change
}

type logLine struct {
	at   time.Time
	text string
}

func newLogBuffer() *logBuffer { return &logBuffer{grew: make(chan struct{})} }

func (b *logBuffer) Write(content []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	pending := b.partial + string(content)
	whole := strings.LastIndexByte(pending, '\n') + 1
	for line := range strings.Lines(pending[:whole]) {
		b.lines = append(b.lines, logLine{time.Now(), line})
	}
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
		b.lines, b.partial = append(b.lines, logLine{time.Now(), b.partial}), ""
	}
	b.ended = true
	close(b.grew)
}

func (b *logBuffer) snapshot() (lines []logLine, ended bool, grew <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lines, b.ended, b.grew
}

func (b *logBuffer) tail(count int) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var joined strings.Builder
	for _, line := range b.lines[max(0, len(b.lines)-count):] {
		joined.WriteString(line.text)
	}
	return joined.String() + b.partial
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
	number := func(name string) int {
		if value, err := strconv.Atoi(query.Get(name)); err == nil {
			return value
		}
		return math.MaxInt32
	}
	since, err := time.Parse(time.RFC3339, query.Get("sinceTime"))
	if err != nil {
		since = time.Now().Add(-time.Duration(number("sinceSeconds")) * time.Second)
	}
	lines, ended, grew := log.snapshot()
	for next, room := max(0, len(lines)-number("tailLines")), number("limitBytes"); ; lines, ended, grew = log.snapshot() {
		for ; next < len(lines); next++ {
			line := lines[next]
			if query.Get("timestamps") == "true" {
				line.text = line.at.UTC().Format("2006-01-02T15:04:05.000000000Z ") + line.text
			}
			if !line.at.Before(since) {
				written, _ := io.WriteString(w, line.text[:min(room, len(line.text))])
				room -= written
			}
		}
		if ended || room == 0 || query.Get("follow") != "true" || http.NewResponseController(w).Flush() != nil {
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
