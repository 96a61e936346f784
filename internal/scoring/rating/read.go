package rating

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/buger/jsonparser"

	"github.com/servebench/servebench/internal/io/textfile/records"
)

var keys = [...]string{"a", "b", "winner"}

// row holds the value of each of the keys.
type row [len(keys)]string

// jsonRow finds rows below a stray first line, so that the error names that line.
var jsonRow = regexp.MustCompile(`(?im)^\s*\[?\s*\{.*"winner"\s*:`)

// Read checks and tallies a whole file of JSON lines, a JSON array or CSV.
func Read(ctx context.Context, path string) (*Battles, error) {
	file, err := records.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return read(ctx, records.NewInput(path, file))
}

func read(ctx context.Context, in *records.Input) (*Battles, error) {
	sum, rows := newTally(), 0
	err := eachRow(in, func(r row, line int) error {
		if rows++; rows > in.MaxRows {
			return fmt.Errorf("the file has more than the limit of %d battles; use a part of it", in.MaxRows)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return sum.add(r[0], r[1], r[2], line)
	})
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, err
	case len(sum.pairs) == 0:
		return nil, in.Faultf(0, "has no battle between two models; check that it is the right file")
	}
	return sum.finish(), nil
}

func eachRow(in *records.Input, visit func(r row, line int) error) error {
	head, err := in.Head()
	if err != nil {
		return err
	}
	header, isTable := records.FindHeader(head, func(h records.Header) bool {
		return !slices.ContainsFunc(keys[:], func(key string) bool { return h.Column(key) < 0 })
	})
	switch {
	case records.StartsAsJSON(head), !isTable && jsonRow.Match(head):
		return eachJSONRow(in, visit)
	case !isTable:
		return in.Faultf(1, "not a file of battles; give CSV with the columns a, b and winner, or JSON lines with those keys")
	}
	var at [len(keys)]int
	for i, key := range keys {
		if at[i] = header.Column(key); slices.Contains(header.Names[at[i]+1:], key) {
			return in.Faultf(header.Line, "two columns are named %q; rename or remove one", key)
		}
	}
	return in.EachRecord(header, slices.Max(at[:])+1, func(cells []string, line int) error {
		return visit(row{cells[at[0]], cells[at[1]], cells[at[2]]}, line)
	})
}

func eachJSONRow(in *records.Input, visit func(r row, line int) error) error {
	return in.EachObject(func(object records.Object) error {
		var err error
		r, plain := parsePlainRow(string(object.Text))
		if !plain {
			// jsonparser is several times as fast as json.Unmarshal, but overlooks faults.
			if !json.Valid(object.Text) {
				return in.Decode(object, new(any))
			}
			r, err = parseRow(object.Text)
		}
		if err == nil {
			err = visit(r, object.Line)
		}
		if err != nil {
			return in.Fault(object.Line, err)
		}
		return nil
	})
}

// parsePlainRow is a short cut for the usual row: the three keys in order, and text without escapes.
func parsePlainRow(text string) (r row, plain bool) {
	for i, before := range [...][4]string{{"{", `"a"`, ":", `"`}, {",", `"b"`, ":", `"`}, {",", `"winner"`, ":", `"`}} {
		for _, token := range before {
			if text, plain = strings.CutPrefix(strings.TrimLeft(text, " "), token); !plain {
				return r, false
			}
		}
		if r[i], text, plain = strings.Cut(text, `"`); !plain || strings.Contains(r[i], `\`) {
			return r, false
		}
	}
	return r, text == "}"
}

func parseRow(text []byte) (r row, err error) {
	err = jsonparser.ObjectEach(text, func(key, value []byte, kind jsonparser.ValueType, _ int) (err error) {
		i := slices.IndexFunc(keys[:], func(known string) bool { return bytes.EqualFold(bytes.TrimSpace(key), []byte(known)) })
		switch {
		case i < 0 || kind == jsonparser.Null:
		case r[i] != "":
			err = fmt.Errorf("the row has %q twice; remove one", keys[i])
		case kind == jsonparser.Number:
			r[i] = string(value)
		case kind != jsonparser.String:
			err = fmt.Errorf("%s has a JSON %s where an id belongs; correct or remove the row", keys[i], kind)
		default:
			if r[i], err = jsonparser.ParseString(value); err != nil {
				err = fmt.Errorf(`%s has a broken \u escape; correct or remove the row`, keys[i])
			}
		}
		return err
	})
	return r, err
}
