package results

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Criteria are what a point's requests are judged by.
type Criteria struct {
	// Latency is the limit that one request must meet to count towards goodput; zero means none.
	Latency float64
	// MaxFailureRate is the share of failed requests past which a point is invalid.
	MaxFailureRate float64
}

// Tally folds samples into a Point. Add a series' samples in any order, then call
// EndWindow; further series may follow. It keeps a few numbers for each request.
type Tally struct {
	criteria Criteria
	sent     int
	// open holds the successes of the series being added, until its window is known.
	open    []span
	windows []Window

	seconds, completed, completedGood, tokens float64
	tokensUnknown                             bool

	failures                 failureCount
	requests, good           int
	latencies, ttfts, tpots  []float64
	gaps                     gapPool
	input, output            runningMean
	cached, promptsWithCache float64
	tokenSource              TokenSource
}

type span struct {
	start, latency float64
	tokens         int32 // negative when unknown
	measured, good bool
}

type runningMean struct{ sum, count float64 }

func (m *runningMean) add(value *int) {
	if value != nil {
		m.sum += float64(*value)
		m.count++
	}
}

// NewTally returns an empty tally.
func NewTally(criteria Criteria) *Tally { return &Tally{criteria: criteria} }

// Add counts one request.
func (t *Tally) Add(sample *Sample) {
	t.sent++
	measured := sample.Phase == Measured
	if measured {
		t.requests++
		t.failures.add(sample)
	}
	if !sample.OK() {
		return
	}
	success := span{start: sample.Start, latency: sample.Latency, tokens: -1, measured: measured, good: t.criteria.met(sample)}
	if sample.OutputTokens != nil {
		success.tokens = int32(*sample.OutputTokens)
	}
	t.open = append(t.open, success)
	if measured {
		t.addMeasuredSuccess(sample, success.good)
	}
}

func (c Criteria) met(sample *Sample) bool {
	return c.Latency == 0 || sample.Latency <= c.Latency
}

func (t *Tally) addMeasuredSuccess(sample *Sample, good bool) {
	if good {
		t.good++
	}
	if sample.TTFT != nil {
		t.ttfts = append(t.ttfts, *sample.TTFT)
	}
	t.tpots = append(t.tpots, sample.TPOT...)
	t.gaps.add(sample.GapsMicros)
	t.input.add(sample.InputTokens)
	t.output.add(sample.OutputTokens)
	if sample.CachedTokens != nil && sample.InputTokens != nil {
		t.cached += float64(*sample.CachedTokens)
		t.promptsWithCache += float64(*sample.InputTokens)
	}
	byExactness := []TokenSource{TokensFromUsage, TokensFromTokenizer, TokensFromChunks}
	if slices.Index(byExactness, sample.TokenSource) > slices.Index(byExactness, t.tokenSource) {
		t.tokenSource = sample.TokenSource
	}
}

// EndWindow closes the series whose samples were just added. A request that
// straddles an edge of the window counts by its share of time inside.
func (t *Tally) EndWindow(window Window) {
	slices.SortFunc(t.open, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for _, success := range t.open {
		if success.measured {
			t.latencies = append(t.latencies, success.latency)
		}
		share := success.shareInside(window)
		if share == 0 {
			continue
		}
		t.completed += share
		if success.good {
			t.completedGood += share
		}
		t.tokens += share * float64(success.tokens)
		t.tokensUnknown = t.tokensUnknown || success.tokens < 0
	}
	t.open = nil
	t.seconds += window.Close - window.Open
	t.windows = append(t.windows, window)
}

func (s span) shareInside(window Window) float64 {
	if s.latency <= 0 {
		if s.start >= window.Open && s.start < window.Close {
			return 1
		}
		return 0
	}
	return max(0, min(s.start+s.latency, window.Close)-max(s.start, window.Open)) / s.latency
}

// Point returns the figures of the windows ended so far. The caller names the load.
func (t *Tally) Point() Point {
	point := Point{
		Requests: t.requests, Failed: t.failures.total, Sent: t.sent, Windows: slices.Clone(t.windows),
		Throughput: ratio(t.completed, t.seconds), Goodput: ratio(t.completedGood, t.seconds),
		Attainment:      ratio(float64(t.good), float64(t.requests)),
		InputTokensMean: ratio(t.input.sum, t.input.count), OutputTokensMean: ratio(t.output.sum, t.output.count),
		TokenSource: t.tokenSource, CacheHitRate: ratio(t.cached, t.promptsWithCache),
		LatencyStdErr: standardError(t.latencies),
	}
	point.Errors, point.ErrorExamples = t.failures.snapshot()
	if !t.tokensUnknown {
		point.OutputTokensPerSecond = ratio(t.tokens, t.seconds)
	}
	point.LatencyDrift, point.Drifting = drift(t.latencies)
	point.LatencyMean, point.LatencyP50, point.LatencyP90, point.LatencyP99 = spreadOf(slices.Clone(t.latencies)).figures()
	point.TTFTMean, point.TTFTP50, point.TTFTP90, point.TTFTP99 = spreadOf(t.ttfts).figures()
	point.TPOTMean, point.TPOTP50, point.TPOTP90, point.TPOTP99 = spreadOf(t.tpots).figures()
	point.ITLMean, point.ITLP50, point.ITLP90, point.ITLP99 = t.gaps.spread().figures()
	point.InvalidReason = t.invalidReason(&point)
	point.Valid = point.InvalidReason == ""
	return point
}

func (s spread) figures() (mean, p50, p90, p99 *float64) { return s.mean, s.p50, s.p90, s.p99 }

func (t *Tally) invalidReason(point *Point) string {
	switch {
	case point.Errors[ClassClient] > 0:
		return "this machine, not the server, could not send every request: " + point.ErrorExamples[ClassClient]
	case point.Requests == 0 || point.Throughput == nil && point.Failed == 0:
		return "no request was measured"
	case point.Failed == point.Requests || float64(point.Failed)/float64(point.Requests) > t.criteria.MaxFailureRate:
		return describeFailures(point.Failed, point.Requests, point.Errors, point.ErrorExamples)
	}
	return ""
}

// failureCount counts failures by class and keeps the first message of each.
type failureCount struct {
	total    int
	classes  map[ErrorClass]int
	examples map[ErrorClass]string
}

func (f *failureCount) add(sample *Sample) {
	if sample.OK() {
		return
	}
	if f.classes == nil {
		f.classes, f.examples = map[ErrorClass]int{}, map[ErrorClass]string{}
	}
	if f.classes[sample.Error] == 0 {
		f.examples[sample.Error] = sample.Detail
	}
	f.classes[sample.Error]++
	f.total++
}

func (f *failureCount) snapshot() (map[ErrorClass]int, map[ErrorClass]string) {
	classes := map[ErrorClass]int{}
	maps.Copy(classes, f.classes)
	return classes, maps.Clone(f.examples)
}

func describeFailures(failed, requests int, classes map[ErrorClass]int, examples map[ErrorClass]string) string {
	text := fmt.Sprintf("%d of %d requests failed", failed, requests)
	if len(classes) == 0 {
		return text
	}
	commonest := slices.MaxFunc(slices.Sorted(maps.Keys(classes)), func(a, b ErrorClass) int {
		return cmp.Compare(classes[a], classes[b])
	})
	return fmt.Sprintf("%s, %d as %s (%s)", text, classes[commonest], commonest, examples[commonest])
}
