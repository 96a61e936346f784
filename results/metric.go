package results

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/suggest"
)

// Figure is the name of a Metric, and its key in the record.
type Figure string

// The figures that the statistics themselves rest on. MeanLatency is the one behind throughput_3p7s.
const (
	MeanLatency Figure = "latency_mean"
	Throughput  Figure = "throughput"
	OfferedRate Figure = "offered_rate"
	// These two are times of the server, and not of a request.
	LongestOutage Figure = "longest_outage_seconds"
	Recovery      Figure = "recovery_seconds"
)

// TokensPerUser is 1 / tpot_mean, so a floor on it is a limit on that.
const TokensPerUser Figure = "output_tokens_per_second_per_user"

// Unit is what a metric is measured in. It is empty for counts and other plain numbers.
type Unit string

// The units. A Share is at most 1.
const (
	Seconds           Unit = "s"
	Share             Unit = "share"
	RequestsPerSecond Unit = "requests/s"
	TokensPerSecond   Unit = "tokens/s"
	InputsPerSecond   Unit = "inputs/s"
	Tokens            Unit = "tokens"
	Bytes             Unit = "bytes"
	Joules            Unit = "J"
)

// Direction says which way a metric is better. The gate and history follow only those that have one.
type Direction int

// The zero Direction is that of a metric that only describes a run.
const (
	Higher Direction = iota + 1
	Lower
)

// Source is the part of a record that holds a metric.
type Source int

// A metric has a value at each point, or else one for the run.
const (
	FromPoint  Source = iota + 1
	FromSweep         // the answer that is read off the points
	FromStress        // the last attempt of the stress check
	FromRun
)

// Metric is a number that a run measured, and that limits, requirements, comparisons and exports can name.
type Metric struct {
	Name Figure
	// Label stands in a sentence, as "p95 TTFT" does.
	Label  string
	Unit   Unit
	Better Direction
	Source Source
	// Class is set for a figure of one class of a mix, such as chat.ttft_p95.
	Class string
	// Timing is set for the mean or a percentile of one. Percentile is zero for the mean.
	Timing     *Timing
	Percentile float64
	// BenchmarkUnit is set for a metric that is exported to benchmark trackers. It is its unit in Go's benchmark format.
	BenchmarkUnit string

	ofPoint  func(*Point) *float64
	ofRecord func(*Record) *float64
	// field is where a point keeps a timing's figure, unless that is in its Percentiles.
	field func(*Point) **float64
	// derived says that no field holds it, since it follows from the point's other figures.
	derived bool
}

// Metrics lists the table of metrics. Percentiles that not every point stores are metrics too, and are not listed.
func Metrics() []Metric { return slices.Clone(metrics) }

var metricsByName = func() map[Figure]Metric {
	byName := map[Figure]Metric{}
	for _, m := range metrics {
		byName[m.Name] = m
	}
	return byName
}()

// Metric describes the figure. Of an unknown one it has only the name, and no Source.
func (f Figure) Metric() Metric {
	if m, listed := metricsByName[f]; listed {
		return m
	}
	if m, found := classMetric(f); found {
		return m
	}
	timing, percentile := parsePercentile(f)
	if timing == nil || percentile <= 0 || percentile >= 100 || timing.Figure(percentile) != f {
		return Metric{Name: f, Label: string(f)}
	}
	m := timing.metric(percentile)
	m.Source = FromPoint
	m.BenchmarkUnit = strings.ReplaceAll(string(f), "_p", "-p") + "-sec/op"
	return m
}

// FindMetric looks up a name that a user gave. Its error lists the metrics that suit.
func FindMetric(name string, suits func(Metric) bool) (Metric, error) {
	m := Figure(name).Metric()
	if m.Source != 0 && suits(m) {
		return m, nil
	}
	if timing, percentile := parsePercentile(m.Name); timing != nil && (percentile <= 0 || percentile >= 100) {
		return m, fmt.Errorf("unknown metric %q; a percentile lies above 0 and below 100, and 99.9 is written %s", name, timing.Figure(99.9))
	} else if timing != nil && m.Source == 0 {
		return m, fmt.Errorf("unknown metric %q; did you mean %s?", name, timing.Figure(percentile))
	}
	var names []string
	for _, other := range metrics {
		if suits(other) {
			names = append(names, string(other.Name))
		}
	}
	slices.Sort(names)
	choices := "The metrics are " + strings.Join(names, ", ") + ", and any other percentile of latency, ttft, tpot or itl, such as ttft_p99_9"
	if m.Source != 0 {
		return m, fmt.Errorf("the metric %s cannot be used here. %s", name, choices)
	}
	nearest, alike := suggest.Nearest(name, names)
	if class, own, found := strings.Cut(name, "."); found && CheckClassName(class) == nil {
		if meant, ownAlike := suggest.Nearest(own, names); ownAlike && (!alike || !strings.Contains(nearest, ".")) {
			nearest = string(Figure(meant).In(class))
		}
	}
	return m, fmt.Errorf("unknown metric %.80q; did you mean %s? %s", name, nearest, choices)
}

// Statistic is "mean" or a percentile, such as "p99.9", for a figure of a timing.
func (m Metric) Statistic() string {
	if m.Percentile == 0 {
		return "mean"
	}
	return "p" + strconv.FormatFloat(m.Percentile, 'f', -1, 64)
}

// Figure returns one of the point's figures by its name; nil if it was not measured.
func (p *Point) Figure(name Figure) *float64 {
	if read := name.Metric().ofPoint; read != nil {
		return read(p)
	}
	return nil
}

// Figure returns a figure of the whole run by its name; nil if it was not measured.
func (r *Record) Figure(name Figure) *float64 {
	if read := name.Metric().ofRecord; read != nil {
		return read(r)
	}
	return nil
}
