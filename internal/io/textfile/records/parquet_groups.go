package records

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
)

// Parquet is a file whose row groups and columns can be read singly.
type Parquet struct {
	file   *parquet.File
	schema *parquet.Schema
}

// OpenParquet reads the footer. Each column is then read bufferBytes at a time.
func OpenParquet(from io.ReaderAt, size int64, bufferBytes int) (_ *Parquet, err error) {
	defer asDamage(&err)
	file, err := parquet.OpenFile(from, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.SkipMagicBytes(true), parquet.ReadBufferSize(bufferBytes))
	if err != nil {
		return nil, damaged(err)
	}
	if len(file.Schema().Columns()) > maxColumns {
		return nil, fmt.Errorf("has more than the limit of %d columns; leave some out", maxColumns)
	}
	return &Parquet{file, file.Schema()}, nil
}

// asDamage is deferred, since the library panics at some schemas and pages.
func asDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(cause)
	}
}

// Columns names those that are read.
func (p *Parquet) Columns() (names []string) {
	for _, field := range p.schema.Fields() {
		names = append(names, field.Name())
	}
	return names
}

// someFields keeps their order, which parquet.Group would sort.
type someFields struct {
	parquet.Group
	fields []parquet.Field
}

func (s someFields) Fields() []parquet.Field { return s.fields }

// Keep leaves all other columns unread.
func (p *Parquet) Keep(names []string) {
	kept := someFields{Group: parquet.Group{}}
	for _, field := range p.schema.Fields() {
		if slices.Contains(names, field.Name()) {
			kept.Group[field.Name()], kept.fields = field, append(kept.fields, field)
		}
	}
	p.schema = parquet.NewSchema(p.schema.Name(), kept)
}

// Groups counts the row groups.
func (p *Parquet) Groups() int { return len(p.file.RowGroups()) }

// Group measures a row group's columns that are read, as they are before compression.
func (p *Parquet) Group(index int) (rows, size int64) {
	group, names := p.file.Metadata().RowGroups[index], p.Columns()
	for _, column := range group.Columns {
		if path := column.MetaData.PathInSchema; len(path) > 0 && slices.Contains(names, path[0]) {
			size += column.MetaData.TotalUncompressedSize
		}
	}
	return group.NumRows, size
}

// EachRow gives a group's first rows as JSON, which is valid until visit returns.
func (p *Parquet) EachRow(index int, rows int64, visit func([]byte) error) (err error) {
	defer asDamage(&err)
	if err := p.checkGroup(index); err != nil {
		return err
	}
	reader := parquet.NewRowGroupReader(p.file.RowGroups()[index], p.schema)
	defer reader.Close()
	var line bytes.Buffer
	for range rows {
		row := map[string]any{}
		if err := reader.Read(&row); err != nil {
			return damaged(err)
		}
		line.Reset()
		if err := writeValue(&line, p.schema, row); err != nil {
			return err
		}
		if err := visit(line.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

func (p *Parquet) checkGroup(index int) error {
	group, names := p.file.Metadata().RowGroups[index], p.Columns()
	for _, column := range group.Columns {
		switch chunk := column.MetaData; {
		case len(chunk.PathInSchema) > 0 && !slices.Contains(names, chunk.PathInSchema[0]):
		case chunk.TotalUncompressedSize > maxChunkBytes:
			return errLargeChunk
		case chunk.NumValues/maxRowParts > group.NumRows:
			return errManyParts
		}
	}
	return nil
}
