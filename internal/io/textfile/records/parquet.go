package records

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"github.com/servebench/servebench/internal/io/textfile"
)

const (
	parquetMark = "PAR1\x15"
	// maxChunkBytes bounds one column of one row group, which may be a single page.
	maxChunkBytes    = 1 << 30
	maxColumns       = 10_000
	localBufferBytes = 4 << 10
)

var errLargeChunk = errors.New("has a column of more than the limit of 1 GiB in one row group; write it with a smaller row_group_size")

// openParquet gives a Parquet file as JSON lines, so that a line's number is its row's. It is nil for other files.
func openParquet(path string, size int64) io.ReadCloser {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	mark := make([]byte, len(parquetMark))
	if _, err := file.ReadAt(mark, 0); err != nil || string(mark) != parquetMark {
		file.Close()
		return nil
	}
	lines, out := io.Pipe()
	go func() {
		defer file.Close()
		if err := writeRows(out, file, size); err != nil {
			out.CloseWithError(&textfile.Error{Path: path, Err: err})
		}
		out.Close()
	}()
	return lines
}

func damaged(cause any) error {
	// Not wrapped: a caller must not take an EOF for the end of a short file.
	return fmt.Errorf("is a damaged Parquet file (%.100s); copy it again", fmt.Sprint(cause))
}

func writeRows(to io.Writer, from io.ReaderAt, size int64) error {
	file, err := OpenParquet(from, size, localBufferBytes)
	if err == nil {
		err = file.checkWhole()
	}
	if err != nil {
		return err
	}
	out := bufio.NewWriter(to)
	for index := range file.Groups() {
		rows, _ := file.Group(index)
		err := file.EachRow(index, rows, func(row []byte) error {
			_, _ = out.Write(row) // the next write reports it
			return out.WriteByte('\n')
		})
		if err != nil {
			return err
		}
	}
	return out.Flush()
}

func (p *Parquet) checkWhole() error {
	if p.file.NumRows() > maxRows {
		return fmt.Errorf("has more than the limit of %d rows; use a part of it", maxRows)
	}
	var total int64
	for index := range p.Groups() {
		if err := p.checkGroup(index); err != nil {
			return err
		}
		_, size := p.Group(index)
		if total += size; total > maxFileBytes {
			return errLargeFile
		}
	}
	return nil
}

// writeValue keeps the order of a struct's fields, which a tool's schema shows to the model. It leaves
// out their nulls, with which Parquet fills the keys that only other rows have.
func writeValue(out *bytes.Buffer, node parquet.Node, value any) error {
	if out.Len() > MaxRowBytes {
		return errLongRow
	}
	switch value := value.(type) {
	case []any:
		out.WriteByte('[')
		for _, item := range value {
			if err := writeValue(out, node, item); err != nil {
				return err
			}
			out.WriteByte(',')
		}
		closeWith(out, ']')
	case map[string]any:
		out.WriteByte('{')
		for _, field := range fieldsOf(node, value) {
			if _, isRow := node.(*parquet.Schema); value[field.name] == nil && !isRow {
				continue
			}
			writeText(out, field.name)
			out.WriteByte(':')
			if err := writeValue(out, field.node, value[field.name]); err != nil {
				return err
			}
			out.WriteByte(',')
		}
		closeWith(out, '}')
	case string:
		if len(value) > MaxRowBytes {
			return errLongRow
		} else if !utf8.ValidString(value) { // an image's bytes
			value = base64.StdEncoding.EncodeToString([]byte(value))
		}
		writeText(out, value)
	case float64:
		writeFloat(out, value, value)
	case float32:
		writeFloat(out, float64(value), value)
	default:
		text, err := json.Marshal(value)
		if err != nil {
			return fmt.Errorf("has a value of the type %s, which cannot be read; leave its column out", node.Type())
		}
		out.Write(text)
	}
	return nil
}

// writeFloat writes NaN, a data frame's empty cell, as null.
func writeFloat(out *bytes.Buffer, wide float64, value any) {
	if math.IsNaN(wide) || math.IsInf(wide, 0) {
		value = nil
	}
	text, _ := json.Marshal(value) // it is finite
	out.Write(text)
}

type namedNode struct {
	name string
	node parquet.Node
}

// fieldsOf finds the value's struct below any groups that make a list of it. A map has none, and its keys are sorted.
func fieldsOf(node parquet.Node, value map[string]any) (fields []namedNode) {
	for inner := node; !inner.Leaf() && len(inner.Fields()) > 0; inner = inner.Fields()[0] {
		if _, isOwn := value[inner.Fields()[0].Name()]; isOwn {
			for _, field := range inner.Fields() {
				fields = append(fields, namedNode{field.Name(), field})
			}
			if len(fields) == len(value) {
				return fields
			}
			fields = nil
		}
	}
	for _, name := range slices.Sorted(maps.Keys(value)) {
		fields = append(fields, namedNode{name, node})
	}
	return fields
}
