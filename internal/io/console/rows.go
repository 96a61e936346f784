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
	separator   = ", "

	bold, faint, reset = "\x1b[1m", "\x1b[2m", "\x1b[0m"
)

// liveLine is how one run is going.
type liveLine struct {
	label  string
	parts  []string
	due    time.Time
	stages []string
	stage  int
}

// liveRows lays out a single run in full, and several in a row each. No row wraps and all
// fit the window, since one that scrolled off its top could not be erased.
func liveRows(lines []liveLine, width, height int, colour bool) (rows []string) {
	lines = slices.DeleteFunc(slices.Clone(lines), func(l liveLine) bool { return len(l.parts) == 0 })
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
			line = liveLine{parts: []string{fmt.Sprintf("and %d more", len(lines)-i)}}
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
	var pieces []string
	for _, part := range l.parts {
		pieces = append(pieces, Line(part)+separator)
	}
	pieces[len(pieces)-1] = Line(l.parts[len(pieces)-1])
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

// oneRow drops parts from the end, so that no figure is ever cut short.
func (l liveLine) oneRow(width int) string {
	label := prefix(runewidth.Truncate(l.label, max(width/3, 8), "..."))
	for kept := len(l.parts); kept > 0; kept-- {
		row := Line(label+strings.Join(l.parts[:kept], separator)) + l.timeLeft()
		if runewidth.StringWidth(row) <= width {
			return row
		}
	}
	return runewidth.Truncate(Line(label+l.parts[0]), width, "..."[:min(width, 3)])
}

func (l liveLine) timeLeft() string {
	if remaining := time.Until(l.due); remaining >= time.Second {
		return fmt.Sprintf(" (%s left)", remaining.Round(time.Second))
	}
	return ""
}

// Line is Plain for text that must not start a line of its own, where CI systems read commands.
func Line(text string) string { return strings.ReplaceAll(Plain(text), "\n", " ") }
