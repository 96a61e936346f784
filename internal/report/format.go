package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/servebench/servebench/internal/io/texttable"
)

// dash stands for a figure that was not measured.
const dash = "-"

// maxTextRunes bounds any one piece of text from a record, such as a server's error page.
const maxTextRunes = 2000

func known(v *float64) bool { return v != nil && !math.IsNaN(*v) && !math.IsInf(*v, 0) }

// decimals keeps at least two significant digits, so that nothing measured reads as zero.
func decimals(v float64) int {
	switch v = math.Abs(v); {
	case v >= 1000:
		return 0
	case v >= 100:
		return 1
	case v >= 0.1 || v == 0:
		return 2
	}
	return 1 - int(math.Floor(math.Log10(v)))
}

func figure(v *float64) string {
	if !known(v) {
		return dash
	}
	return strconv.FormatFloat(*v, 'f', decimals(*v), 64)
}

// intervalText shows an interval with enough digits that its ends differ, and its width is not mostly rounding.
func intervalText(low, high float64) string {
	if !known(&low) || !known(&high) {
		return figure(&low) + " to " + figure(&high)
	}
	digits := intervalDecimals(low, high)
	return strconv.FormatFloat(low, 'f', digits, 64) + " to " + strconv.FormatFloat(high, 'f', digits, 64)
}

func intervalDecimals(low, high float64) int {
	const mostExtraDigits = 4
	digits := decimals(low)
	for most := digits + mostExtraDigits; digits < most && high != low && math.Abs(high-low) < 2*math.Pow10(-digits); {
		digits++
	}
	return digits
}

// seconds keeps milliseconds below one second, where hundredths would hide which side of a limit a time is on.
func seconds(v *float64) string {
	if known(v) && *v > 0 && *v < 1 {
		return strconv.FormatFloat(*v, 'f', max(3, decimals(*v)), 64)
	}
	return figure(v)
}

// percent shows 0 and 100 only for none and all.
func percent(share *float64) string {
	if !known(share) {
		return dash
	}
	value := *share * 100
	if *share > 0 && *share < 1 {
		value = min(max(value, 0.1), 99.9)
	}
	return oneDecimal(&value)
}

// significant rounds to a number of digits, and never uses an exponent.
func significant(v float64, digits int) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', digits, 64), 64)
	return exact(rounded)
}

// listed reads "a, b and c".
func listed(parts []string) string {
	if last := len(parts) - 1; last > 0 {
		return strings.Join(parts[:last], ", ") + " and " + parts[last]
	}
	return strings.Join(parts, "")
}

func milliseconds(seconds *float64) string {
	if !known(seconds) {
		return dash
	}
	return figure(new(*seconds * 1000))
}

func oneDecimal(v *float64) string {
	if !known(v) {
		return dash
	}
	return strconv.FormatFloat(*v, 'f', 1, 64)
}

// exact shows a setting as the user gave it.
func exact(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func wordIf(said bool, word string) string {
	if said {
		return word
	}
	return ""
}

// capitalized is for the report's own words, which begin with an ASCII letter.
func capitalized(text string) string {
	first := min(len(text), 1)
	return strings.ToUpper(text[:first]) + text[first:]
}

func joinPresent(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), separator)
}

// sentence ends text with a full stop.
func sentence(text string) string { return strings.TrimRight(text, ". ") + "." }

// clean makes text from a record one printable line. Control characters, and those
// that reverse the direction of writing, are spelled out rather than obeyed.
func clean(text string) string {
	var out strings.Builder
	for _, r := range clip(text, maxTextRunes) {
		switch {
		case unicode.IsSpace(r):
			out.WriteByte(' ')
		case unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Noncharacter_Code_Point):
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			out.WriteRune(r)
		}
	}
	return texttable.EscapeCommands(strings.TrimSpace(out.String()))
}

func clip(text string, runes int) string {
	for offset := range text {
		if runes--; runes < 0 {
			return text[:offset] + "…"
		}
	}
	return text
}

// wrap breaks text into lines that fit, at spaces where it can and else after underscores.
// Nothing is cut off, since long names often differ only at their ends.
func wrap(text string, fits func(string) bool) []string {
	var lines []string
	line := ""
	for word := range strings.FieldsSeq(text) {
		if longer := joinPresent(" ", line, word); fits(longer) {
			line = longer
			continue
		}
		if line != "" {
			lines, line = append(lines, line), ""
		}
		for part := range strings.SplitAfterSeq(word, "_") {
			if line != "" && !fits(line+part) && fits(part) {
				lines, line = append(lines, line), ""
			}
			for _, r := range part {
				if line != "" && !fits(line+string(r)) {
					lines, line = append(lines, line), ""
				}
				line += string(r)
			}
		}
	}
	return append(lines, line)
}
