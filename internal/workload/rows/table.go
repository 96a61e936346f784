package rows

import (
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode"
)

const (
	// headerLines is how far down a header may be, below titles and blank lines.
	headerLines   = 20
	markdownFence = "```"
)

// header is a CSV file's row of column names.
type header struct {
	// names are in lower case, with letters and digits only.
	names     []string
	separator rune
	line      int
	// topmost means that only blank lines are above.
	topmost bool
	// fitsNextLine means that there are several columns, and the next line has as many.
	fitsNextLine bool
}

// column returns the place of the first of the names that the header has, or -1.
func (h header) column(names ...string) int {
	for _, name := range names {
		if i := slices.Index(h.names, name); i >= 0 {
			return i
		}
	}
	return -1
}

// findHeader takes the first line that is wanted, unless a later one is plainly a wider
// table's header: then the first was a title, such as "Prompts".
func findHeader(head []byte, wanted func(header) bool) (best header, found bool) {
	lines := strings.SplitN(string(head), "\n", headerLines+2)
	for i, line := range lines[:min(len(lines), headerLines)] {
		for _, separator := range ",;\t" {
			names := splitLine(line, separator)
			if slices.ContainsFunc(names, isSentence) {
				continue
			}
			for j := range names {
				names[j] = strings.Map(foldName, names[j])
			}
			h := header{names: names, separator: separator, line: i + 1, topmost: firstText(lines[:i]) == ""}
			h.fitsNextLine = h.width() > 1 && len(splitLine(firstText(lines[i+1:]), separator)) == len(names)
			if wanted(h) && (!found || h.fitsNextLine && best.width() == 1) {
				best, found = h, true
			}
		}
	}
	return best, found
}

func firstText(lines []string) string {
	if i := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) != "" }); i >= 0 {
		return lines[i]
	}
	return ""
}

// width counts the columns that have a name.
func (h header) width() int {
	return len(slices.DeleteFunc(slices.Clone(h.names), func(name string) bool { return name == "" }))
}

// splitLine gives no cells for a line that is not CSV.
func splitLine(line string, separator rune) []string {
	reader := csv.NewReader(strings.NewReader(line))
	reader.Comma, reader.TrimLeadingSpace = separator, separator != '\t'
	cells, err := reader.Read()
	if err != nil {
		return nil
	}
	return cells
}

func isSentence(cell string) bool { return len(strings.Fields(cell)) > 5 }

func foldName(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) {
		return unicode.ToLower(r)
	}
	return -1
}

func blank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

// eachRecord visits the rows below the header that are not blank. Each has at least the needed cells.
func (in *input) eachRecord(h header, needed int, visit func(cells []string, line int) error) error {
	for range h.line {
		if _, err := in.ReadString('\n'); err != nil && !errors.Is(err, io.EOF) {
			return in.fault(h.line, err)
		}
	}
	reader := csv.NewReader(in.Reader)
	reader.Comma, reader.TrimLeadingSpace = h.separator, h.separator != '\t'
	reader.FieldsPerRecord, reader.ReuseRecord = -1, true
	if len(h.names) == 1 {
		reader.Comma = '\x1f' // with one column, a comma is text
	}
	for line := h.line; ; {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return in.faultf(h.line+syntax.StartLine, "%v; put the cell in quotes, and double the quotes inside it", syntax.Err)
		}
		if err != nil {
			return in.fault(line+1, err)
		}
		line, _ = reader.FieldPos(0)
		line += h.line
		if blank(cells) || repeats(h, cells) || len(cells) == 1 && cells[0] == markdownFence {
			continue
		}
		if len(cells) < needed || !blank(cells[min(len(cells), len(h.names)):]) {
			return in.faultf(line, "the row has %d cells and the header %d; add the missing ones, or quote those that hold %q",
				len(cells), len(h.names), h.separator)
		}
		if err := visit(cells, line); err != nil {
			return in.fault(line, err)
		}
		in.endRow()
	}
}

// repeats reports whether a row is the header again, as in files that were joined.
func repeats(h header, cells []string) bool {
	return slices.EqualFunc(cells, h.names, func(cell, name string) bool { return strings.Map(foldName, cell) == name })
}
