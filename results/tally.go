package results

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/io/spill"
)

// Criteria are what a point's requests are judged by.
type Criteria struct {
	// Limits decide which requests count towards goodput, and which figures get a standard error.
	Limits Limits
	// Mix holds the classes that get figures of their own.
	Mix []Class
	// Percentiles are to be stored beside those that have a limit, and those that every point has. Other figures among them are ignored.
	Percentiles []Figure
	// MaxFailureRate is the share of failed requests past which a point is invalid.
	MaxFailureRate float64
	// MaxClientLag is the mean delay, in seconds, that this machine may add without being held to account; zero means none.
	MaxClientLag float64
}

// Tally folds samples into a Point. Add a series' samples in any order, then call
// EndWindow; further series may follow. Its memory does not grow with their number: a few numbers
// for each request go to temporary files, which need no closing.
type Tally struct {
	criteria Criteria
	goodIf   perRequest
	flow     flow
	classes  []classTally

	sent, requests, good int
	// impatient counts the requests that were to hang up and ended first, and untimed the successes among them.
	cancelled, impatient, untimed int
	queued                        runningMean
	failures                      failureCount
	// The timings of measured successes. EndWindow puts the latencies in order of start.
	latencies, ttfts, tpots numbers
	sendLags                numbers
	gaps                    gapPool
	limitedGaps             gapSeries
	input, output           runningMean
	sendLag, readLag, think runningMean
	ranking, overlap        runningMean
	reusable                float64
	cached                  runningMean
	tokenSource             TokenSource
	marks                   markTally
	client                  clientTally
	// unreadable is set once a temporary file has failed, and the figures are lost.
	unreadable error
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
	return &Tally{criteria: criteria, goodIf: criteria.Limits.of("").perRequest(), classes: newClassTallies(criteria)}
}

// Add counts one request.
func (t *Tally) Add(sample *Sample) {
	if sample.Phase != Carried {
		t.sent++
	}
	goodIf, class := t.goodIf, t.classOf(sample)
	if class != nil {
		sample, goodIf = class.add(sample), class.tally.goodIf
	}
	good := sample.OK() && goodIf.keptBy(sample)
	t.flow.add(sample, good)
	t.client.add(sample, goodIf, good)
	if sample.Phase != Measured {
		return
	}
	if sample.Error == ClassHungUp {
		t.cancelled++
		return
	}
	t.requests++
	t.failures.add(sample)
	t.think.add(sample.Think)
	t.overlap.add(sample.Overlap)
	t.sendLag.add(sample.SendLag)
	if sample.SendLag > 0 {
		t.sendLags.Append(sample.SendLag)
	}
	if sample.Impatient {
		t.impatient++
	} else if good {
		t.good++
	}
	if sample.OK() {
		t.addSuccess(sample)
		t.marks.add(sample, class == nil || class.Workload.Stream)
	}
}

func (t *Tally) addTimings(sample *Sample) {
	t.queued.add(sample.Queued)
	t.latencies.Append(sample.Latency)
	if sample.TTFT != nil {
		t.ttfts.Append(*sample.TTFT)
	}
	if sample.Ranking != nil {
		t.ranking.add(*sample.Ranking)
	}
	for _, tpot := range sample.TPOT {
		t.tpots.Append(tpot)
	}
	t.gaps.add(sample.GapsMicros)
	if len(t.goodIf.itl) > 0 {
		t.limitedGaps.add(sample.GapsMicros)
	}
}

func (t *Tally) addSuccess(sample *Sample) {
	if sample.Timed() {
		t.addTimings(sample)
	} else {
		t.untimed++
	}
	t.readLag.add(sample.ReadLag)
	t.input.addCount(sample.InputTokens)
	t.output.addCount(sample.OutputTokens)
	if sample.InputTokens != nil {
		t.cached.addCount(sample.CachedTokens)
		t.reusable += float64(min(sample.ReusableTokens, *sample.InputTokens))
	}
	byExactness := []TokenSource{TokensFromUsage, TokensFromTokenizer, TokensFromChunks}
	if slices.Index(byExactness, sample.TokenSource) > slices.Index(byExactness, t.tokenSource) {
		t.tokenSource = sample.TokenSource
	}
}

// EndWindow closes the series whose samples were just added.
func (t *Tally) EndWindow(window Window) {
	defer spill.Recover(&t.unreadable)
	t.flow.endWindow(window, &t.latencies)
	for _, class := range t.classes {
		class.tally.EndWindow(window)
	}
}

// Point returns the figures so far; the caller names the load. Before EndWindow the
// latest series has timings and counts, but no rates yet.
func (t *Tally) Point() Point {
	var point Point
	if t.unreadable == nil {
		point = t.point()
	}
	if t.unreadable != nil {
		point = Point{Requests: t.requests, Failed: t.failures.total, Sent: t.sent, Windows: slices.Clone(t.flow.windows), InvalidReason: t.unreadable.Error()}
		point.Errors, point.ErrorExamples = t.failures.snapshot()
	}
	return point
}

func (p *Point) lostItsNumbers() bool {
	return strings.HasPrefix(p.InvalidReason, spill.ErrUnreadable.Error())
}

func (t *Tally) point() Point {
	defer spill.Recover(&t.unreadable)
	point := Point{
		Requests: t.requests, Failed: t.failures.total, Sent: t.sent, Attainment: ratio(float64(t.good), float64(t.requests-t.impatient)),
		Cancelled: t.cancelled, Untimed: t.untimed,
		InputTokensMean: t.input.orNil(), OutputTokensMean: t.output.orNil(), ThinkMean: t.think.orZero(),
		TokenSource: t.tokenSource, StdErr: map[Figure]float64{},
		MaxFailureRate: t.criteria.MaxFailureRate,
	}
	// Older releases of vLLM leave the count out where it is zero, so every prompt is in the whole.
	if t.cached.count > 0 {
		point.CacheHitRate = ratio(t.cached.sum, t.input.sum)
	}
	if point.OverlapMean = t.overlap.orZero(); t.reusable > 0 {
		point.IdealCacheHitRate = ratio(t.reusable, t.input.sum)
	}
	if t.requests > 0 {
		point.ClientLag = new(max(t.sendLag.orZero(), t.readLag.orZero(), t.flow.wakeLag.orZero(), t.client.idle/float64(t.requests)))
	}
	if t.queued.sum > 0 {
		point.QueuedMean = t.queued.orNil()
	}
	point.Errors, point.ErrorExamples = t.failures.snapshot()
	point.LatencyDrift, point.Drifting = drift(columnOf(&t.latencies))
	point.LatencyTenths = tenthsOf(columnOf(&t.latencies))
	t.describeTimings(&point)
	if point.RankingMean = t.ranking.orNil(); point.RankingMean != nil {
		point.RankingShare = ratio(*point.RankingMean, *point.LatencyMean)
	}
	t.flow.describe(&point)
	if point.OfferedRate != nil {
		point.SendLagP99 = t.sendLagP99()
	}
	t.describeClasses(&point)
	t.marks.describe(&point, t.criteria.Limits)
	point.ClientError = t.clientError(&point)
	point.shareIdleness()
	point.ClientTooSlow, point.ClientStall = t.tooSlow(&point) != "", t.stall(&point)
	point.CutShort = len(point.Windows) > 0 && !slices.ContainsFunc(point.Windows, func(w Window) bool { return !w.CutShort })
	point.InvalidReason = t.invalidReason(&point)
	point.Valid = point.InvalidReason == ""
	point.judgeClasses()
	return point
}

func (t *Tally) describeTimings(point *Point) {
	named := slices.AppendSeq(slices.Clone(t.criteria.Percentiles), maps.Keys(t.criteria.Limits))
	for timing, values := range map[*Timing]*numbers{latency: &t.latencies, ttft: &t.ttfts, tpot: &t.tpots, itl: spill.Of(t.limitedGaps.seconds)} {
		sorted := spill.Sorted(values)
		t.describeErrors(point, timing, columnOf(values), sorted)
		statistic := statisticsOfSorted(sorted)
		if timing == itl {
			// Its errors rest on some of the gaps, and its figures on all.
			sorted = spill.Sorted(&t.gaps.long)
			statistic = t.gaps.statistics(sorted)
		}
		if t.marks.hides(timing) {
			statistic = statisticsOf(nil)
		}
		for _, figure := range append(timing.Figures(), named...) {
			if m := figure.Metric(); m.Timing == timing && m.Class == "" {
				point.SetFigure(figure, statistic(m.Percentile))
			}
		}
		sorted.Clear()
	}
}

// describeErrors gives a standard error to the mean latency and to each figure with a limit.
func (t *Tally) describeErrors(point *Point, timing *Timing, values column, sorted *numbers) {
	arrivals := columnOf(&t.flow.backlog.gaps)
	for _, figure := range append(slices.Collect(maps.Keys(t.criteria.Limits)), MeanLatency) {
		m := figure.Metric()
		if m.Timing != timing || m.Class != "" || values.len() < 2 {
			continue
		}
		switch {
		case m.Percentile > 0:
			point.StdErr[figure] = percentileError(values, arrivals, sorted, m.Percentile, t.criteria.Limits[figure])
		case figure == MeanLatency && len(t.classes) > 0:
			point.StdErr[figure] = max(t.errorWithinClasses(), swingError(values, arrivals))
		default:
			point.StdErr[figure] = standardError(values, arrivals)
		}
	}
}

// sendLagP99 also counts the requests that went out on time, whose lags are not kept.
func (t *Tally) sendLagP99() *float64 {
	if t.requests == 0 {
		return nil
	}
	late := spill.Sorted(&t.sendLags)
	defer late.Clear()
	punctual := t.requests - late.Len()
	ranked := func(rank int) float64 {
		if rank < punctual {
			return 0
		}
		return late.At(rank - punctual)
	}
	return new(spill.Percentile(t.requests, ranked, 99))
}
