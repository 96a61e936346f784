package scenarios

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/servebench/servebench/internal/io/timespan"
)

// wholeNumber refuses a leading zero: 010 is octal to YAML, and [1,024] is two numbers.
var wholeNumber = regexp.MustCompile(`^[-+]?(0|[1-9]\d*(_\d{3})*)(\.0)?$`)

var leadingZero = regexp.MustCompile(`^0\d`)

var truths = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func isTruthWord(text string) bool {
	_, known := truths[strings.ToLower(text)]
	return known
}

// setScalar reads n by the type of v and not by YAML's guess, so that
// revision: 1.10 stays text and requests: "30" is a number.
func setScalar(n *yaml.Node, v reflect.Value) error {
	switch {
	case n.Kind == yaml.MappingNode && v.Kind() == reflect.String:
		return errors.New("must be text, not a mapping; put text with braces or a colon in quotes")
	case n.Kind != yaml.ScalarNode:
		return errors.New("must be a single value, not a list or a mapping")
	case isNull(n) && v.Kind() == reflect.String:
		v.SetString("")
		return nil
	case isNull(n):
		return errors.New("has no value; give one, or remove the key for its default")
	}
	text := strings.TrimSpace(n.Value)
	switch {
	case v.Kind() == reflect.String:
		v.SetString(n.Value)
	case v.Type() == durationType:
		duration, err := timespan.Parse(text)
		if err != nil {
			return err
		}
		v.SetInt(int64(duration))
	case v.Kind() == reflect.Bool:
		truth, known := truths[strings.ToLower(text)]
		if !known {
			return fmt.Errorf("must be true or false, not %s", quote(text))
		}
		v.SetBool(truth)
	case v.CanInt():
		if !wholeNumber.MatchString(text) {
			return fmt.Errorf("must be a whole number in plain digits, not %s", quote(text))
		}
		number, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 0, v.Type().Bits())
		if err != nil {
			return fmt.Errorf("%s is too large", quote(text))
		}
		v.SetInt(number)
	default:
		whole := 1.0
		if percent, found := strings.CutSuffix(text, "%"); found && v.Type() == shareType {
			text, whole = strings.TrimSpace(percent), 100
		}
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || !finite(number) || leadingZero.MatchString(text) {
			return fmt.Errorf("must be a finite number such as 0.5, not %s", quote(text))
		}
		v.SetFloat(number / whole)
	}
	return nil
}

func finite(number float64) bool { return !math.IsNaN(number) && !math.IsInf(number, 0) }
