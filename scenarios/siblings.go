package scenarios

import (
	"path/filepath"
	"slices"
	"strings"
)

const againstKey = "score.against"

// referenceKeys shape the tokens that a baseline stores, and so are the same for all who are compared with it.
var referenceKeys = []string{"score.prompts", "score.tokens", "score.dataset", "score.dataset_column"}

// Sibling is the variant that Against names in an expanded scenario, where every path is absolute. It is empty for any other baseline.
func (s Score) Sibling() string {
	if filepath.IsAbs(s.Against) || !variantName.MatchString(s.Against) {
		return ""
	}
	return s.Against
}

func variantIndex(variants []Variant, name string) int {
	return slices.IndexFunc(variants, func(v Variant) bool { return v.Name == name })
}

// linkSiblings has each variant that another names store its tokens. There is a cell for each of the variants, all on one card.
func linkSiblings(cells []*Scenario, variants []Variant, problems *Problems) {
	baselineOf := func(cell *Scenario) *Scenario {
		if i := variantIndex(variants, cell.Score.Sibling()); i >= 0 {
			return cells[i]
		}
		return nil
	}
	for i, cell := range cells {
		ownsKey := func(key string) bool {
			return slices.ContainsFunc(variants[i].Set, func(o Override) bool { return o.Path == key })
		}
		if baselineOf(cell) != cell || ownsKey(againstKey) {
			continue
		}
		// What is said for all variants is meant for the others.
		cell.Score.Against = ""
		cell.Score.Reference = true
		if !ownsKey("gate.require") {
			cell.Gate.Require = slices.DeleteFunc(cell.Gate.Require, func(rule string) bool {
				return strings.HasPrefix(strings.TrimSpace(rule), "fidelity.")
			})
		}
	}
	for _, cell := range cells {
		baseline := baselineOf(cell)
		if baseline == nil {
			continue
		}
		c := checker{cell, problems}
		chain := []string{cell.Variants[0].Name}
		for next := baseline; next != nil && len(chain) <= len(cells); next = baselineOf(next) {
			chain = append(chain, next.Variants[0].Name)
			if next == cell {
				c.require(baseline != cell, againstKey, "names its own variant, %s; name another", chain[0])
				c.require(baseline == cell, againstKey, "goes round in a circle (%s); leave one variant without a baseline", strings.Join(chain, ", "))
				break
			}
		}
		baseline.Score.Reference = true
		c.shareReferenceKeys(baseline)
	}
}

// shareReferenceKeys gives the baseline those that only this cell sets.
func (c checker) shareReferenceKeys(baseline *Scenario) {
	for _, key := range referenceKeys {
		at, given := c.origins[key]
		own := c.override(key)
		if !given || own == baseline.override(key) {
			continue
		}
		if _, alsoGiven := baseline.origins[key]; alsoGiven {
			c.fail(key, "differs from that of the baseline %s, on whose replies it is compared; set it once, for all variants", c.Score.Against)
			continue
		}
		baseline.apply(parseOverrides([]Override{own}, func(string) origin { return at }, c.problems), c.problems)
	}
}
