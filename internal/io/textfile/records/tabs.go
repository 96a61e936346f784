package records

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
)

// Spreadsheets and data frames quote the cells of a tab-separated file as in CSV. Scripts and
// databases do not, and there a quote is text.

var errSwallowedRows = errors.New("a cell begins with a quote and runs over lines that look like rows of their own; " +
	`if they are, write the cell as """text" with its quotes doubled, or save the file as JSON lines`)

// quotesAreText reports quotes in the coming text that no writer of quoted cells would have left.
func (in *Input) quotesAreText() bool {
	head, err := in.Peek(headBytes)
	whole := err != nil
	reader := csv.NewReader(bytes.NewReader(head))
	reader.Comma, reader.FieldsPerRecord = '\t', -1
	_, err = reader.ReadAll()
	syntax, broken := errors.AsType[*csv.ParseError](err)
	return broken && (whole || syntax.Line < bytes.Count(head, []byte("\n")))
}

// swallowsRows reports a row of several lines, each of which has a whole row's tabs.
func swallowsRows(cells []string) bool {
	lines := strings.Split(strings.Join(cells, "\t"), "\n")
	return len(lines) > 1 && !slices.ContainsFunc(lines, func(line string) bool { return line != "" && strings.Count(line, "\t") != len(cells)-1 })
}

// plainRows reads a row a line, cut at its tabs.
func plainRows(in *Input) func() (cells []string, line int, err error) {
	line := 0
	return func() ([]string, int, error) {
		text, err := in.ReadString('\n')
		if line++; errors.Is(err, io.EOF) && text != "" {
			err = nil
		}
		return strings.SplitN(strings.TrimSuffix(text, "\n"), "\t", maxCells), line, err
	}
}
