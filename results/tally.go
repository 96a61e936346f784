package results

import (
	"cmp"
	"maps"
	"slices"
)

// Criteria are what a point's requests are judged by.
type Criteria struct {
	// Limits decide which requests count towards goodput, and which figures get a standard error.
	Limits Limits
	// Percentiles are to be stored beside those that have a limit, and those that every point has. Other figures among them are ignored.
	Percentiles []Figure
	// MaxFailureRate is the share of failed requests past which a point is invalid.
	MaxFailureRate float64
	// MaxClientLag is the mean delay, in seconds, that this machine may add whatever the latency; zero means 10 ms.
	MaxClientLag float64
}

// Tally folds samples into a Point. Add a series' samples in any order, then call
// EndWindow; further series may follow. It keeps a few numbers for each request.
type Tally struct {
	criteria Criteria
	goodIf   perRequest
	flow     flow

	sent, requests, good int
	failures             failureCount
	// The timings of measured successes. EndWindow puts the latencies in order of start.
	latencies, ttfts, tpots []float64
	sendLags                []float64
	gaps                    gapPool
	limitedGaps             gapSeries
	input, output           runningMean
	sendLag, readLag, think runningMean
	ranking                 runningMean
	cached, cacheable       float64
	tokenSource             TokenSource
	marks                   markTally
}

type runningMean struct{ sum, count float64 }

func (m *runningMean) add(value float64) { m.sum, m.count = m.sum+value, m.count+1 }

func (m *runningMean) addCount(value *int) {
	if value != nil {
		m.add(float64(*value))
	}
}

func (m *runningMean) orNil() *float64 { return ratio(m.sum, m.count) }
func (m *runningMean) orZero() float64 { return m.sum / cmp.Or(m.count, 1) }

// NewTally returns an empty tally.
func NewTally(criteria Criteria) *Tally {
	return &Tally{criteria: criteria, goodIf: criteria.Limits.perRequest()}
}

// Add counts one request.
func (t *Tally) Add(sample *Sample) {
	if sample.Phase != Carried {
		t.sent++
	}
	good := sample.OK() && t.goodIf.keptBy(sample)
	t.flow.add(sample, good)
	if sample.Phase != Measured {
		return
	}
	t.requests++
	t.failures.add(sample)
	t.think.add(sample.Think)
	t.sendLag.add(sample.SendLag)
	if sample.SendLag > 0 {
		t.sendLags = append(t.sendLags, sample.SendLag)
	}
	if good {
		t.good++
	}
	if sample.OK() {
		t.addSuccess(sample)
	}
}

func (t *Tally) addSuccess(sample *Sample) {
	t.latencies = append(t.latencies, sample.Latency)
	if sample.TTFT != nil {
		t.ttfts = append(t.ttfts, *sample.TTFT)
	}
	if sample.Ranking != nil {
		t.ranking.add(*sample.Ranking)
	}
	t.tpots = append(t.tpots, sample.TPOT...)
	t.gaps.add(sample.GapsMicros)
	if len(t.goodIf.itl) > 0 {
		t.limitedGaps.add(sample.GapsMicros)
	}
	t.marks.add(sample)
	t.readLag.add(sample.ReadLag)
	t.input.addCount(sample.InputTokens)
	t.output.addCount(sample.OutputTokens)
	if sample.CachedTokens != nil && sample.InputTokens != nil {
		t.cached += float64(*sample.CachedTokens)
		t.cacheable += float64(*sample.InputTokens)
	}
	byExactness := []TokenSource{TokensFromUsage, TokensFromTokenizer, TokensFromChunks}
	if slices.Index(byExactness, sample.TokenSource) > slices.Index(byExactness, t.tokenSource) {
		t.tokenSource = sample.TokenSource
	}
}

// EndWindow closes the series whose samples were just added.
func (t *Tally) EndWindow(window Window) {
	byStart := t.flow.endWindow(window)
	copy(t.latencies[len(t.latencies)-len(byStart):], byStart)
}

// Point returns the figures so far; the caller names the load. Before EndWindow the
// latest series has timings and counts, but no rates yet.
func (t *Tally) Point() Point {
	point := Point{
		Requests: t.requests, Failed: t.failures.total, Sent: t.sent, Attainment: ratio(float64(t.good), float64(t.requests)),
		InputTokensMean: t.input.orNil(), OutputTokensMean: t.output.orNil(), ThinkMean: t.think.orZero(),
		TokenSource: t.tokenSource, CacheHitRate: ratio(t.cached, t.cacheable), StdErr: t.standardErrors(),
		MaxFailureRate: t.criteria.MaxFailureRate,
	}
	if t.requests > 0 {
		point.ClientLag = new(max(t.sendLag.orZero(), t.readLag.orZero(), t.flow.wakeLag.orZero()))
	}
	point.Errors, point.ErrorExamples = t.failures.snapshot()
	point.LatencyDrift, point.Drifting = drift(t.latencies)
	point.LatencyTenths = tenthsOf(t.latencies)
	t.describeTimings(&point)
	if point.RankingMean = t.ranking.orNil(); point.RankingMean != nil {
		point.RankingShare = ratio(*point.RankingMean, *point.LatencyMean)
	}
	t.flow.describe(&point)
	if point.OfferedRate != nil {
		punctual := make([]float64, t.requests-len(t.sendLags))
		point.SendLagP99 = percentile(append(punctual, t.sendLags...), 99)
	}
	t.marks.describe(&point, t.criteria.Limits)
	point.ClientTooSlow, point.ClientStall = t.tooSlow(&point), t.stall(&point)
	point.CutShort = len(point.Windows) > 0 && !slices.ContainsFunc(point.Windows, func(w Window) bool { return !w.CutShort })
	point.InvalidReason = t.invalidReason(&point)
	point.Valid = point.InvalidReason == ""
	return point
}

func (t *Tally) describeTimings(point *Point) {
	measured := map[*Timing]statistics{latency: statisticsOf(t.latencies), ttft: statisticsOf(t.ttfts), tpot: statisticsOf(t.tpots), itl: t.gaps.statistics()}
	named := slices.AppendSeq(slices.Clone(t.criteria.Percentiles), maps.Keys(t.criteria.Limits))
	for timing, statistic := range measured {
		if t.marks.hides(timing) {
			statistic = statisticsOf(nil)
		}
		for _, figure := range append(timing.Figures(), named...) {
			if m := figure.Metric(); m.Timing == timing {
				point.SetFigure(figure, statistic(m.Percentile))
			}
		}
	}
}

func (t *Tally) standardErrors() map[Figure]float64 {
	series := map[*Timing][]float64{latency: t.latencies, ttft: t.ttfts, tpot: t.tpots, itl: t.limitedGaps.seconds}
	byFigure := map[Figure]float64{}
	for _, figure := range append(slices.Collect(maps.Keys(t.criteria.Limits)), MeanLatency) {
		m := figure.Metric()
		estimate := standardError(series[m.Timing], t.flow.backlog.gaps)
		if m.Percentile > 0 {
			estimate = percentileError(series[m.Timing], t.flow.backlog.gaps, m.Percentile, t.criteria.Limits[figure])
		}
		if estimate != nil {
			byFigure[figure] = *estimate
		}
	}
	return byFigure
}
