package importer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/io/textfile"
)

// maxItems bounds a list, such as a benchmark's requests.
const maxItems = 1_000_000

var (
	errOpenText = errors.New("a string has no closing quote")

	pythonToken = regexp.MustCompile(`(?s)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|-?\b[A-Za-z]+\b|.`)
	pythonWords = map[string]string{
		"True": "true", "False": "false", "None": "null", "nan": "null", "inf": "null", "-inf": "null", "(": "[", ")": "]",
	}
)

// decodePython reads what Python's repr writes for dicts, lists, strings and numbers.
func decodePython(literal string, into any) error {
	var converted []byte
	for _, token := range pythonToken.FindAllString(literal, -1) {
		if word, known := pythonWords[token]; known {
			token = word
		} else if token[0] == '\'' || token[0] == '"' {
			text, err := unquotePython(token)
			if err != nil {
				return err
			}
			quoted, _ := json.Marshal(text) // strings always encode
			token = string(quoted)
		}
		converted = append(converted, token...)
	}
	if err := standardise(converted); err != nil {
		return err
	}
	return json.Unmarshal(converted, into)
}

func unquotePython(token string) (string, error) {
	if len(token) < 2 {
		return "", errOpenText
	}
	var text strings.Builder
	for rest := token[1 : len(token)-1]; rest != ""; {
		// Python's \xe9 is a code point, where Go's is a byte.
		character, _, tail, err := strconv.UnquoteChar(rest, token[0])
		if err != nil {
			return "", fmt.Errorf("a string has an unknown escape at %.8q", rest)
		}
		text.WriteRune(character)
		rest = tail
	}
	return text.String(), nil
}

// standardise makes JSON of what Python's json module writes, in place: a bare Infinity
// becomes null and NaN an empty string, which number reads as null. It also limits nesting and lists.
func standardise(data []byte) error {
	inString := false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == 'I' || c == '-' || c == 'N':
			for _, pair := range [][2]string{{"Infinity", "null    "}, {"-Infinity", "null     "}, {"NaN", `"" `}} {
				if bytes.HasPrefix(data[i:], []byte(pair[0])) {
					i += copy(data[i:], pair[1]) - 1
					break
				}
			}
		}
	}
	return textfile.CheckJSON(data, maxItems)
}
