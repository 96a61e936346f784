package scenarios

import (
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/io/textfile"
)

//go:embed *.yaml
var shipped embed.FS

// Shipped returns the names of the scenarios that are built in.
func Shipped() []string {
	files, _ := shipped.ReadDir(".") // an embedded root is always there
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = strings.TrimSuffix(file.Name(), ".yaml")
	}
	return names
}

// Load reads the file at source, or else the shipped scenario of that name, over
// Default. The overrides win over the file, its variants and its cards.
//
// Paths come back absolute: the file's are taken from its folder, and the
// overrides' from the current one. Every cell of the matrix is validated, and
// all mistakes are returned together as Problems.
func Load(source string, overrides ...Override) (*Scenario, error) {
	text, dir, err := read(source)
	if err != nil {
		return nil, err
	}
	return load(text, source, dir, overrides)
}

// With returns a copy with the overrides made, as Load makes them. Expand checks it.
func (s *Scenario) With(overrides ...Override) (*Scenario, error) {
	var problems Problems
	changed := s.clone()
	changed.applyCommandLine(parseOverrides(overrides, origins{"": {file: commandLine}}.of, &problems), &problems)
	return changed, problems.err()
}

// OverrideOf returns the override that gives the key at a dotted path its present value.
func (s *Scenario) OverrideOf(path string) (override Override, known bool) {
	if _, _, known = s.locate(path); known {
		override = s.override(path)
	}
	return override, known
}

func read(source string) (text []byte, dir string, err error) {
	// A folder may share a shipped name: a run's output, say.
	if info, err := os.Stat(source); err != nil || info.IsDir() {
		if name := strings.TrimSuffix(source, ".yaml"); slices.Contains(Shipped(), name) {
			text, err := shipped.ReadFile(name + ".yaml")
			return text, "", err
		}
	}
	text, err = textfile.Read(source, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", Problems{{File: source, Message: "no such file or shipped scenario; give a file's path, or one of: " + strings.Join(Shipped(), ", ")}}
	}
	if unreadable, ok := errors.AsType[*textfile.Error](err); ok {
		return nil, "", Problems{{File: source, Line: unreadable.Line, Message: unreadable.Err.Error()}}
	}
	if err != nil {
		return nil, "", err
	}
	dir, err = filepath.Abs(filepath.Dir(source))
	return text, dir, err
}

func load(text []byte, file, dir string, overrides []Override) (*Scenario, error) {
	var problems Problems
	s := Default()
	s.dir, s.origins = dir, origins{"": {file: file, line: 1}}
	d := &decoder{file: file, origins: s.origins, problems: &problems}
	root := d.parse(text, "")
	if root == nil {
		return nil, problems.err()
	}
	d.value(root, reflect.ValueOf(s).Elem(), "")
	s.normalize()
	s.applyCommandLine(parseOverrides(overrides, origins{"": {file: commandLine}}.of, &problems), &problems)
	if s.Name == "" {
		name := strings.TrimSuffix(filepath.Base(file), ".gz")
		s.Name = strings.TrimSuffix(name, filepath.Ext(name))
	}
	s.resolvePaths()
	s.expand(&problems)
	if err := problems.err(); err != nil {
		return nil, err
	}
	return s, nil
}
