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
	// pageOnly tables add too little to be worth a terminal's lines.
	pageOnly bool
}

type column struct {
	Name, Unit string
	// Numeric columns are aligned right and never wrapped.
	Numeric bool
	// verbatim columns hold what a user typed, which Markdown shows as code.
	verbatim bool
	// pageOnly columns would not fit a terminal.
	pageOnly bool
}

type row struct {
	Cells []string
	// Bad marks a failed or invalid row.
	Bad bool
}

func (t *table) add(bad bool, cells ...string) {
	for i, cell := range cells {
		cells[i] = cmp.Or(clean(cell), dash)
	}
	t.Rows = append(t.Rows, row{Cells: cells, Bad: bad})
}

// newTable starts a table about one run.
func (r *run) newTable(caption string, columns ...column) *table {
	if r.Simulated {
		caption += " (simulated)"
	}
	return &table{Caption: caption, Columns: columns}
}

func words(name string) column { return column{Name: name} }

func verbatim(name string) column { return column{Name: name, verbatim: true} }

func numbers(name, unit string) column { return column{Name: name, Unit: unit, Numeric: true} }

func (c column) onPage() column {
	c.pageOnly = true
	return c
}

func withRows(tables ...*table) []*table {
	return slices.DeleteFunc(tables, func(t *table) bool { return len(t.Rows) == 0 })
}
