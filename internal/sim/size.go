package sim

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/failure"
)

const maxParameters = 100e12

var (
	sizeUnits = map[string]float64{"": 1, "K": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}
	sizeText  = regexp.MustCompile(`^(\d+(?:\.\d+)?)([KMBT]?)$`)
	// A part of a name such as 24B, 135M or 8X7B.
	sizeInName = regexp.MustCompile(`^(?:(\d{1,3})X)?(\d+(?:\.\d+)?[MBT])$`)
)

// ParseSize reads a count of parameters such as "24B", "1.5b" or "135M".
func ParseSize(text string) (int64, error) {
	if match := sizeText.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text))); match != nil {
		number, err := strconv.ParseFloat(match[1], 64)
		// The floor catches a forgotten unit, as in "24".
		if size := math.Round(number * sizeUnits[match[2]]); err == nil && size >= 1e3 && size <= maxParameters {
			return int64(size), nil
		}
	}
	return 0, failure.Input("%q is not a model size: write one from 1K to 100T, such as 24B or 135M", text)
}

// SizeFromName reads the size that a model's name states, as in
// "mistralai/Mistral-Small-24B-Instruct-2501". Of several, it takes the largest.
func SizeFromName(model string) (int64, bool) {
	name := strings.TrimRight(strings.ToUpper(model), "/")
	name = strings.TrimSuffix(name[strings.LastIndex(name, "/")+1:], ".GGUF")
	var largest int64
	for _, part := range strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune("-_:@ ", r) }) {
		match := sizeInName.FindStringSubmatch(part)
		if match == nil {
			continue
		}
		size, err := ParseSize(match[2])
		if err != nil {
			continue
		}
		if experts, err := strconv.ParseInt(match[1], 10, 64); err == nil {
			size *= experts
		}
		if size <= maxParameters {
			largest = max(largest, size)
		}
	}
	return largest, largest > 0
}
