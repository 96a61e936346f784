package fidelity

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/google/renameio/v2"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/textfile"
)

const (
	referenceKind = "fidelity reference 1"
	progressKind  = "fidelity progress 1"
	maxFileBytes  = 1 << 30
)

// header is a journal's first line, which says what its items answer.
type header struct {
	Kind    string `json:"kind"`
	Model   string `json:"model"`
	Tokens  int    `json:"tokens"`
	Prompts int    `json:"prompts"`
	Repeats int    `json:"repeats,omitempty"`
	// Source is the digest of the prompts, or of the reference.
	Source string `json:"source"`
	// Probe is probeText in the model's tokens.
	Probe []int `json:"probe"`
}

type item interface{ whole() bool }

type line[T item] struct {
	Index int `json:"index"`
	Item  T   `json:"item"`
}

// journal is a JSONL file that gains a line for each finished prompt, in any order.
type journal[T item] struct {
	header
	path  string
	items map[int]T
}

// resume reads the work done so far, and refuses a file that holds other work.
func resume[T item](path string, wanted header) (*journal[T], error) {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return &journal[T]{header: wanted, path: path, items: map[int]T{}}, nil
	}
	j, err := read[T](path, wanted.Kind)
	if err != nil {
		return nil, err
	}
	var other string
	switch {
	case j.Model != wanted.Model:
		other = fmt.Sprintf("the model %q, not %q", j.Model, wanted.Model)
	case j.Tokens != wanted.Tokens:
		other = fmt.Sprintf("replies of %d tokens, not %d", j.Tokens, wanted.Tokens)
	case j.Source == wanted.Source && j.Prompts == wanted.Prompts:
		return j, nil
	case j.Kind == referenceKind:
		other = "other prompts"
	default:
		other = "another reference"
	}
	return nil, failure.Input("%s was made with %s; remove it to start again", path, other)
}

func read[T item](path, kind string) (*journal[T], error) {
	data, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	j, number := &journal[T]{path: path, items: map[int]T{}}, 0
	for text := range bytes.Lines(data) {
		number++
		var l line[T]
		switch {
		case len(bytes.TrimSpace(text)) == 0:
		case j.Kind == "":
			if json.Unmarshal(text, &j.header) != nil || j.Kind != kind || len(j.Probe) == 0 ||
				j.Prompts < 1 || j.Prompts > maxPrompts || j.Tokens < 1 || j.Tokens > maxTokens {
				return nil, failure.Input("%s:%d: not the start of a file of the kind %q", path, number, kind)
			}
		case !bytes.HasSuffix(text, []byte("\n")) && !json.Valid(text): // torn by a crash
		case json.Unmarshal(text, &l) != nil || !l.Item.whole() || l.Index < 0 || l.Index >= j.Prompts:
			return nil, failure.Input("%s:%d: the line is damaged; delete it, and its prompt is measured again", path, number)
		default:
			j.items[l.Index] = l.Item
		}
	}
	if j.Kind == "" {
		return nil, failure.Input("%s is empty", path)
	}
	return j, nil
}

// rewrite replaces the file with a clean one, to which lines can be added.
func (j *journal[T]) rewrite() error {
	data := encode(j.header)
	for _, index := range slices.Sorted(maps.Keys(j.items)) {
		data = append(data, encode(line[T]{index, j.items[index]})...)
	}
	if err := os.MkdirAll(filepath.Dir(j.path), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(j.path, data, 0o644)
}

func (j *journal[T]) add(index int, item T) error {
	file, err := os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(encode(line[T]{index, item}))
	if err = errors.Join(err, file.Close()); err == nil {
		j.items[index] = item
	}
	return err
}

// encode makes a line of ASCII, so that a torn one is still text.
func encode(value any) (out []byte) {
	data, _ := json.Marshal(value) // plain data, whose numbers came from JSON
	for _, r := range string(data) {
		if r < utf8.RuneSelf {
			out = append(out, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return append(out, '\n')
}

func digest(value any) string { return fmt.Sprintf("%x", sha256.Sum256(encode(value))) }
