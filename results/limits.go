package results

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Figure names a point's figure that can have a limit, by its key in the record: latency,
// ttft or tpot, followed by _mean, _p50, _p90 or _p99.
type Figure string

// MeanLatency is the figure behind throughput_3p7s.
const MeanLatency Figure = "latency_mean"

// These can have no limit, but have a standard error.
const (
	Throughput  Figure = "throughput"
	OfferedRate Figure = "offered_rate"
)

// Figures lists every Figure.
func Figures() []Figure { return slices.Sorted(maps.Keys(new(Point).figures())) }

func (p *Point) figures() map[Figure]*float64 {
	return map[Figure]*float64{
		MeanLatency: p.LatencyMean, "latency_p50": p.LatencyP50, "latency_p90": p.LatencyP90, "latency_p99": p.LatencyP99,
		"ttft_mean": p.TTFTMean, "ttft_p50": p.TTFTP50, "ttft_p90": p.TTFTP90, "ttft_p99": p.TTFTP99,
		"tpot_mean": p.TPOTMean, "tpot_p50": p.TPOTP50, "tpot_p90": p.TPOTP90, "tpot_p99": p.TPOTP99,
	}
}

// Figure returns a figure by its name; nil if it was not measured.
func (p *Point) Figure(name Figure) *float64 { return p.figures()[name] }

// parts gives the timing, and the percentile or zero for the mean.
func (f Figure) parts() (timing string, percentile float64) {
	timing, statistic, _ := strings.Cut(string(f), "_")
	percentile, _ = strconv.ParseFloat(strings.TrimPrefix(statistic, "p"), 64)
	return timing, percentile
}

// Limits gives the most seconds allowed for each figure. They must all hold together.
type Limits map[Figure]float64

// String lists the limits, as in "3.7 s" for the mean latency or "3.7 s and ttft_p99 0.5 s".
func (l Limits) String() string {
	var parts []string
	for _, figure := range slices.Sorted(maps.Keys(l)) {
		parts = append(parts, strings.TrimPrefix(fmt.Sprintf("%s %g s", figure, l[figure]), string(MeanLatency)+" "))
	}
	return strings.Join(parts, " and ")
}

// Usage is the largest share of its limit that any of the point's figures takes, with its
// standard error: the point is within the limits up to 1. ok is false if a figure is missing.
func (l Limits) Usage(point *Point) (usage, stdErr float64, ok bool) {
	for _, figure := range slices.Sorted(maps.Keys(l)) {
		value := point.Figure(figure)
		if value == nil {
			return 0, 0, false
		}
		if share := *value / l[figure]; share >= usage {
			usage, stdErr = share, point.StdErr[figure]/l[figure]
		}
	}
	return usage, stdErr, true
}

// keptBy reports a valid point that kept up with its load within every limit.
func (l Limits) keptBy(point *Point) bool {
	usage, _, measured := l.Usage(point)
	return point.Valid && !point.Overloaded && measured && usage <= 1
}

// LeastRequests is how many requests it takes to bound the highest percentile among the
// limits: with that many, the slowest lies beyond it 95% of the time.
func (l Limits) LeastRequests() int {
	least := 1
	for figure := range l {
		_, percentile := figure.parts()
		least = max(least, map[float64]int{50: 5, 90: 29, 99: 299}[percentile])
	}
	return least
}

// perRequest holds the tightest limit on each timing; zero means none. A request that
// keeps them all counts towards goodput.
type perRequest struct{ latency, ttft, tpot float64 }

func (l Limits) perRequest() perRequest {
	tightest := map[string]float64{}
	for figure, limit := range l {
		if timing, _ := figure.parts(); tightest[timing] == 0 || limit < tightest[timing] {
			tightest[timing] = limit
		}
	}
	return perRequest{tightest["latency"], tightest["ttft"], tightest["tpot"]}
}

func (p perRequest) keptBy(sample *Sample) bool {
	return (p.latency == 0 || sample.Latency <= p.latency) &&
		(p.ttft == 0 || sample.TTFT != nil && *sample.TTFT <= p.ttft) &&
		(p.tpot == 0 || !sample.hidesTPOT() && (len(sample.TPOT) == 0 || slices.Max(sample.TPOT) <= p.tpot))
}
