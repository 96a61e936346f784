package rows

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
	byteOrderMark = "\uFEFF"
)

var (
	jsonStart = regexp.MustCompile(`^\s*(\{\s*("|\}|'\w+'\s*:)|\[\s*(\{|"|\]\s*$))`)
	// jsonRow finds rows below a stray first line, which must not turn them all into plain text.
	jsonRow = regexp.MustCompile(`(?im)^\s*\[?\s*\{.*"(prompt|messages|conversations|chat_history|input_length)"\s*:`)
)

func isJSON(head []byte) bool { return jsonStart.Match(head) || jsonRow.Match(head) }

// object is the text of one JSON row and the line where it starts.
type object struct {
	text []byte
	line int
}

// eachObject splits JSON lines, or one array, into objects. Unlike json.Decoder it
// knows their lines, and it leaves the costly parsing to be done in parallel.
func (in *input) eachObject(visit func(object) error) error {
	line, inArray := 1, false
	for {
		b, err := in.ReadByte()
		switch {
		case errors.Is(err, io.EOF) && inArray:
			return in.faultf(line, "the array has no closing ]; check that the file is whole")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return in.fault(line, err)
		case b == '\n':
			line++
		case b == ' ' || b == '\t' || b == ',':
		case b == byteOrderMark[0] && in.skip(byteOrderMark[1:]): // left by joining files
		case b == '[' && !inArray, b == ']' && inArray:
			inArray = !inArray
		case b == '{':
			text, err := in.restOfObject()
			if err != nil {
				return in.fault(line, err)
			}
			if err := visit(object{text, line}); err != nil {
				return err
			}
			line += bytes.Count(text, []byte("\n"))
			in.endRow()
		default:
			return in.faultf(line, "a row must be a JSON object, in { }; correct or remove the line")
		}
	}
}

// skip passes over the text if it comes next.
func (in *input) skip(text string) bool {
	if next, _ := in.Peek(len(text)); string(next) != text {
		return false
	}
	_, err := in.Discard(len(text))
	return err == nil
}

var errOpenRow = errors.New("the row that starts here does not end; close its quotes and brackets")

// restOfObject reads up to the brace that matches the one just read.
func (in *input) restOfObject() ([]byte, error) {
	text := []byte{'{'}
	depth, quoted, escaped := 1, false, false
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
			case b == '}' || b == ']':
				if depth--; depth == 0 {
					text = append(text, chunk[:i+1]...)
					_, err := in.Discard(i + 1)
					return text, err
				}
			}
		}
		text = append(text, chunk...)
		if _, err := in.Discard(len(chunk)); err != nil {
			return nil, err
		}
	}
}

// decode parses a row, and words its faults for the file's author.
func (in *input) decode(row object, into any) error {
	err := json.Unmarshal(row.text, into)
	if err == nil {
		return nil
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := row.text[:min(int(syntax.Offset), len(row.text))]
		return in.faultf(row.line+bytes.Count(before, []byte("\n")), "not valid JSON (%v); correct or remove the row", err)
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
		return in.faultf(row.line, "%s has a JSON %.40s where %s belongs; correct or remove the row", strings.ToLower(wrong.Field), wrong.Value, want)
	}
	// What is left is json.Number's refusal of a string, which has no type of its own.
	return in.faultf(row.line, "the row has text where a number belongs; correct or remove it")
}
