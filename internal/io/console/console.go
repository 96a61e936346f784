// Package console shows progress: plain lines anywhere, and on a terminal also
// live rows for each run, with the time left.
package console

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/servebench/servebench/internal/io/texttable"
	"github.com/servebench/servebench/internal/progress"
)

const (
	redrawInterval = 250 * time.Millisecond
	// eraseBelow starts one column in: from the window's corner, tmux would copy the screen to its history.
	eraseBelow = "\r \x1b[J\r"
)

// Console writes to one stream. It is safe for concurrent use.
type Console struct {
	out io.Writer
	// size is nil unless out is a terminal.
	size   func() (width, height int)
	colour bool
	stop   chan struct{}

	mu   sync.Mutex
	live []liveLine
	// drawn is the live rows on the screen.
	drawn string
}

// New starts a console. The caller must Close it.
func New(out io.Writer) *Console {
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" || os.Getenv("CI") != "" {
		return &Console{out: out}
	}
	return newLive(out, os.Getenv("NO_COLOR") == "", func() (width, height int) {
		width, height, _ = term.GetSize(int(file.Fd()))
		return width, height
	})
}

func newLive(out io.Writer, colour bool, size func() (width, height int)) *Console {
	c := &Console{out: out, size: size, colour: colour, stop: make(chan struct{})}
	go func() {
		ticker := time.NewTicker(redrawInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				c.print("")
			case <-c.stop:
				return
			}
		}
	}()
	return c
}

// Close removes the live lines.
func (c *Console) Close() {
	if c.size == nil {
		return
	}
	close(c.stop)
	c.mu.Lock()
	c.live = nil
	c.mu.Unlock()
	c.print("")
}

// Status replaces the label's live line; no parts remove it. Where room is short, parts are
// wrapped or dropped whole. It only takes note, and draws nothing.
func (c *Console) Status(label string, remaining time.Duration, parts ...string) {
	c.change(label, func(line *liveLine) { line.parts, line.due = parts, time.Now().Add(remaining) })
}

// Figures replaces those that are shown with the label's live line.
func (c *Console) Figures(label string, figures []progress.Figure) {
	c.change(label, func(line *liveLine) {
		if len(line.figures) == 0 {
			line.began = time.Now()
		}
		line.figures = figures
	})
}

// Stages says which of its stages the label's run is in.
func (c *Console) Stages(label string, names []string, current int) {
	c.change(label, func(line *liveLine) { line.stages, line.stage = names, current })
}

func (c *Console) change(label string, edit func(*liveLine)) {
	if c.size == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	at, found := slices.BinarySearchFunc(c.live, label, func(l liveLine, label string) int { return strings.Compare(l.label, label) })
	if !found {
		c.live = slices.Insert(c.live, at, liveLine{label: label})
	}
	edit(&c.live[at])
}

// print writes text above the live rows, and draws those again. The cursor rests at their
// start, so that erasing them needs no count of rows, which a resized window would falsify.
func (c *Console) print(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	rows := ""
	if len(c.live) > 0 {
		width, height := c.size()
		if list := liveRows(c.live, width, height, c.colour); len(list) > 0 {
			rows = fmt.Sprintf("%s\n\x1b[%dA", strings.Join(list, "\n"), len(list))
		}
	}
	if text == "" && rows == c.drawn {
		return
	}
	if c.drawn != "" {
		text = eraseBelow + text
	}
	c.drawn = rows
	_, _ = io.WriteString(c.out, text+rows)
}

func prefix(label string) string {
	if label == "" {
		return ""
	}
	return "[" + label + "] "
}

// Plain drops control codes other than line breaks, so that text from a server or a
// file cannot steer the terminal.
func Plain(text string) string {
	return texttable.EscapeCommands(strings.Map(func(r rune) rune {
		if r != '\n' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return ' '
		}
		return r
	}, text))
}

// Handler prints each log record's message as a line. Records between debug and info
// only show that work goes on, which on a terminal the live line does.
func (c *Console) Handler(label string) slog.Handler { return handler{c, label} }

type handler struct {
	console *Console
	label   string
}

func (h handler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo || level > slog.LevelDebug && h.console.size == nil
}

func (h handler) Handle(_ context.Context, record slog.Record) error {
	text := record.Message
	if record.Level >= slog.LevelWarn {
		text = "warning: " + text
	}
	h.console.print(Plain(prefix(h.label)+text) + "\n")
	return nil
}

func (h handler) WithAttrs([]slog.Attr) slog.Handler { return h }
func (h handler) WithGroup(string) slog.Handler      { return h }
