package scenarios

import (
	"errors"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/servebench/servebench/internal/secret"
)

// checker holds the vocabulary that rules.go is written in.
type checker struct {
	*Scenario
	problems *Problems
}

func (c checker) fail(path, format string, args ...any) {
	if at := c.origins.of(path); !at.reported {
		c.problems.add(at, path, format, args...)
	}
}

func (c checker) require(ok bool, path, format string, args ...any) {
	if !ok {
		c.fail(path, format, args...)
	}
}

func (c checker) oneOf(path, value, noun string, names []string) {
	switch {
	case slices.Contains(names, value) || c.problems.full():
	case value == "":
		c.fail(path, "is required; use %s", either(names))
	default:
		c.fail(path, "unknown %s %s; %s", noun, quote(value), suggestValue(value, names))
	}
}

func (c checker) count(path string, value, least, most int) {
	c.require(least <= value && value <= most, path, "must be from %d to %d, not %d", least, most, value)
}

// number accepts nil, and refuses NaN.
func (c checker) number(path string, value *float64, least, most float64) {
	if value != nil {
		c.require(least <= *value && *value <= most, path, "must be from %g to %g, not %g", least, most, *value)
	}
}

func (c checker) notNegative(path string, value *float64) {
	if value != nil {
		c.require(finite(*value) && *value >= 0, path, "must be a finite number, 0 or more, not %g", *value)
	}
}

func (c checker) positiveTime(path string, value time.Duration) {
	c.require(value > 0, path, "must be longer than 0s, not %v", value)
	c.withinAYear(path, value)
}

func (c checker) optionalTime(path string, value time.Duration) {
	c.require(value >= 0, path, "must be 0s or longer, not %v", value)
	c.withinAYear(path, value)
}

// withinAYear keeps sums and multiples of times from overflowing.
func (c checker) withinAYear(path string, value time.Duration) {
	c.require(value <= 365*24*time.Hour, path, "must be at most a year, not %v; a bare number is seconds", value)
}

func (c checker) oneLine(path, value string) {
	c.require(!strings.ContainsFunc(value, unicode.IsControl), path, "must be one line, without control characters")
}

func (c checker) exists(path, file string) {
	_, err := os.Stat(file)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		c.fail(path, "cannot open %s (%v); correct the path", clip(new(secret.Finder).URL(file), 300), cause.Err)
	}
}

// isSet reports whether the key at path holds anything.
func (c checker) isSet(path string) bool {
	field, _, _ := c.locate(path)
	if kind := field.Kind(); kind == reflect.Slice || kind == reflect.Map {
		return field.Len() > 0
	}
	return !field.IsZero()
}
