package rows

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

var (
	// zeroFraction stops at two zeros, since 1.000 may be a thousand.
	zeroFraction   = regexp.MustCompile(`[.,]00?$`)
	withExponent   = regexp.MustCompile(`^\d([.,]\d+)?[eE]\+?\d+$`)
	groupedSpaces  = regexp.MustCompile(`^\d{1,3}([ '\x{a0}\x{202f}]\d{3})+$`)
	groupedCommas  = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+$`)
	groupedPoints  = regexp.MustCompile(`^[1-9]\d{0,2}(\.\d{3})+$`)
	mayBeThousands = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)
	notDigit       = regexp.MustCompile(`\D`)
)

// parseWhole reads a whole number as spreadsheets and data frames write it. Commas
// group digits only in a file that they separate; elsewhere they may be decimal.
func parseWhole(cell string, separator rune) (int64, bool) {
	if n, err := strconv.ParseInt(cell, 10, 64); err == nil {
		return n, true
	}
	switch {
	case withExponent.MatchString(cell):
		n, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
		return int64(n), err == nil && n == math.Trunc(n) && n < 1<<53
	case groupedSpaces.MatchString(cell), separator == ',' && groupedCommas.MatchString(cell):
		cell = notDigit.ReplaceAllString(cell, "")
	}
	n, err := strconv.ParseInt(zeroFraction.ReplaceAllString(cell, ""), 10, 64)
	return n, err == nil
}

// ungroup leaves the digits of a whole number that is written in groups of three.
func ungroup(whole string) string {
	if strings.ContainsAny(whole, ".,' \u00a0\u202f") &&
		(groupedSpaces.MatchString(whole) || groupedCommas.MatchString(whole) || groupedPoints.MatchString(whole)) {
		return notDigit.ReplaceAllString(whole, "")
	}
	return whole
}

func parseTokens(what, cell string, separator rune) (int, error) {
	cell = strings.TrimSpace(cell)
	tokens, whole := parseWhole(cell, separator)
	if !whole || tokens < 0 || tokens > maxTokens {
		return 0, fmt.Errorf("the %s length %.40q is not a whole number from 0 to %d; write it in digits alone", what, cell, maxTokens)
	}
	return int(tokens), nil
}

// parseID also takes unsigned 64-bit hashes.
func parseID(text string) (int64, error) {
	if hash, err := strconv.ParseUint(text, 10, 64); err == nil {
		return int64(hash), nil
	}
	id, whole := parseWhole(text, 0)
	if !whole {
		return 0, fmt.Errorf("hash_ids holds %.40q, which is not a whole number of 64 bits; correct or remove the row", text)
	}
	return id, nil
}
