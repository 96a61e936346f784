package console

import (
	"fmt"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/servebench/servebench/internal/progress"
)

const (
	// A trend is left out of a window with no room for leastTrend of it.
	leastTrend = 6
	// Values get at least valueWidth, so that the columns keep still.
	valueWidth = 14
	barWidth   = 40

	red, green = "\x1b[1;31m", "\x1b[32m"
)

// panel is the heading, a bar, and a row for each figure. It is nil if a figure would be cut short.
func (l liveLine) panel(width int, colour bool) []string {
	rows := wrapped(l.labelled(width), l.timeLeft(), width)
	if len(l.figures) == 0 {
		return rows
	}
	rows = append(rows, l.bar(width)...)
	labels, values, verdicts := 0, valueWidth, 0
	for _, f := range l.figures {
		if f.Value != "" {
			labels, values = max(labels, runewidth.StringWidth(Line(f.Label))), max(values, len(f.Value))
		}
		if f.Bound != "" {
			verdicts = max(verdicts, len("  "+progress.Figure{Bound: f.Bound, Broken: true}.Verdict()))
		}
	}
	spare := width - len("  ") - labels - len("  ") - values - verdicts - len("  ")
	if spare < leastTrend {
		values = 0
	}
	for _, f := range l.figures {
		row := "  " + Line(f.Label)
		if f.Value != "" {
			row = "  " + runewidth.FillRight(Line(f.Label), labels) + "  " + runewidth.FillRight(Line(f.Value), values)
			if spare >= leastTrend {
				trend, room := Line(f.Trend), min(spare, progress.TrendLength)
				row += "  " + runewidth.FillRight(runewidth.TruncateLeft(trend, runewidth.StringWidth(trend)-room, ""), room)
			}
			row = strings.TrimRight(row+"  "+Line(f.Verdict()), " ")
		}
		if runewidth.StringWidth(row) > width {
			return nil
		}
		rows = append(rows, paint(row, f, colour))
	}
	return rows
}

func paint(row string, f progress.Figure, colour bool) string {
	switch {
	case colour && f.Broken:
		return red + row + reset
	case colour && f.Bound != "" && f.Value != "-":
		return green + row + reset
	}
	return row
}

// bar shows the share of the time that has passed, where the time left is known.
func (l liveLine) bar(width int) []string {
	length := min(barWidth, width-len("  [] 100%"))
	if l.timeLeft() == "" || length < leastTrend {
		return nil
	}
	share := time.Since(l.began).Seconds() / l.due.Sub(l.began).Seconds()
	done := int(share * float64(length))
	return []string{fmt.Sprintf("  [%s%s] %d%%", strings.Repeat("=", done), strings.Repeat("-", length-done), int(100*share))}
}
