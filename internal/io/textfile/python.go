package textfile

import (
	"encoding/json"
	"errors"
	"regexp"
)

var textOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?Infinity|NaN`)

// UnmarshalPython decodes JSON as Python writes it, with NaN and Infinity, which read as null.
// Sound configurations have them, such as Mamba's.
func UnmarshalPython(text []byte, value any) error {
	err := json.Unmarshal(text, value)
	if _, bad := errors.AsType[*json.SyntaxError](err); !bad {
		return err
	}
	return json.Unmarshal(textOrNonFinite.ReplaceAllFunc(text, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return []byte("null")
	}), value)
}
