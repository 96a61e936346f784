package require

import "github.com/servebench/servebench/results"

// AtMost is the rule that a limit amounts to.
func AtMost(figure results.Figure, limit float64) Rule {
	return Rule{Metric: figure.Metric(), operator: "<=", bound: limit, perUnit: 1}
}

// Bound is the rule's operator, and its number in the record's unit.
func (r Rule) Bound() (operator string, bound float64) { return r.operator, r.bound / r.perUnit }

// MetBy judges one value, with no regard to how sure that is.
func (r Rule) MetBy(value float64) bool { return r.judge(value, "").Result == results.Pass }
