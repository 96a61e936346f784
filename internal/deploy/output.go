package deploy

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"
	"sync"
	"unicode"
)

const (
	shownLines     = 15
	shownLineRunes = 300
	maxLineBytes   = 64 << 10
)

// serverOutput copies a server's output to the log without its secrets, and
// keeps the last lines for errors. It works on whole lines, since a read from a
// pipe may end inside a secret.
type serverOutput struct {
	log     io.Writer
	secrets secrets

	mu      sync.Mutex
	partial []byte
	last    []string
}

// Write never fails: a full disk must not block the server on its pipe.
func (o *serverOutput) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.partial = append(o.partial, data...)
	if end := bytes.LastIndexAny(data, "\r\n"); end >= 0 {
		o.emit(len(o.partial) - len(data) + end + 1)
	}
	if len(o.partial) > maxLineBytes {
		// Hold back enough for the start of any secret.
		o.partial = []byte(o.secrets.hide(string(o.partial)))
		held := 0
		if len(o.secrets) > 0 {
			held = len(o.secrets[0])
		}
		o.emit(max(len(o.partial)-held, 0))
	}
	return len(data), nil
}

// emit passes on the first n waiting bytes.
func (o *serverOutput) emit(n int) {
	if n == 0 {
		return
	}
	text := o.secrets.hide(string(o.partial[:n]))
	o.partial = append(o.partial[:0], o.partial[n:]...)
	if o.log != nil {
		_, _ = io.WriteString(o.log, text)
	}
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if !blank(line) {
			o.last = append(o.last, line)
		}
	}
	o.last = o.last[max(len(o.last)-shownLines, 0):]
}

// blank also holds for a line that only resets the colour.
func blank(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || (line[0] == '\x1b' && strings.TrimSpace(plainText(line)) == "")
}

func (o *serverOutput) flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.emit(len(o.partial))
}

// explain returns an error of the message and the server's last lines.
func (o *serverOutput) explain(message string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.emit(len(o.partial))
	if len(o.last) == 0 {
		return errors.New(message + "; it printed nothing")
	}
	lines := []string{message + "; its last lines:"}
	for _, line := range o.last {
		lines = append(lines, "  "+plainText(line))
	}
	return errors.New(strings.Join(lines, "\n"))
}

// escapeCode matches a terminal's CSI, OSC and short sequences.
var escapeCode = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)?|[ -/]*[0-~])`)

// plainText makes one line from a server safe and short enough for a terminal.
func plainText(line string) string {
	runes := []rune(strings.Map(func(r rune) rune {
		switch {
		case r == '\t':
			return ' '
		case !unicode.IsGraphic(r):
			return -1
		}
		return r
	}, escapeCode.ReplaceAllString(line, "")))
	if len(runes) > shownLineRunes {
		return string(runes[:shownLineRunes]) + "..."
	}
	return string(runes)
}
