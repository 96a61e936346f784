package console

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"
)

const (
	// maxLiveRows leave most of a window to the log.
	maxLiveRows = 16
	// separator parts a status into pieces, which are wrapped or dropped whole.
	separator = ", "

	bold, faint, reset = "\x1b[1m", "\x1b[2m", "\x1b[0m"
)

// liveLine is how one run is going.
type liveLine struct {
	label, text string
	due         time.Time
	stages      []string
	stage       int
}

// liveRows lays out a lone run in full, and several in a row each. No row wraps and all
// fit the window, since one that scrolled off its top could not be erased.
func liveRows(lines []liveLine, width, height int, colour bool) (rows []string) {
	lines = slices.DeleteFunc(slices.Clone(lines), func(l liveLine) bool { return l.text == "" })
	if width <= 0 || height <= 0 {
		width, height = 80, 24
	}
	width, height = width-1, min(height-1, maxLiveRows)
	if len(lines) == 1 && lines[0].label == "" {
		if rows = append(lines[0].stageRow(width, colour), lines[0].wrapped(width)...); len(rows) <= height {
			return rows
		}
		rows = nil
	}
	for i, line := range lines[:min(len(lines), height)] {
		if i == height-1 && len(lines) > height {
			line = liveLine{text: fmt.Sprintf("and %d more", len(lines)-i)}
		}
		rows = append(rows, line.oneRow(width))
	}
	return rows
}

// stageRow marks the current stage among all, or counts them where they do not fit.
func (l liveLine) stageRow(width int, colour bool) []string {
	if l.stage >= len(l.stages) {
		return nil
	}
	before, after := "", ""
	for _, name := range l.stages[:l.stage] {
		before += name + " "
	}
	for _, name := range l.stages[l.stage+1:] {
		after += " " + name
	}
	current := "[" + l.stages[l.stage] + "]"
	switch {
	case len(before+current+after) > width:
		return []string{runewidth.Truncate(fmt.Sprintf("stage %d of %d", l.stage+1, len(l.stages)), width, "")}
	case colour:
		return []string{before + bold + current + reset + faint + after + reset}
	}
	return []string{before + current + after}
}

func (l liveLine) wrapped(width int) []string {
	pieces := strings.SplitAfter(Line(l.text), separator)
	rows := pieces[:1:1]
	for _, piece := range append(pieces[1:], l.timeLeft()) {
		if last := &rows[len(rows)-1]; piece == "" || runewidth.StringWidth(strings.TrimRight(*last+piece, " ")) <= width {
			*last += piece
		} else {
			rows = append(rows, "  "+strings.TrimLeft(piece, " "))
		}
	}
	for i, row := range rows {
		rows[i] = runewidth.Truncate(strings.TrimRight(row, " "), width, "...")
	}
	return rows
}

// oneRow drops pieces from the end, so that no figure is ever cut short.
func (l liveLine) oneRow(width int) string {
	left := l.timeLeft()
	pieces := strings.Split(Line(prefix(runewidth.Truncate(l.label, max(width/3, 8), "..."))+l.text), separator)
	for ; len(pieces) > 0; pieces = pieces[:len(pieces)-1] {
		if row := strings.Join(pieces, separator) + left; runewidth.StringWidth(row) <= width {
			return row
		} else if len(pieces) == 1 {
			return runewidth.Truncate(pieces[0], width, "..."[:min(width, 3)])
		}
	}
	return ""
}

func (l liveLine) timeLeft() string {
	if remaining := time.Until(l.due); remaining >= time.Second {
		return fmt.Sprintf(" (%s left)", remaining.Round(time.Second))
	}
	return ""
}

// Line is Plain for text that must not start a line of its own, where CI systems read commands.
func Line(text string) string { return strings.ReplaceAll(Plain(text), "\n", " ") }
