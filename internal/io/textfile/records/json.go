package records

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"regexp"
	"strings"
)

const (
	maxDepth      = 64
	maxRowParts   = 100_000
	byteOrderMark = "\uFEFF"
)

var jsonStart = regexp.MustCompile(`^\s*(\{\s*("|\}|'\w+'\s*:)|\[\s*(\{|"|\[\s*\{|\]\s*$))`)

// StartsAsJSON reports whether a file begins with a JSON object or array.
func StartsAsJSON(head []byte) bool { return jsonStart.Match(head) }

// Object is the text of one JSON row and the line where it starts.
type Object struct {
	Text []byte
	Line int
	// Array numbers the file's arrays of rows from 1, and is 0 outside of them.
	Array int
	// Plain marks a line that is not JSON.
	Plain bool
}

// EachObject splits JSON lines, or one array, into objects. Unlike json.Decoder it
// knows their lines, and it leaves the costly parsing to be done in parallel.
func (in *Input) EachObject(visit func(Object) error) error {
	return in.EachValue(func(row Object) error {
		if row.Plain || row.Text[0] != '{' {
			return in.Fault(row.Line, ErrNotObject)
		}
		return visit(row)
	})
}

// ErrNotObject refuses a line among JSON rows.
var ErrNotObject = errors.New("a row must be a JSON object, in { }; correct or remove the line")

// EachValue is EachObject for rows that may also be strings, lists within the array, or plain lines.
func (in *Input) EachValue(visit func(Object) error) error {
	line, inArray, arrays := 1, false, 0
	for {
		b, err := in.ReadByte()
		switch {
		case errors.Is(err, io.EOF) && inArray:
			return in.Faultf(line, "the array has no closing ]; check that the file is whole")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return in.Fault(line, err)
		case b == '\n':
			line++
		case b == ' ' || b == '\t' || b == ',':
		case b == byteOrderMark[0] && in.skip(byteOrderMark[1:]): // left by joining files
		case b == ']' && inArray:
			inArray = false
		case b == '[' && !inArray:
			inArray, arrays = true, arrays+1
		default:
			row := Object{Line: line}
			if inArray {
				row.Array = arrays
			}
			if err := in.restOfRow(b, &row); err != nil {
				return in.Fault(line, err)
			}
			if err := visit(row); err != nil {
				return err
			}
			line += bytes.Count(row.Text, []byte("\n"))
			in.EndRow()
		}
	}
}

func (in *Input) restOfRow(first byte, row *Object) (err error) {
	if first == '{' || first == '[' || first == '"' && row.Array > 0 {
		row.Text, err = in.restOfValue(first)
		return err
	} else if row.Array > 0 {
		return ErrNotObject
	}
	rest, err := in.ReadBytes('\n')
	if row.Text = append([]byte{first}, rest...); errors.Is(err, io.EOF) {
		err = nil
	}
	row.Plain = first != '"' || !json.Valid(row.Text)
	return err
}

// skip passes over the text if it comes next.
func (in *Input) skip(text string) bool {
	if next, _ := in.Peek(len(text)); string(next) != text {
		return false
	}
	_, err := in.Discard(len(text))
	return err == nil
}

var (
	errOpenRow   = errors.New("the row that starts here does not end; close its quotes and brackets")
	errManyParts = errors.New("the row has more than the limit of 100000 objects and lists; give each conversation a row of its own")
)

// restOfValue reads up to the bracket or quote that matches the one just read.
func (in *Input) restOfValue(first byte) ([]byte, error) {
	text := []byte{first}
	depth, parts, quoted, escaped := 1, 1, first == '"', false
	if quoted {
		depth = 0
	}
	for {
		if _, err := in.Peek(1); errors.Is(err, io.EOF) {
			return nil, errOpenRow
		} else if err != nil {
			return nil, err
		}
		chunk, _ := in.Peek(in.Buffered())
		for i, b := range chunk {
			switch {
			case escaped:
				escaped = false
			case b == '"':
				quoted = !quoted
			case quoted:
				if b == '\n' {
					return nil, errOpenRow
				}
				escaped = b == '\\'
			case b == '{' || b == '[':
				if depth++; depth > maxDepth {
					return nil, errors.New("the row nests deeper than the limit of 64; close its brackets, or flatten it")
				}
				if parts++; parts > maxRowParts {
					return nil, errManyParts
				}
			case b == '}' || b == ']':
				depth--
			}
			if depth == 0 && !quoted {
				text = append(text, chunk[:i+1]...)
				_, err := in.Discard(i + 1)
				return text, err
			}
		}
		text = append(text, chunk...)
		if _, err := in.Discard(len(chunk)); err != nil {
			return nil, err
		}
	}
}

// Decode parses a row, and words its faults for the file's author.
func (in *Input) Decode(row Object, into any) error {
	err := json.Unmarshal(row.Text, into)
	if err == nil {
		return nil
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := row.Text[:min(int(syntax.Offset), len(row.Text))]
		return in.Faultf(row.Line+bytes.Count(before, []byte("\n")), "not valid JSON (%v); correct or remove the row", err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		want := "a number"
		switch wrong.Type.Kind() {
		case reflect.Slice:
			want = "a list"
		case reflect.Struct:
			want = "an object"
		case reflect.String:
			if wrong.Type != reflect.TypeFor[json.Number]() {
				want = "text"
			}
		}
		return in.Faultf(row.Line, "%s has a JSON %.40s where %s belongs; correct or remove the row", strings.ToLower(wrong.Field), wrong.Value, want)
	}
	// What is left is json.Number's refusal of a string, which has no type of its own.
	return in.Faultf(row.Line, "the row has text where a number belongs; correct or remove it")
}
