package live

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/require"
	"github.com/servebench/servebench/results"
)

const (
	// Each character of a trend is the latest value of trendTicks.
	trendTicks  = 2
	trendLevels = "▁▂▃▄▅▆▇█"

	failureRate results.Figure = "failure_rate"
)

// board chooses the figures, and keeps their trends.
type board struct {
	// criteria make a tally give them all.
	criteria results.Criteria
	rows     []*row
	ticks    int
}

type row struct {
	metric results.Metric
	rules  []require.Rule
	// of, if set, gives a figure of the moment, and not of the stretch.
	of func(state) *float64
	// shown is set by the first value, since a server or a load may never give one.
	shown bool
	// history has NaN where there was no value.
	history []float64
}

// newBoard puts first the figures that have a bound.
func newBoard(criteria results.Criteria, rules []require.Rule) *board {
	b := &board{criteria: criteria}
	var limits []require.Rule
	for _, figure := range slices.Sorted(maps.Keys(criteria.Limits)) {
		limits = append(limits, require.AtMost(figure, criteria.Limits[figure]))
	}
	for _, rule := range slices.Concat(limits, rules) {
		if isLive(rule.Metric) {
			r := b.row(rule.Metric)
			r.rules, r.shown = append(r.rules, rule), rule.Metric.Timing != nil
		}
	}
	b.row(results.Throughput.Metric())
	b.row(results.Figure("output_tokens_per_second").Metric())
	b.row(results.Metric{Name: "requests_in_flight", Label: "in flight"}).of = func(s state) *float64 { return s.inFlight }
	b.row(failureRate.Metric())
	b.row(results.Metric{Name: "engine_queue", Label: "engine queue"}).of = func(s state) *float64 { return s.engine.WaitingMean }
	b.row(results.Figure("latency_p50").Metric())
	b.row(results.Figure("latency_p99").Metric())
	b.criteria.Percentiles = nil
	for _, r := range b.rows {
		b.criteria.Percentiles = append(b.criteria.Percentiles, r.metric.Name)
	}
	return b
}

// isLive reports a figure that means the same over a few seconds as over a whole point.
func isLive(m results.Metric) bool {
	own := results.Figure(strings.TrimPrefix(string(m.Name), m.Class+"."))
	isRate := slices.Contains([]results.Unit{results.RequestsPerSecond, results.TokensPerSecond, results.InputsPerSecond}, m.Unit)
	isShare := own == failureRate || own == "attainment" || m.Unit == results.Share && m.Better != 0
	return m.Source == results.FromPoint && (m.Timing != nil || isRate || isShare)
}

func (b *board) row(metric results.Metric) *row {
	if at := slices.IndexFunc(b.rows, func(r *row) bool { return r.metric.Name == metric.Name }); at >= 0 {
		return b.rows[at]
	}
	metric.Label = strings.Replace(metric.Label, string(failureRate), "failures", 1)
	b.rows = append(b.rows, &row{metric: metric})
	return b.rows[len(b.rows)-1]
}

// reading is a row at one tick.
type reading struct {
	*row
	value *float64
	// rule is one that applies to the present load: a broken one, if there is any.
	rule   *require.Rule
	broken bool
}

func (b *board) read(now state) (readings []reading) {
	for _, r := range b.rows {
		one := reading{row: r}
		if r.of != nil {
			one.value = r.of(now)
		} else {
			one.value = now.point.Figure(r.metric.Name)
		}
		one.judge(now.load, b.criteria.MaxFailureRate)
		if b.ticks%trendTicks == 0 {
			r.history = append(r.history[max(len(r.history)+1-progress.TrendLength, 0):], 0)
		}
		r.history[len(r.history)-1] = *cmp.Or(one.value, new(math.NaN()))
		if r.shown = r.shown || one.value != nil; r.shown {
			readings = append(readings, one)
		}
	}
	b.ticks++
	return readings
}

func (r *reading) judge(at load, maxFailureRate float64) {
	rules := r.rules
	if r.metric.Name == failureRate && r.value != nil && *r.value > maxFailureRate {
		rules = append(slices.Clip(rules), require.AtMost(failureRate, maxFailureRate))
	}
	for i, rule := range rules {
		if rule.Phase > 0 && rule.Phase != at.phase || rule.At > 0 && rule.At != at.level() {
			continue
		}
		if broken := r.value != nil && !rule.MetBy(*r.value); r.rule == nil || broken && !r.broken {
			r.rule, r.broken = &rules[i], broken
		}
	}
}

func figuresOf(trouble string, readings []reading) (figures []progress.Figure) {
	if trouble != "" {
		figures = append(figures, progress.Figure{Label: trouble, Broken: true})
	}
	for _, r := range readings {
		figure := progress.Figure{Label: r.metric.Label, Value: "-", Broken: r.broken, Trend: trendOf(r.history)}
		if r.value != nil {
			figure.Value = quantity(*r.value, r.metric.Unit)
		}
		if r.rule != nil {
			operator, bound := r.rule.Bound()
			figure.Bound = map[byte]string{'<': "limit ", '>': "at least ", '=': "required "}[operator[0]] + quantity(bound, r.metric.Unit)
		}
		figures = append(figures, figure)
	}
	return figures
}

// trendOf scales from zero, so that noise stays flat.
func trendOf(history []float64) string {
	levels, highest := []rune(trendLevels), math.SmallestNonzeroFloat64
	for _, value := range history {
		if value > highest {
			highest = value
		}
	}
	var trend []rune
	for _, value := range history {
		level := ' '
		if value >= 0 {
			level = levels[int(math.Round(value/highest*float64(len(levels)-1)))]
		}
		trend = append(trend, level)
	}
	return string(trend)
}

func quantity(value float64, unit results.Unit) string {
	switch {
	case unit == results.Seconds && value < 0.9995:
		return threeDigits(value*1000) + "ms"
	case unit == results.Seconds:
		return threeDigits(value) + "s"
	case unit == results.Share:
		return threeDigits(value*100) + "%"
	case unit == results.RequestsPerSecond:
		unit = "req/s"
	}
	return strings.TrimSpace(threeDigits(value) + " " + string(unit))
}

func threeDigits(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}
