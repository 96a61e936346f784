package rows

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const (
	dayFirst, monthFirst = "2/1/2006 ", "1/2/2006 "
	// latest keeps the difference of any two times within a time.Duration.
	latest = 200 * 365 * 24 * time.Hour
)

// A timestamp is one of the dates, then one of the times. Parsing takes any fraction after the seconds.
var (
	dateLayouts = []string{"2006-1-2 ", "2006-1-2T", "2006/1/2 ", "2.1.2006 ", "2 Jan 2006 ", "2-Jan-2006 ", "Jan 2, 2006 ", dayFirst, monthFirst}
	timeLayouts = []string{"15:04:05", "15:04:05Z07:00", "15:04:05 Z07:00", "15:04:05Z0700", "15:04:05Z07", "15:04:05 UTC", "3:04:05 PM"}
)

// usualMarks are the decimal marks that go with each separator.
var usualMarks = map[rune]string{',': ".", '\t': ".", ';': ","}

// clock reads the timestamps of one trace, which are all dates or all numbers.
type clock struct {
	// unit is that of numbers. If it was not stated, the first number's size or else the layout's usualUnit gives it.
	unit, usualUnit time.Duration
	// assumed says that only the layout gave it.
	assumed bool
	// numbers counts the timestamps that are numbers, which run from least to most.
	numbers     int
	least, most float64
	fractional  bool
	// separator is the table's, and 0 for JSON.
	separator rune
	// needsDates is set for Azure's traces, where a number could be a spreadsheet's count of days.
	needsDates bool
	// dateLayout is the first row's, which settles the order of day and month.
	dateLayout string
	// decimalMark is "." or "," once a timestamp has shown which the file uses.
	decimalMark string
}

func (c *clock) parse(cell string) (time.Duration, error) {
	if c.dateLayout == "" && c.numbers == 0 {
		if err := c.chooseDateLayout(cell); err != nil {
			return 0, err
		}
	}
	if c.dateLayout == "" && (!c.needsDates || isUnixTime(cell)) {
		return c.parseNumber(cell)
	}
	at, ok := parseDate(c.dateLayout, cell)
	if !ok || c.dateLayout == "" {
		return 0, fmt.Errorf("the timestamp %.40q is not a date and time; write them all as 2023-11-16 18:17:03.97", cell)
	}
	return at, nil
}

func (c *clock) chooseDateLayout(cell string) error {
	for _, layout := range dateLayouts {
		if _, ok := parseDate(layout, cell); !ok {
			continue
		}
		if c.dateLayout != "" {
			return fmt.Errorf("the timestamp %.40q may have its day or its month first; write it as 2023-11-16 18:17:03.97", cell)
		}
		c.dateLayout = layout
	}
	return nil
}

func parseDate(dateLayout, cell string) (time.Duration, bool) {
	for _, timeLayout := range timeLayouts {
		if date, err := time.Parse(dateLayout+timeLayout, cell); err == nil {
			at := date.Sub(time.Unix(0, 0))
			return at, at >= 0 && at < latest
		}
	}
	return 0, false
}

func (c *clock) parseNumber(cell string) (time.Duration, error) {
	digits, err := c.plainDigits(cell)
	if err != nil {
		return 0, err
	}
	number, err := strconv.ParseFloat(digits, 64)
	if err == nil && c.unit == 0 {
		if c.unit = epochUnit(number); c.unit == 0 {
			c.unit, c.assumed = cmp.Or(c.usualUnit, time.Second), true
		}
	}
	at := math.Round(number * float64(c.unit))
	if err != nil || math.IsNaN(at) || at < 0 || at >= float64(latest) {
		return 0, fmt.Errorf("the timestamp %.40q is not a time from the trace's start; write a number such as 12.5, in units of %v",
			cell, cmp.Or(c.unit, c.usualUnit, time.Second))
	}
	if c.numbers++; c.numbers == 1 {
		c.least = number
	}
	c.least, c.most = min(c.least, number), max(c.most, number)
	c.fractional = c.fractional || number != math.Trunc(number)
	return time.Duration(at), nil
}

func isUnixTime(cell string) bool {
	number, err := strconv.ParseFloat(cell, 64)
	return err == nil && epochUnit(number) != 0
}

// epochUnit is the unit in which the number is a Unix time from 2001 to 2096, or 0.
func epochUnit(number float64) time.Duration {
	for _, unit := range []time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond} {
		if seconds := number * unit.Seconds(); seconds >= 1e9 && seconds < 4e9 {
			return unit
		}
	}
	return 0
}

func (c *clock) meanGap() float64 { return (c.most - c.least) / float64(max(c.numbers-1, 1)) }

// doubt describes milliseconds that pass checkUnit, but could be a sparse trace's seconds or a busy one's microseconds.
func (c *clock) doubt() string {
	const sparseSeconds, busyMicroseconds = 100, 100_000
	gap := c.meanGap()
	if c.assumed && c.unit == time.Millisecond && (c.fractional && gap > 0 && gap < sparseSeconds || gap >= busyMicroseconds) {
		return fmt.Sprintf("the timestamps are read as milliseconds, which gives %.3g requests a second; state their unit with --trace-unit", 1000/gap)
	}
	return ""
}

// checkUnit refuses times whose unit the file leaves open. Mooncake's keys are also used with seconds,
// which as milliseconds would give over 100 requests a second.
func (c *clock) checkUnit() error {
	const leastGap = 10
	gap := c.meanGap()
	if !c.assumed || gap == 0 || c.usualUnit == time.Second || c.usualUnit == time.Millisecond && gap >= leastGap {
		return nil
	}
	return fmt.Errorf("the timestamps may be seconds (%.3g requests a second) or milliseconds (%.4g); "+
		"say which with --trace-unit s or --trace-unit ms (workload.trace_unit)", 1/gap, 1000/gap)
}

// plainDigits takes out the marks for thousands, and makes the decimal mark a point.
func (c *clock) plainDigits(cell string) (string, error) {
	at := strings.LastIndexAny(cell, ".,")
	if c.separator == 0 {
		return cell, nil
	} else if at < 0 {
		return ungroup(cell), nil
	}
	whole, mark, fraction := cell[:at], cell[at:at+1], cell[at+1:]
	expected := cmp.Or(c.decimalMark, usualMarks[c.separator])
	if c.decimalMark == "" && !mayBeThousands.MatchString(cell) {
		expected = mark
	}
	switch {
	case strings.Contains(whole, mark):
		return ungroup(cell), nil
	case c.separator == ',' && expected == "." && groupedCommas.MatchString(cell):
		c.decimalMark = expected
		return ungroup(cell), nil
	case mark != expected:
		return "", fmt.Errorf("the %q in the timestamp %.40q may mark thousands or decimals; "+
			"write all with one decimal mark and none for thousands", mark, cell)
	}
	c.decimalMark = mark
	return ungroup(whole) + "." + fraction, nil
}
