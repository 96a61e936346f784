package records

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

const (
	// headerLines is how far down a header may be, below titles and blank lines.
	headerLines   = 20
	markdownFence = "```"
	maxCells      = 1_000_000
)

// Header is a CSV file's row of column names.
type Header struct {
	// Names are in lower case, with letters and digits only.
	Names []string
	// Titles are the names as they were written.
	Titles    []string
	Separator rune
	Line      int
	// Topmost means that only blank lines are above.
	Topmost bool
	// FitsNextLine means that there are several columns, and the next line has as many.
	FitsNextLine bool
}

// Column returns the place of the first of the names that the header has, or -1.
func (h Header) Column(names ...string) int {
	for _, name := range names {
		if i := slices.Index(h.Names, name); i >= 0 {
			return i
		}
	}
	return -1
}

// FindHeader takes the first line that is wanted, unless a later one is plainly a wider
// table's header: then the first was a title, such as "Prompts".
func FindHeader(head []byte, wanted func(Header) bool) (best Header, found bool) {
	lines := strings.SplitN(string(head), "\n", headerLines+2)
	for i, line := range lines[:min(len(lines), headerLines)] {
		for _, separator := range ",;\t" {
			names := splitLine(line, separator)
			if slices.ContainsFunc(names, isSentence) {
				continue
			}
			titles := slices.Clone(names)
			for j := range names {
				names[j] = strings.Map(foldName, names[j])
			}
			h := Header{Names: names, Titles: titles, Separator: separator, Line: i + 1, Topmost: firstText(lines[:i]) == ""}
			h.FitsNextLine = h.width() > 1 && len(splitLine(firstText(lines[i+1:]), separator)) == len(names)
			if wanted(h) && (!found || h.FitsNextLine && best.width() == 1) {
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
func (h Header) width() int {
	return len(slices.DeleteFunc(slices.Clone(h.Names), func(name string) bool { return name == "" }))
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

// EachRecord visits the rows below the header that are not blank. Each has at least the needed cells.
func (in *Input) EachRecord(h Header, needed int, visit func(cells []string, line int) error) error {
	for range h.Line {
		if _, err := in.ReadString('\n'); err != nil && !errors.Is(err, io.EOF) {
			return in.Fault(h.Line, err)
		}
	}
	next := quotedRows(in, h)
	if h.tabbed(in) && in.quotesAreText() {
		next, needed = plainRows(in), len(h.Names)
	}
	for {
		cells, line, err := next()
		if line += h.Line; errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return in.Fault(line, err)
		}
		if blank(cells) || repeats(h, cells) || len(cells) == 1 && cells[0] == markdownFence {
			continue
		}
		if len(cells) < needed || !blank(cells[min(len(cells), len(h.Names)):]) {
			return in.Faultf(line, "the row has %d cells and the header %d; add the missing ones, or quote those that hold %q",
				len(cells), len(h.Names), h.Separator)
		}
		if err := visit(cells, line); err != nil {
			return in.Fault(line, err)
		}
		in.EndRow()
	}
}

// TableRow writes a table's row as a JSON object, in which a blank cell is null.
func TableRow(h Header, cells []string) []byte {
	out := bytes.NewBufferString("{")
	for i, title := range h.Titles {
		var value Value
		if i < len(cells) {
			value = Cell(cells[i])
		}
		writeText(out, strings.TrimSpace(title))
		out.WriteByte(':')
		value.write(out)
		out.WriteByte(',')
	}
	closeWith(out, '}')
	return out.Bytes()
}

// quotedRows reads rows as CSV has them. Lines count from the header.
func quotedRows(in *Input, h Header) func() (cells []string, line int, err error) {
	counter := &cellCounter{text: in.Reader, separator: []byte(string(h.Separator))}
	reader := csv.NewReader(counter)
	reader.Comma, reader.TrimLeadingSpace = h.Separator, h.Separator != '\t'
	reader.FieldsPerRecord, reader.ReuseRecord = -1, true
	if len(h.Names) == 1 {
		reader.Comma = '\x1f' // with one column, a comma is text
		counter.separator = []byte{'\x1f'}
	}
	line, tabbed := 0, h.tabbed(in)
	return func() ([]string, int, error) {
		counter.cells = 0
		cells, err := reader.Read()
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, syntax.StartLine, fmt.Errorf("%w; put the cell in quotes, and double the quotes inside it", syntax.Err)
		} else if err != nil {
			return nil, line + 1, err
		}
		if line, _ = reader.FieldPos(0); tabbed && swallowsRows(cells) {
			return nil, line, errSwallowedRows
		}
		return cells, line, nil
	}
}

// tabbed goes by the file's name where one column shows no separator.
func (h Header) tabbed(in *Input) bool {
	return h.Separator == '\t' || len(h.Names) == 1 && in.Extension() == ".tsv"
}

// cellCounter stops a row of countless cells, each of which costs csv.Reader some 50 bytes.
type cellCounter struct {
	text      io.Reader
	separator []byte
	cells     int
}

func (c *cellCounter) Read(p []byte) (int, error) {
	if c.cells > maxCells {
		return 0, errors.New("the row has more than the limit of 1000000 separators; check that it is the right file")
	}
	n, err := c.text.Read(p)
	c.cells += bytes.Count(p[:n], c.separator)
	return n, err
}

// repeats reports whether a row is the header again, as in files that were joined.
func repeats(h Header, cells []string) bool {
	return slices.EqualFunc(cells, h.Names, func(cell, name string) bool { return strings.Map(foldName, cell) == name })
}
