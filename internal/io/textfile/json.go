package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

const maxJSONDepth = 100

// CheckJSON refuses deep nesting, and a list of more than maxItems. It comes before
// decoding, where the three bytes of "{}," can take a kilobyte. It leaves syntax to the decoder.
func CheckJSON(text []byte, maxItems int) error {
	var commas [maxJSONDepth + 1]int
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			if depth++; depth > maxJSONDepth {
				return fmt.Errorf("is nested deeper than the limit of %d levels", maxJSONDepth)
			}
			commas[depth] = 0
		case '}', ']':
			depth = max(depth-1, 0)
		case ',':
			if commas[depth]++; commas[depth] >= maxItems {
				return fmt.Errorf("has a list of more than the limit of %d items", maxItems)
			}
		}
	}
	return nil
}

// PlainJSONError words an error of encoding/json without the names of Go's types.
func PlainJSONError(err error) error {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return reworded{err, fmt.Sprintf("the value at %q may not be a JSON %.40s", mismatch.Field, mismatch.Value)}
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the JSON is cut short; copy the file again")
	}
	return err
}

// reworded keeps the error's place in the text.
type reworded struct {
	cause   error
	message string
}

func (r reworded) Error() string { return r.message }
func (r reworded) Unwrap() error { return r.cause }

// JSONErrorLine is the line of the text at which json.Unmarshal failed, or 0 if the error does not tell.
func JSONErrorLine(text []byte, err error) int {
	var offset int64
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = syntax.Offset
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset = mismatch.Offset
	}
	if offset <= 0 || offset > int64(len(text)) {
		return 0
	}
	return 1 + bytes.Count(text[:offset-1], []byte("\n"))
}
