// Package journal owns the files of JSON lines that keep a scoring's work as it is done, so that a kill loses only
// the requests in flight.
package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/google/renameio/v2"

	"github.com/servebench/servebench/internal/io/textfile"
)

const maxFileBytes = 1 << 30

// Read visits the lines that are not blank. It leaves out a last one that a kill or a full disk has torn.
func Read(path string, visit func(line []byte) error) error {
	text, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return err
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		torn := !bytes.HasSuffix(line, []byte("\n")) && !json.Valid(line)
		if torn || len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if err := visit(line); err != nil {
			return &textfile.Error{Path: path, Line: number, Err: err}
		}
	}
	return nil
}

// Write replaces the file with one of whole lines, to which more can be appended.
func Write[T any](path string, values []T) error {
	var text []byte
	for _, value := range values {
		text = append(text, Line(value)...)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(path, text, 0o644, renameio.WithTempDir(filepath.Dir(path)))
}

// Append adds a line to a file that Write has made.
func Append(path string, value any) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(Line(value))
	return errors.Join(err, file.Close())
}

// Line encodes a value in ASCII, so that a torn line is still text.
func Line(value any) (line []byte) {
	data, _ := json.Marshal(value) // plain data, whose numbers came from JSON
	for _, r := range string(data) {
		if r < utf8.RuneSelf {
			line = append(line, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	return append(line, '\n')
}
