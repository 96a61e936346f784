package report

import (
	"cmp"
	"slices"
)

// table is the content of a table, for the terminal and the page alike. Its cells are clean text.
type table struct {
	Caption string
	Columns []column
	Rows    []row
	// Notes explain rows.
	Notes []string
	// Sortable tables are sorted by a click on a heading.
	Sortable bool
	// Plan is the JSON of the terms of a table of capacity plans.
	Plan string
	// pageOnly tables add too little to be worth a terminal's lines.
	pageOnly bool
}

type column struct {
	Name, Unit string
	// Numeric columns are aligned right and never wrapped.
	Numeric bool
	// Renewed names the figure of a plan that the page puts here for another rate.
	Renewed string
	// verbatim columns hold what a user typed, which Markdown shows as code.
	verbatim bool
	// pageOnly columns would not fit a terminal.
	pageOnly bool
	// optional columns give way where they are empty, or where a terminal has no room.
	optional bool
}

type row struct {
	Cells []string
	// Bad marks a failed or invalid row.
	Bad bool
	// Link is the ID of the section that the first cell leads to, if the page has it.
	Link string
	// Replica is the JSON from which the page plans for another rate.
	Replica string
}

func (t *table) add(bad bool, cells ...string) {
	for i, cell := range cells {
		cells[i] = cmp.Or(clean(cell), dash)
	}
	t.Rows = append(t.Rows, row{Cells: cells, Bad: bad})
}

// newTable starts a table about one run.
func (r *run) newTable(caption string, columns ...column) *table {
	return &table{Caption: r.origin().after(caption), Columns: columns}
}

func words(name string) column { return column{Name: name} }

func verbatim(name string) column { return column{Name: name, verbatim: true} }

func numbers(name, unit string) column { return column{Name: name, Unit: unit, Numeric: true} }

func (c column) onPage() column {
	c.pageOnly = true
	return c
}

func (c column) renewedAs(figure string) column {
	c.Renewed = figure
	return c
}

func (c column) ifRoom() column {
	c.optional = true
	return c
}

// dropEmptyColumns keeps the first few, and of the others those that have a figure.
func (t *table) dropEmptyColumns(kept int) {
	for i := len(t.Columns) - 1; i >= kept; i-- {
		t.dropIfEmpty(i)
	}
}

func (t *table) dropOptionalColumns() {
	width := -cellPadding
	for _, own := range t.terminalWidths() {
		if own > 0 {
			width += own + cellPadding
		}
	}
	for i := len(t.Columns) - 1; i >= 0; i-- {
		if t.Columns[i].optional {
			t.Columns[i].pageOnly = width > terminalWidth
			t.dropIfEmpty(i)
		}
	}
}

func (t *table) dropIfEmpty(column int) {
	if slices.ContainsFunc(t.Rows, func(r row) bool { return r.Cells[column] != dash }) {
		return
	}
	t.Columns = slices.Delete(t.Columns, column, column+1)
	for i := range t.Rows {
		t.Rows[i].Cells = slices.Delete(t.Rows[i].Cells, column, column+1)
	}
}

func withRows(tables ...*table) []*table {
	return slices.DeleteFunc(tables, func(t *table) bool { return len(t.Rows) == 0 })
}
