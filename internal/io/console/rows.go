package console

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/servebench/servebench/internal/progress"
)

const (
	// maxLiveRows leave the rest of a tall window to the log.
	maxLiveRows = 28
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
	// began is when the line got its figures.
	figures []progress.Figure
	began   time.Time
}

// liveRows takes the fullest layout that fits: a panel for each run, its figures as wrapped text, or one row.
// No row wraps and all fit the window, since one that scrolled off its top could not be erased.
func liveRows(lines []liveLine, width, height int, colour bool) (rows []string) {
	lines = slices.DeleteFunc(slices.Clone(lines), func(l liveLine) bool { return len(l.parts) == 0 })
	if width <= 0 || height <= 0 {
		width, height = 80, 24
	}
	width, height = width-1, min(height-1, maxLiveRows)
	for _, panels := range []bool{true, false} {
		if len(lines) == 1 && lines[0].label == "" {
			rows = lines[0].stageRow(width, colour)
		}
		for _, line := range lines {
			own := line.panel(width, colour)
			if own == nil || !panels {
				own = wrapped(progress.WithFigures(line.labelled(width), line.figures), line.timeLeft(), width)
			}
			rows = append(rows, own...)
		}
		if len(rows) <= height {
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

// labelled gives the parts with the run's label before the first.
func (l liveLine) labelled(width int) []string {
	return append([]string{prefix(runewidth.Truncate(l.label, max(width/3, 8), "...")) + l.parts[0]}, l.parts[1:]...)
}

func wrapped(parts []string, timeLeft string, width int) []string {
	var pieces []string
	for _, part := range parts {
		pieces = append(pieces, Line(part)+separator)
	}
	pieces[len(pieces)-1] = Line(parts[len(pieces)-1])
	rows := pieces[:1:1]
	for _, piece := range append(pieces[1:], timeLeft) {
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
	parts := progress.WithFigures(l.labelled(width), l.figures)
	for kept := len(parts); kept > 0; kept-- {
		row := Line(strings.Join(parts[:kept], separator)) + l.timeLeft()
		if runewidth.StringWidth(row) <= width {
			return row
		}
	}
	return runewidth.Truncate(Line(parts[0]), width, "..."[:min(width, 3)])
}

func (l liveLine) timeLeft() string {
	if remaining := time.Until(l.due); remaining >= time.Second {
		return fmt.Sprintf(" (%s left)", remaining.Round(time.Second))
	}
	return ""
}

// Line is Plain for text that must not start a line of its own, where CI systems read commands.
func Line(text string) string { return strings.ReplaceAll(Plain(text), "\n", " ") }
