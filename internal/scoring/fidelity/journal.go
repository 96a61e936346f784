package fidelity

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/scoring/journal"
)

const (
	referenceKind = "fidelity reference 1"
	progressKind  = "fidelity progress 1"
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

// worklog is a journal that gains a line for each finished prompt, in any order.
type worklog[T item] struct {
	header
	path  string
	items map[int]T
}

// resume reads the work done so far, and refuses a file that holds other work.
func resume[T item](path string, wanted header) (*worklog[T], error) {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return &worklog[T]{header: wanted, path: path, items: map[int]T{}}, nil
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

func read[T item](path, kind string) (*worklog[T], error) {
	j := &worklog[T]{path: path, items: map[int]T{}}
	err := journal.Read(path, func(text []byte) error {
		if j.Kind == "" {
			if json.Unmarshal(text, &j.header) != nil || j.Kind != kind || len(j.Probe) == 0 ||
				j.Prompts < 1 || j.Prompts > maxPrompts || j.Tokens < 1 || j.Tokens > maxTokens {
				return fmt.Errorf("not the start of a file of the kind %q", kind)
			}
			return nil
		}
		var l line[T]
		if json.Unmarshal(text, &l) != nil || !l.Item.whole() || l.Index < 0 || l.Index >= j.Prompts {
			return errors.New("the line is damaged; delete it, and its prompt is measured again")
		}
		j.items[l.Index] = l.Item
		return nil
	})
	if err == nil && j.Kind == "" {
		err = failure.Input("%s:1: not the start of a file of the kind %q; it is empty or cut short", path, kind)
	}
	return j, err
}

// rewrite replaces the file with a clean one, to which lines can be added.
func (j *worklog[T]) rewrite() error {
	lines := []any{j.header}
	for _, index := range slices.Sorted(maps.Keys(j.items)) {
		lines = append(lines, line[T]{index, j.items[index]})
	}
	return journal.Write(j.path, lines)
}

func (j *worklog[T]) add(index int, item T) error {
	err := journal.Append(j.path, line[T]{index, item})
	if err == nil {
		j.items[index] = item
	}
	return err
}

func digest(value any) string { return fmt.Sprintf("%x", sha256.Sum256(journal.Line(value))) }
