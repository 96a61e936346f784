// Package timespan reads durations as people write them, in flags, scenarios and variables alike.
package timespan

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

var (
	bareNumber   = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)$`)
	durationUnit = regexp.MustCompile(`\s*([a-zµμ]+)\s*`)
	unitSymbols  = map[string]string{
		"msec": "ms", "millisecond": "ms", "milliseconds": "ms",
		"sec": "s", "secs": "s", "second": "s", "seconds": "s",
		"min": "m", "mins": "m", "minute": "m", "minutes": "m",
		"hr": "h", "hrs": "h", "hour": "h", "hours": "h",
	}
)

// Parse reads a time such as "20s", "1m30s" or "500 ms". A bare number is seconds.
func Parse(text string) (time.Duration, error) {
	plain := strings.ToLower(strings.TrimSpace(text))
	if bareNumber.MatchString(plain) {
		plain += "s"
	}
	duration, err := time.ParseDuration(durationUnit.ReplaceAllStringFunc(plain, func(unit string) string {
		unit = strings.TrimSpace(unit)
		if symbol, ok := unitSymbols[unit]; ok {
			return symbol
		}
		return unit
	}))
	if err != nil {
		return 0, fmt.Errorf("must be a duration such as 3.7s, 500ms or 1m30s, not %.60q", text)
	}
	return duration, nil
}
