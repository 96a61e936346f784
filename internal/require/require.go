// Package require owns requirements on a record's figures, such as ttft_p99@8<=500ms.
// A figure that was not measured never meets one.
package require

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/results"
)

// Rule is a parsed requirement.
type Rule struct {
	Text   string
	Metric results.Metric
	// At is a batch size, or a rate in an open loop; zero means every point.
	At float64
	// Phase numbers one from 1. Without it or At, a rule on a run with phases is on all of them together.
	Phase int

	operator, unit string
	// bound is in the unit, of which perUnit make one of the record's.
	bound, perUnit float64
}

// maxAt is the largest batch size, since a search also measures those that its rules name.
const maxAt = 100_000

var syntax = regexp.MustCompile(`^([a-z_][\w.-]*)(?:@(\d+(?:\.\d+)?|phase\d{1,9}))?(<=|>=|==|=|<|>)([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)([a-zµ%/]*)$`)

// splitNumber finds digits that would join when the spaces are taken out.
var splitNumber = regexp.MustCompile(`\d[\s\pZ]+[\d.]|\.[\s\pZ]+\d`)

// Parse reads FIGURE[@LOAD or @phaseN] OPERATOR NUMBER[UNIT].
func Parse(text string) (Rule, error) {
	spelling := strings.NewReplacer("≤", "<=", "≥", ">=", "μ", "µ").Replace(strings.ToLower(text))
	parts := syntax.FindStringSubmatch(strings.Join(strings.Fields(spelling), ""))
	if parts == nil || splitNumber.MatchString(text) {
		return Rule{}, fmt.Errorf("%.80q is not a requirement; write it as throughput_3p7s>=1.3 or ttft_p99@8<=500ms or ttft_p99@phase2<=1s, in quotes for a shell", text)
	}
	rule := Rule{Text: strings.TrimSpace(text), operator: parts[3], unit: parts[5]}
	rule.At, _ = strconv.ParseFloat(parts[2], 64)
	if number, found := strings.CutPrefix(parts[2], "phase"); found {
		rule.Phase, _ = strconv.Atoi(number)
	}
	var err error
	if rule.Metric, err = results.FindMetric(parts[1], func(results.Metric) bool { return true }); err != nil {
		return rule, err
	}
	rule.bound, err = strconv.ParseFloat(parts[4], 64)
	allowed := map[string]float64{"": 1}
	maps.Copy(allowed, unitFactors[rule.Metric.Unit])
	rule.perUnit = allowed[rule.unit]
	switch {
	case err != nil:
		return rule, fmt.Errorf("the number in %q is out of range", text)
	case parts[2] != "" && (rule.Metric.Source != results.FromPoint || rule.At == 0 && rule.Phase == 0):
		return rule, fmt.Errorf("%s has no value at %s; @ takes a batch size, a rate or a phase from phase1 on, and applies only to a metric of each point", rule.Metric.Name, parts[2])
	case rule.At > maxAt:
		return rule, fmt.Errorf("the load after @ is past the limit of %d; name a batch size or rate of the sweep", maxAt)
	case rule.perUnit == 0:
		return rule, fmt.Errorf("%s is not measured in %s; give a plain number%s", rule.Metric.Name, rule.unit, strings.Join(slices.Sorted(maps.Keys(allowed)), ", or "))
	case rule.Metric.Unit == results.Share && rule.unit == "" && rule.bound > 1:
		return rule, fmt.Errorf("%s is a fraction from 0 to 1; write %g%% or %g", rule.Metric.Name, rule.bound, rule.bound/100)
	}
	return rule, nil
}

// unitFactors gives the units that a bound may have, and how many of each make one of the record's.
var unitFactors = map[results.Unit]map[string]float64{
	results.Seconds:           {"s": 1, "ms": 1e3, "us": 1e6, "µs": 1e6, "m": 1.0 / 60},
	results.Share:             {"%": 100},
	results.RequestsPerSecond: {"/s": 1},
	results.TokensPerSecond:   {"/s": 1},
	results.InputsPerSecond:   {"/s": 1},
	results.Bytes:             {"mb": 1e-6, "gb": 1e-9, "mib": 0x1p-20, "gib": 0x1p-30},
}

func (r Rule) isTime() bool { return r.Metric.Unit == results.Seconds }

// onTrouble reports a rule on the failures or outages themselves, which may be judged however many requests failed.
func (r Rule) onTrouble() bool {
	return r.is("failed") || r.is("failure_rate") || r.is(results.LongestOutage) || r.is(results.Recovery)
}

// judgesTroubleOf reports that the rule needs no more of an invalid phase, or run of phases, than its failures.
func (r Rule) judgesTroubleOf(p *results.Point) bool {
	return r.onTrouble() && (p.Phase > 0 || p.Arrival == results.ArrivalPhases) && !p.ClientAtFault() && !p.EndedSweep
}

// Bounded says which failures of a whole run of phases the rules set a bound of their own to.
func Bounded(rules []Rule) (bounded results.BoundedFailures) {
	for _, r := range rules {
		if r.Phase == 0 && r.At == 0 && r.Metric.Class == "" && r.operator[0] == '<' {
			bounded.All = bounded.All || r.is("failed") || r.is("failure_rate")
			bounded.InOutages = bounded.InOutages || r.is(results.LongestOutage)
		}
	}
	return bounded
}

// NeedsTimeline reports a rule on outages, recovery or creep.
func (r Rule) NeedsTimeline() bool {
	return r.is(results.LongestOutage) || r.is(results.Recovery) || strings.HasPrefix(string(r.Metric.Name), "creep.")
}

// is reports that the rule is on a figure, of all requests or of one class.
func (r Rule) is(figure results.Figure) bool { return r.Metric.Name == figure.In(r.Metric.Class) }

// Figures lists those that the rules name.
func Figures(rules []Rule) (figures []results.Figure) {
	for _, rule := range rules {
		figures = append(figures, rule.Metric.Name)
	}
	return figures
}

// ParseAll stops at the first bad requirement.
func ParseAll(texts []string) (rules []Rule, err error) {
	for _, text := range texts {
		rule, err := Parse(text)
		if err != nil {
			return nil, err
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// BatchSizes lists those that the rules name, each once.
func BatchSizes(rules []Rule) (sizes []int) {
	for _, rule := range rules {
		if size := int(rule.At); rule.At > 0 && float64(size) == rule.At && !slices.Contains(sizes, size) {
			sizes = append(sizes, size)
		}
	}
	return sizes
}

// margin is how far a value is on the allowed side of the bound.
func (r Rule) margin(value float64) float64 {
	// Twelve digits undo the rounding of a change of unit.
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value*r.perUnit, 'g', 12, 64), 64)
	switch r.operator[0] {
	case '<':
		return r.bound - value
	case '>':
		return value - r.bound
	}
	return -math.Abs(value - r.bound)
}

func (r Rule) judge(value float64, where string) results.Requirement {
	checked := results.Requirement{Text: r.Text, Result: results.Fail, Value: &value}
	if margin := r.margin(value); margin > 0 || margin == 0 && strings.Contains(r.operator, "=") {
		checked.Result = results.Pass
	}
	// 12345 tokens a second need no exponent, and a value must never look equal to a bound that it misses.
	digits := min(max(4, len(fmt.Sprintf("%.0f", math.Abs(value*r.perUnit)))), 12)
	for digits < 12 && r.margin(value) != 0 && fmt.Sprintf("%.*g", digits, value*r.perUnit) == fmt.Sprintf("%.*g", digits, r.bound) {
		digits++
	}
	unit := r.unit
	if unit == "" && r.isTime() {
		unit = "s"
	}
	checked.Detail = strings.Join(strings.Fields(fmt.Sprintf("%.*g %s %s", digits, value*r.perUnit, unit, where)), " ")
	return checked
}

func (r Rule) fail(format string, args ...any) results.Requirement {
	return results.Requirement{Text: r.Text, Result: results.Fail, Detail: fmt.Sprintf(format, args...)}
}
