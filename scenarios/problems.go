package scenarios

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/servebench/servebench/internal/failure"
)

const (
	// maxProblems keeps the wrong file from flooding the terminal.
	maxProblems = 100
	// commandLine stands in for the file of an override.
	commandLine = "--set"
)

// Problem is one mistake in a scenario.
type Problem struct {
	// File is "--set" for an override, and empty for a scenario built in Go.
	File string
	// Line is 0 when no line is at fault.
	Line int
	// Path is the dotted key. An item of a list is counted from 0, as in deploy.gpus[1].card.
	Path string
	// Message reads well after the key or a flag's name.
	Message string
}

// String returns "file:line: path: message", without the parts that are empty.
func (p Problem) String() string {
	place := p.File
	if p.Line > 0 {
		place += ":" + strconv.Itoa(p.Line)
	}
	parts := slices.DeleteFunc([]string{place, p.Path, p.Message}, func(part string) bool { return part == "" })
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.Join(parts, ": "))
}

// Problems is the error for everything that is the user's to correct.
type Problems []Problem

// Error returns one line for each problem.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Unwrap marks the problems as bad input.
func (ps Problems) Unwrap() error { return failure.ErrInput }

// add ignores repeats, since the cells of a matrix share most of their mistakes.
func (ps *Problems) add(at origin, path, format string, args ...any) {
	if ps.full() {
		return
	}
	p := Problem{File: at.file, Line: at.line, Path: clip(path, 120), Message: fmt.Sprintf(format, args...)}
	if !slices.Contains(*ps, p) {
		*ps = append(*ps, p)
	}
}

func (ps Problems) full() bool { return len(ps) >= maxProblems }

// err returns the problems in the order of the file, or nil.
func (ps Problems) err() error {
	if len(ps) == 0 {
		return nil
	}
	slices.SortStableFunc(ps, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	if ps.full() {
		return append(ps, Problem{Message: fmt.Sprintf("stopped after %d problems", maxProblems)})
	}
	return ps
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// quote shows a user's value in a message.
func quote(text string) string { return strconv.Quote(clip(text, 60)) }

// origin is where a key got its value.
type origin struct {
	file string
	line int
	// reported is true when the value could not be read, so that the rules say no more about it.
	reported bool
}

// origins maps dotted paths to their origins; "" is the whole file.
type origins map[string]origin

// of returns the origin of the key, or else of the nearest section around it.
func (o origins) of(path string) origin {
	for {
		if at, ok := o[path]; ok || path == "" {
			return at
		}
		path = path[:max(0, strings.LastIndexAny(path, ".["))]
	}
}

func (o origins) forget(path string) {
	maps.DeleteFunc(o, func(key string, _ origin) bool { return within(key, path) })
}

// within reports whether path is section or lies inside it.
func within(path, section string) bool {
	rest, ok := strings.CutPrefix(path, section)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

func join(section, key string) string {
	if section == "" {
		return key
	}
	return section + "." + key
}

func item(list string, index int) string { return list + "[" + strconv.Itoa(index) + "]" }
