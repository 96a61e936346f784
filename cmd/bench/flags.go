package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/servebench/servebench/scenarios"
)

// parsedValue is a flag that is read by a function.
type parsedValue struct {
	kind  string
	text  string
	parse func(string) error
}

func (v *parsedValue) Type() string   { return v.kind }
func (v *parsedValue) String() string { return v.text }
func (v *parsedValue) Set(text string) error {
	v.text = text
	return v.parse(text)
}

// newDuration reads durations as scenarios do, bare seconds included.
func newDuration(target *time.Duration) pflag.Value {
	value := &parsedValue{kind: "duration", parse: func(text string) (err error) {
		*target, err = scenarios.ParseDuration(text)
		return err
	}}
	if *target != 0 {
		value.text = target.String()
	}
	return value
}

// newFolder refuses the empty name, which in a script is an unset variable.
func newFolder(target *string, initial string) pflag.Value {
	*target = initial
	return &parsedValue{kind: "folder", text: initial, parse: func(text string) error {
		if *target = text; text == "" {
			return errors.New("name a folder")
		}
		return nil
	}}
}

// newOptional leaves the target nil unless the flag is given.
func newOptional[T int | float64](target **T) pflag.Value {
	return &parsedValue{kind: "number", parse: func(text string) error {
		number, err := parseNumber[T](text)
		*target = &number
		return err
	}}
}

func parseNumber[T int | float64](text string) (T, error) {
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(number) {
		return 0, fmt.Errorf("%q is not a number", text)
	}
	if float64(T(number)) != number {
		return 0, fmt.Errorf("%q is not a whole number in range", text)
	}
	return T(number), nil
}

// newLevels reads a list such as 1,3,5, or auto, which leaves the target nil.
func newLevels[T int | float64](target *[]T, initial string) pflag.Value {
	return &parsedValue{kind: "list", text: initial, parse: func(text string) error {
		if *target = nil; strings.EqualFold(text, "auto") {
			return nil
		}
		for field := range strings.SplitSeq(text, ",") {
			level, err := parseNumber[T](field)
			if err != nil {
				return fmt.Errorf("%w; write auto or a list such as 1,3,5", err)
			}
			*target = append(*target, level)
		}
		return nil
	}}
}

// parseHeaders is not a flag's Set, since pflag would quote a bad value, secret and all.
func parseHeaders(lines []string) (map[string]string, error) {
	var headers map[string]string
	for _, line := range lines {
		split := strings.IndexAny(line, ":=")
		if split <= 0 {
			return nil, errors.New(`--header must look like "Name: value"`)
		}
		if headers == nil {
			headers = map[string]string{}
		}
		headers[strings.TrimSpace(line[:split])] = strings.TrimSpace(line[split+1:])
	}
	return headers, nil
}
