package formats

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// field is a key and its value, where the keys' order matters.
type field struct {
	key   string
	value any
}

// known is a pointer's value, or an untyped nil.
func known[T any](pointer *T) any {
	if pointer == nil {
		return nil
	}
	return *pointer
}

// given is nil for a zero value, by which a record says that it does not know.
func given[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

// python writes a value as Python's repr does. A []field is a dict.
func python(value any) string {
	var items []string
	switch value := value.(type) {
	case nil:
		return "None"
	case bool:
		return map[bool]string{true: "True", false: "False"}[value]
	case float64:
		return pythonFloat(value)
	case string:
		return pythonString(value)
	case []field:
		for _, f := range value {
			items = append(items, pythonString(f.key)+": "+python(f.value))
		}
		return "{" + strings.Join(items, ", ") + "}"
	case []any:
		for _, item := range value {
			items = append(items, python(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	default:
		return fmt.Sprint(value)
	}
}

func pythonFloat(value float64) string {
	if size := math.Abs(value); size != 0 && (size < 1e-4 || size >= 1e16) {
		return strconv.FormatFloat(value, 'e', -1, 64)
	}
	text := strconv.FormatFloat(value, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

func pythonString(text string) string {
	quote := '\''
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		quote = '"'
	}
	var out strings.Builder
	for _, r := range text {
		switch at := strings.IndexRune("\n\r\t", r); {
		case r == quote || r == '\\':
			out.WriteString(`\` + string(r))
		case at >= 0:
			out.WriteString(`\` + "nrt"[at:at+1])
		case unicode.IsPrint(r):
			out.WriteRune(r)
		case r <= 0xff:
			fmt.Fprintf(&out, `\x%02x`, r)
		case r <= 0xffff:
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			fmt.Fprintf(&out, `\U%08x`, r)
		}
	}
	return string(quote) + out.String() + string(quote)
}
