package local

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/servebench/servebench/internal/host/process"
	"github.com/servebench/servebench/internal/secret"
)

const (
	shownLines     = 15
	shownLineRunes = 300
	// A cause often ends in its remedy.
	causeRunes = 800
)

// serverOutput copies a server's output to the log without its secrets, and keeps the last lines for errors.
type serverOutput struct {
	log io.Writer

	mu    sync.Mutex
	lines *secret.Writer
	last  []string
}

func newServerOutput(log io.Writer, secrets secret.Set) *serverOutput {
	o := &serverOutput{log: log}
	o.lines = secrets.Writer(writerFunc(o.emit))
	return o
}

type writerFunc func(data []byte)

func (f writerFunc) Write(data []byte) (int, error) {
	f(data)
	return len(data), nil
}

// Write never fails: a full disk must not block the server on its pipe.
func (o *serverOutput) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.lines.Write(data)
}

func (o *serverOutput) emit(text []byte) {
	if o.log != nil {
		_, _ = o.log.Write(text)
	}
	for line := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if !blank(line) {
			o.last = append(o.last, strings.Clone(line[:min(len(line), 4*causeRunes)]))
		}
	}
	o.last = o.last[max(len(o.last)-process.CauseLines, 0):]
}

// blank also holds for a line that only resets the colour.
func blank(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || (line[0] == '\x1b' && strings.TrimSpace(plainText(line)) == "")
}

func (o *serverOutput) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	_ = o.lines.Flush()
}

// explain returns an error of the message, the cause that the server gave, and its last lines.
func (o *serverOutput) explain(message string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	_ = o.lines.Flush()
	if len(o.last) == 0 {
		return errors.New(message + "; it printed nothing")
	}
	plain := make([]string, len(o.last))
	for i, line := range o.last {
		plain[i] = plainWithin(line, causeRunes)
	}
	// Where the cause is far up, the last lines are only the tracebacks of its consequences.
	shown, cause := plain[max(len(plain)-shownLines, 0):], process.Cause(plain)
	if cause != "" && !slices.ContainsFunc(shown, func(line string) bool { return strings.Contains(line, cause) }) {
		message, shown = message+": "+cause, shown[max(len(shown)-3, 0):]
	}
	lines := []string{message + "; its last lines:"}
	for _, line := range shown {
		lines = append(lines, "  "+plainText(line))
	}
	return errors.New(strings.Join(lines, "\n"))
}

// escapeCode matches a terminal's CSI, OSC and short sequences.
var escapeCode = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)?|[ -/]*[0-~])`)

// plainText makes one line from a server safe and short enough for a terminal.
func plainText(line string) string { return plainWithin(line, shownLineRunes) }

func plainWithin(line string, most int) string {
	runes := []rune(strings.Map(func(r rune) rune {
		switch {
		case r == '\t':
			return ' '
		case !unicode.IsGraphic(r):
			return -1
		}
		return r
	}, escapeCode.ReplaceAllString(line, "")))
	if len(runes) > most {
		return string(runes[:most]) + "..."
	}
	return string(runes)
}
