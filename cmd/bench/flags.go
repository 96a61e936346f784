package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/servebench/servebench/internal/io/timespan"
	"github.com/servebench/servebench/results"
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

// decimalValue is a flag for a whole number, which pflag alone would read in octal after a leading 0.
type decimalValue struct{ pflag.Value }

func (v decimalValue) Set(text string) error {
	number, err := strconv.ParseInt(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 10, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return errors.New("write a whole number in plain digits")
	}
	if err != nil || v.Value.Set(strconv.FormatInt(number, 10)) != nil {
		return errors.New("the number is out of range")
	}
	return nil
}

// newDuration reads durations as scenarios do, bare seconds included.
func newDuration(target *time.Duration) pflag.Value {
	value := &parsedValue{kind: "duration", parse: func(text string) (err error) {
		*target, err = timespan.Parse(text)
		return err
	}}
	if *target != 0 {
		value.text = target.String()
	}
	return value
}

// newShare reads 5% or 0.05. A bare 5 is refused, since it could mean either.
func newShare(target *float64) pflag.Value {
	return &parsedValue{kind: "percent", text: fmt.Sprintf("%g%%", 100**target), parse: func(text string) (err error) {
		number, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")
		if *target, err = parseNumber[float64](number); isPercent {
			*target /= 100
		} else if err == nil && *target >= 1 {
			return fmt.Errorf("write %s%% or %g", number, *target/100)
		}
		return err
	}}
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

var leadingZero = regexp.MustCompile(`^\s*0\d`)

// newLevels reads a list such as 1,3,5, or auto, which leaves the target empty.
func newLevels[T int | float64](target *[]T, initial string) pflag.Value {
	return &parsedValue{kind: "list", text: initial, parse: func(text string) error {
		if *target = []T{}; strings.EqualFold(text, "auto") {
			return nil
		}
		for field := range strings.SplitSeq(text, ",") {
			if leadingZero.MatchString(field) {
				return fmt.Errorf("%q starts with 0; commas separate values: write 1024, not 1,024, and 0.05, not 0,05", field)
			}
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

// splitURLs also splits one flag's list, at each comma that another URL follows.
func splitURLs(values []string) []string {
	separator := regexp.MustCompile(`\s*,\s*(https?://)`)
	var urls []string
	for _, value := range values {
		urls = append(urls, strings.Split(separator.ReplaceAllString(value, "\x00$1"), "\x00")...)
	}
	return urls
}

func parseExtraBody(text string) (fields map[string]any, err error) {
	if text == "" {
		return nil, nil
	}
	// JSON is YAML, whose reader keeps a large whole number, such as a seed, exact.
	if !json.Valid([]byte(text)) || yaml.Unmarshal([]byte(text), &fields) != nil {
		return nil, errors.New(`--extra-body must be a JSON object, such as '{"repetition_penalty": 1.1}'`)
	}
	return fields, nil
}

func parseLimit(text string) (figure string, limit time.Duration, err error) {
	figure, value, found := strings.Cut(strings.Replace(text, "<=", "=", 1), "=")
	if !found {
		return "", 0, errors.New("write it as ttft_p99=500ms")
	}
	figure = strings.ToLower(strings.TrimSpace(figure))
	if strings.TrimRight(figure, " >") != string(results.TokensPerUser) {
		limit, err = timespan.Parse(value)
		return figure, limit, err
	}
	rate, err := strconv.ParseFloat(strings.TrimSuffix(strings.TrimSpace(value), "/s"), 64)
	if err != nil || !(rate >= 1e-3 && rate <= 1e6) || strings.Contains(text, "<") {
		return "", 0, fmt.Errorf("give the least tokens a second, as in %s=20", results.TokensPerUser)
	}
	return "tpot_mean", time.Duration(float64(time.Second) / rate), nil
}

// newLimits reads figure=duration, one or several to a flag.
func newLimits(target *map[string]time.Duration) pflag.Value {
	return &parsedValue{kind: "metric=duration", parse: func(text string) error {
		for limit := range strings.SplitSeq(text, ",") {
			figure, duration, err := parseLimit(limit)
			if err != nil {
				return err
			}
			if *target == nil {
				*target = map[string]time.Duration{}
			}
			(*target)[figure] = duration
		}
		return nil
	}}
}

// phases is a list of them, parted by commas. The scenario's rules read each.
type phases struct{ list *[]scenarios.Phase }

func newPhases(list *[]scenarios.Phase) phases { return phases{list} }

func (phases) Type() string   { return "list" }
func (phases) String() string { return "" }

func (p phases) Set(text string) error {
	for phase := range strings.SplitSeq(text, ",") {
		*p.list = append(*p.list, scenarios.Phase(phase))
	}
	return nil
}
