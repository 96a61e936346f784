// Package texttable owns the look of every table in a terminal.
package texttable

import (
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"
)

// Column is a heading, which may have several lines.
type Column struct {
	Heading    string
	AlignRight bool
}

// Lines lays the rows out under a rule. It breaks a cell only at its own line breaks, and ends no line with a space.
func Lines(columns []Column, rows [][]string) ([]string, error) {
	headings, alignment := make([]string, len(columns)), make(tw.Alignment, len(columns))
	for i, column := range columns {
		if headings[i], alignment[i] = column.Heading, tw.AlignLeft; column.AlignRight {
			alignment[i] = tw.AlignRight
		}
	}
	var out strings.Builder
	writer := tablewriter.NewTable(&out,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders:  tw.BorderNone,
			Symbols:  tw.NewSymbols(tw.StyleASCII),
			Settings: tw.Settings{Separators: tw.Separators{BetweenColumns: tw.Off}},
		})),
		tablewriter.WithHeaderAutoFormat(tw.Off),
		tablewriter.WithHeaderAutoWrap(tw.WrapNone),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithAlignment(alignment))
	writer.Header(headings)
	if err := writer.Bulk(rows); err != nil {
		return nil, err
	}
	if err := writer.Render(); err != nil {
		return nil, err
	}
	var lines []string
	for line := range strings.Lines(out.String()) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	return lines, nil
}
