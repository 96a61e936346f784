// Package console shows progress: plain lines anywhere, and on a terminal also a
// live line for each run, with the time left.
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

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

const (
	redrawInterval = 250 * time.Millisecond
	// maxLiveLines fit a small window; rows that scroll off its top could not be erased.
	maxLiveLines = 10
)

// Console writes to one stream. It is safe for concurrent use.
type Console struct {
	out io.Writer
	// width is nil unless out is a terminal.
	width func() int
	stop  chan struct{}

	mu    sync.Mutex
	live  []liveLine
	drawn int
}

type liveLine struct {
	label, text string
	due         time.Time
}

// New starts a console. The caller must Close it.
func New(out io.Writer) *Console {
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" || os.Getenv("CI") != "" {
		return &Console{out: out}
	}
	return newLive(out, func() int {
		width, _, _ := term.GetSize(int(file.Fd()))
		return width
	})
}

func newLive(out io.Writer, width func() int) *Console {
	c := &Console{out: out, width: width, stop: make(chan struct{})}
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
	if c.width == nil {
		return
	}
	close(c.stop)
	c.mu.Lock()
	c.live = nil
	c.mu.Unlock()
	c.print("")
}

// Status replaces the label's live line; empty text removes it. It only takes note,
// so it may be called for every request.
func (c *Console) Status(label, text string, remaining time.Duration) {
	if c.width == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	line := liveLine{label, text, time.Now().Add(remaining)}
	at, found := slices.BinarySearchFunc(c.live, label, func(l liveLine, label string) int { return strings.Compare(l.label, label) })
	switch {
	case found && text == "":
		c.live = slices.Delete(c.live, at, at+1)
	case found:
		c.live[at] = line
	case text != "":
		c.live = slices.Insert(c.live, at, line)
	}
}

// print writes text above the live lines, and draws those again.
func (c *Console) print(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var screen strings.Builder
	if c.drawn > 0 {
		fmt.Fprintf(&screen, "\r\x1b[%dA\x1b[J", c.drawn)
	}
	screen.WriteString(text)
	shown := c.live
	if len(shown) > maxLiveLines {
		more := liveLine{text: fmt.Sprintf("and %d more", len(shown)-maxLiveLines+1)}
		shown = append(slices.Clone(shown[:maxLiveLines-1]), more)
	}
	for _, line := range shown {
		screen.WriteString(line.fit(c.width()) + "\n")
	}
	if c.drawn = len(shown); screen.Len() > 0 {
		_, _ = io.WriteString(c.out, screen.String())
	}
}

// fit keeps the line on one row, since a wrapped one could not be erased.
func (l liveLine) fit(width int) string {
	if width <= 0 {
		width = 80
	}
	left := ""
	if remaining := time.Until(l.due); remaining >= time.Second {
		left = fmt.Sprintf(" (%s left)", remaining.Round(time.Second))
	}
	text := strings.ReplaceAll(Plain(prefix(l.label)+l.text), "\n", " ")
	return runewidth.Truncate(runewidth.Truncate(text, max(width-1-len(left), 0), "")+left, width-1, "")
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
	return strings.Map(func(r rune) rune {
		if r != '\n' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return ' '
		}
		return r
	}, text)
}

// Handler prints each log record's message as a line. Records between debug and info
// only show that work goes on, which on a terminal the live line does.
func (c *Console) Handler(label string) slog.Handler { return handler{c, label} }

type handler struct {
	console *Console
	label   string
}

func (h handler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo || level > slog.LevelDebug && h.console.width == nil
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
