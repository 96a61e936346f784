// Package suggest finds the name that a mistyped one was meant to be.
package suggest

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"
)

// Nearest returns the name most like word, and whether it is like enough to be a slip.
func Nearest(word string, names []string) (best string, alike bool) {
	fold := strings.NewReplacer("-", "", "_", "", " ", "").Replace
	word = fold(strings.ToLower(norm.NFKC.String(fmt.Sprintf("%.64s", word))))
	least, slips := 0, max(1, utf8.RuneCountInString(word)/3)
	for _, name := range names {
		folded := fold(name)
		distance := levenshtein.ComputeDistance(word, folded)
		if distance > 1 && sortedRunes(word) == sortedRunes(folded) {
			distance = 1 // swapped letters are one slip
		}
		if min(len(word), len(folded)) >= 3 && (strings.HasPrefix(folded, word) || strings.HasPrefix(word, folded)) {
			distance = min(distance, slips)
		}
		if best == "" || distance < least {
			best, least = name, distance
		}
	}
	return best, best != "" && least <= slips
}

func sortedRunes(text string) string { return string(slices.Sorted(slices.Values([]rune(text)))) }
