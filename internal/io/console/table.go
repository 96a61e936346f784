package console

import (
	"fmt"
	"io"
	"strings"

	"github.com/servebench/servebench/internal/io/texttable"
)

// Table prints a list of things, with each cell as one line of plain text. Without rows it prints nothing.
func Table(out io.Writer, header []string, rows [][]string) error {
	if len(rows) == 0 {
		return nil
	}
	columns := make([]texttable.Column, len(header))
	for i, heading := range header {
		columns[i].Heading = heading
	}
	plain := make([][]string, len(rows))
	for i, row := range rows {
		for _, cell := range row {
			plain[i] = append(plain[i], Line(cell))
		}
	}
	lines, err := texttable.Lines(columns, plain)
	if err == nil {
		_, err = fmt.Fprintln(out, strings.Join(lines, "\n"))
	}
	return err
}
