package monitor

import (
	"math"
	"time"

	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/results"
)

const (
	// engineLead is how much earlier than we do an engine may see a token or a request's end.
	engineLead = 100 * time.Millisecond
	// Past this share of requests that only one side counted, the two sides did not time the same work.
	mostUnmatched = 1.0 / 3
)

// traffic is a series' requests as the client timed them: the warm-up's too, since the engine counts those.
type traffic struct {
	// firstTokens and ends are when the measured requests moved the engine's counters.
	firstTokens, ends span
	// perToken weighs a choice's TPOT by its tokens after the first.
	ttft, tpot, perToken, latency timedSum
	// lastEnd is in seconds from the origin.
	lastEnd float64
}

type timedSum struct {
	results.Total
	longest float64
}

func (t *timedSum) add(seconds, weight float64) {
	t.join(timedSum{results.Total{Seconds: seconds * weight, Count: weight}, seconds})
}

func (t *timedSum) join(other timedSum) {
	t.Seconds, t.Count, t.longest = t.Seconds+other.Seconds, t.Count+other.Count, max(t.longest, other.longest)
}

func (s *span) cover(moment time.Time) {
	if early := moment.Add(-engineLead); s.from.IsZero() || early.Before(s.from) {
		s.from = early
	}
	if moment.After(s.to) {
		s.to = moment
	}
}

// trafficOf is empty where the samples are not at hand.
func trafficOf(run *results.Run, window results.Window) (t traffic) {
	if run == nil {
		return t
	}
	for sample, err := range run.Samples(window.Series) {
		if err != nil {
			return traffic{}
		}
		if sample.Error != results.ClassCancelled {
			t.lastEnd = max(t.lastEnd, sample.Start+sample.Latency)
		}
		if sample.OK() {
			t.add(sample, window)
		}
	}
	return t
}

// add leaves out what no engine sees: the wait to be sent, and the reward model.
func (t *traffic) add(sample *results.Sample, window results.Window) {
	latency := sample.Latency
	if sample.Ranking != nil {
		latency -= *sample.Ranking
	}
	// The engine's counters are compared only while this series has the load, since the next one's requests move them too.
	counted := func(after float64) bool {
		return sample.Start+after >= 0 && (window.Relieved == 0 || sample.Start+after < window.Relieved)
	}
	if sample.TTFT != nil && counted(*sample.TTFT) {
		t.ttft.add(*sample.TTFT-sample.SendLag-sample.Queued, 1)
	}
	if counted(latency) {
		t.latency.add(latency-sample.SendLag-sample.Queued, 1)
		for _, tpot := range sample.TPOT {
			if t.tpot.add(tpot, 1); sample.OutputTokens != nil {
				t.perToken.add(tpot, float64(*sample.OutputTokens)/float64(len(sample.TPOT))-1)
			}
		}
	}
	if sample.Phase == results.Measured {
		if t.ends.cover(moment(window, sample.Start+latency)); sample.TTFT != nil {
			t.firstTokens.cover(moment(window, sample.Start+*sample.TTFT))
		}
	}
}

func moment(window results.Window, seconds float64) time.Time {
	return window.Origin.Add(time.Duration(seconds * float64(time.Second)))
}

// timing picks one of an engine's totals out of a reading.
type timing func(*results.ServerReading) *results.Total

// timed is what a total gained over the given span of each window.
func (all stretches) timed(of timing, during func(stretch) span) *results.Total {
	part := func(pick func(*results.Total) *float64) *float64 {
		return all.counted(during, func(r results.Reading) *float64 {
			if total := of(r.Server); total != nil {
				return pick(total)
			}
			return nil
		})
	}
	seconds, count := part(func(t *results.Total) *float64 { return &t.Seconds }), part(func(t *results.Total) *float64 { return &t.Count })
	if seconds == nil || count == nil || *count == 0 {
		return nil
	}
	return &results.Total{Seconds: *seconds, Count: *count}
}

func meanOf(total *results.Total) *float64 {
	if total == nil {
		return nil
	}
	return quotient(&total.Seconds, &total.Count)
}

// addTimings gives the engine's means for the measured requests, and compares both sides' means for whole series.
func addTimings(usage *results.ServerUsage, windows stretches) {
	var ours traffic
	for _, s := range windows {
		ours.ttft.join(s.traffic.ttft)
		ours.tpot.join(s.traffic.tpot)
		ours.perToken.join(s.traffic.perToken)
		ours.latency.join(s.traffic.latency)
	}
	firstTokens := func(s stretch) span { return s.orWindow(s.traffic.firstTokens) }
	ends := func(s stretch) span { return s.orWindow(s.traffic.ends) }
	// share is the part of the engine's count that stands for a timed stretch.
	describe := func(figure results.Figure, of timing, during func(stretch) span, client timedSum, share float64) *float64 {
		measured, whole := windows.timed(of, during), windows.timed(of, func(s stretch) span { return s.series })
		if measured == nil {
			return nil
		}
		if measured.Count *= share; whole != nil {
			whole.Count *= share
			compare(usage, figure, *whole, client)
		}
		return meanOf(measured)
	}
	usage.TTFTMean = describe("ttft_mean", func(r *results.ServerReading) *results.Total { return r.TTFT }, firstTokens, ours.ttft, 1)
	usage.LatencyMean = describe(results.MeanLatency, func(r *results.ServerReading) *results.Total { return r.Latency }, ends, ours.latency, 1)
	usage.QueueMean = meanOf(windows.timed(func(r *results.ServerReading) *results.Total { return r.Queue }, ends))
	if usage.TPOTMean = describe("tpot_mean", func(r *results.ServerReading) *results.Total { return r.TPOT }, ends, ours.tpot, 1); usage.TPOTMean != nil {
		return
	}
	share := 1.0
	if engine.Named(usage.Engine).Metrics.GapsCountFirstToken {
		// Only we know how many replies there were.
		share = ours.perToken.Count / max(ours.perToken.Count+ours.tpot.Count, 1)
	}
	usage.TPOTMean = describe("tpot_mean", func(r *results.ServerReading) *results.Total { return r.TokenGaps }, ends, ours.perToken, share)
}

// compare allows for requests that only one side timed, such as those that we called off: each took from nothing to the longest time.
func compare(usage *results.ServerUsage, figure results.Figure, engine results.Total, client timedSum) {
	unmatched := math.Abs(engine.Count-client.Count) / max(engine.Count, client.Count)
	if !(unmatched <= mostUnmatched) {
		return
	}
	if usage.Compared == nil {
		usage.Compared = map[results.Figure]results.Comparison{}
	}
	mean := client.Seconds / client.Count
	usage.Compared[figure] = results.Comparison{Engine: engine.Seconds / engine.Count, Client: mean, Doubt: unmatched * max(mean, client.longest-mean)}
}
