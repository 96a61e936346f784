package hubdata

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/servebench/servebench/internal/io/textfile"
	"github.com/servebench/servebench/internal/io/textfile/records"
	"github.com/servebench/servebench/internal/weights/hub"
)

const (
	blockBytes = budgetBytes / places
	// spillBytes is read beyond a block, for the end of its last row.
	spillBytes = 32 << 10
)

// errEnough ends the reading of a file early.
var errEnough = errors.New("enough rows")

// hasRowALine reports a file that can be entered anywhere. A table's cell may hold line breaks.
func hasRowALine(file hub.File) bool {
	return slices.Contains([]string{".jsonl", ".ndjson", ".txt"}, path.Ext(file.Path))
}

// readBlocks reads the rows that begin in random blocks, so a long row is as likely to be read as a short one.
func (d *drawing) readBlocks(ctx context.Context, size int64) (string, error) {
	blocksOf := func(file hub.File) int64 { return (file.Size + blockBytes - 1) / blockBytes }
	var blocks int64
	for _, file := range d.files {
		blocks += blocksOf(file)
	}
	taken, covered := map[int64]bool{}, int64(0)
	for (covered < budgetBytes && len(taken) < mostPlaces || d.rows < d.query.Rows) && covered < size {
		block := d.random.Int64N(blocks)
		if taken[block] {
			continue
		}
		taken[block] = true
		for _, file := range d.files {
			if block >= blocksOf(file) {
				block -= blocksOf(file)
				continue
			}
			if err := d.readBlock(ctx, file, block*blockBytes); err != nil {
				return "", err
			}
			covered += min(blockBytes, file.Size-block*blockBytes)
			break
		}
	}
	return fmt.Sprintf("%d of its %d blocks of %d KiB", len(taken), blocks, blockBytes>>10), nil
}

func (d *drawing) readBlock(ctx context.Context, file hub.File, start int64) error {
	remote, from := d.dataset.Open(ctx, file), max(start-1, 0)
	end := start + blockBytes
	text := bufio.NewReaderSize(io.MultiReader(
		bufio.NewReaderSize(io.NewSectionReader(remote, from, end+spillBytes-from), 2*blockBytes),
		bufio.NewReaderSize(io.NewSectionReader(remote, end+spillBytes, records.MaxRowBytes), requestBytes/2)), spillBytes)
	// The byte before the block tells whether a row begins with it.
	block := make([]byte, end-from)
	n, _ := io.ReadFull(text, block)
	if block = block[:n]; start > 0 {
		_, block, _ = bytes.Cut(block, []byte("\n"))
	}
	if len(block) > 0 && block[len(block)-1] != '\n' {
		rest, _ := text.ReadBytes('\n')
		block = append(block, rest...)
	}
	if remote.Err != nil || len(bytes.TrimSpace(block)) == 0 {
		return remote.Err
	}
	name := fmt.Sprintf("%s (from byte %d)", d.nameOf(file), start)
	return d.eachRow(name, bytes.NewReader(block), d.write)
}

// readBeginnings reads files from their start. Small ones go into the cache whole, and are verified.
func (d *drawing) readBeginnings(ctx context.Context, small bool) (string, error) {
	files := d.files
	if !small {
		files = d.shuffledFiles()
	}
	shares, opened, cut := min(len(files), sampledFiles), 0, false
	for _, file := range files {
		if !small && opened >= shares && d.rows >= d.query.Rows {
			break
		}
		if opened++; small {
			if _, err := d.dataset.Fetch(ctx, file); err != nil {
				return "", err
			}
		}
		remote := d.dataset.Open(ctx, file)
		leastRows, leastBytes := d.rows+(d.query.Rows+shares-1)/shares, d.bytes+budgetBytes/shares
		err := d.eachRow(d.nameOf(file), bufio.NewReaderSize(io.NewSectionReader(remote, 0, file.Size), requestBytes), func(row []byte) error {
			// A small file may unpack to any size.
			if d.rows >= leastRows && d.bytes >= leastBytes && (!small || d.bytes >= 8*budgetBytes) {
				return errEnough
			}
			return d.write(row)
		})
		if errors.Is(err, errEnough) {
			cut = true
		} else if err != nil {
			return "", cmp.Or(remote.Err, err)
		}
	}
	part := d.someFiles(opened)
	if cut {
		return "the start of " + part, nil
	} else if opened < len(files) || !small && opened > 1 { // in the seed's order
		return part, nil
	}
	return "", nil
}

// eachRow gives each row as one line of JSON.
func (d *drawing) eachRow(name string, raw io.Reader, visit func([]byte) error) error {
	text, err := textfile.Decode(name, raw)
	if err != nil {
		return err
	}
	in := records.NewInput(name, text)
	switch d.format {
	case ".json":
		return in.EachValue(func(row records.Object) error {
			if row.Plain {
				return in.Fault(row.Line, records.ErrNotObject)
			}
			if _, err := in.Parse(row); err != nil {
				return err
			}
			return visit(bytes.ReplaceAll(row.Text, []byte("\n"), nil)) // JSON has none within its strings
		})
	case ".txt":
		return eachLine(in, visit)
	}
	head, err := in.Head()
	if err != nil {
		return err
	}
	header, found := records.FindHeader(head, func(h records.Header) bool { return h.Topmost && len(h.Names) > 0 })
	if !found {
		return in.Faultf(1, "the first line does not name the columns; download the file, correct it and name it")
	}
	return in.EachRecord(header, 1, func(cells []string, _ int) error { return visit(records.TableRow(header, cells)) })
}

func eachLine(in *records.Input, visit func([]byte) error) error {
	return in.EachLine(func(text string, _ int) error {
		row, _ := json.Marshal(map[string]string{"text": text}) // text always encodes
		return visit(row)
	})
}
