package results

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// Heat or the hardware is a limit from this share of a point's readings.
	slowedShare = 0.2
	// A busy card lives at its power cap, so the cap counts only when it costs this share of the clock.
	cappedClockLoss = 0.15
	// A cold request takes coldFactor times as long as any warm one, and coldSeconds more.
	coldFactor, coldSeconds = 2, 1
	leastWarmRequests       = 5
)

func clientLimit(p *Point) []Diagnosis {
	const title = "The client is the limit"
	switch {
	case p.Errors[ClassClient] > 0:
		return diagnosis(CauseClient, title, "Raise its limits on open files and ports, or send the load from several machines.",
			"%s the machine that sent the load could not send %d of %d requests, so the server's limit was not measured there.",
			p.opening(), p.Errors[ClassClient], p.Requests)
	case p.ClientTooSlow && positive(p.ClientLag, p.LatencyMean):
		return diagnosis(CauseClient, title, "Run bench on cores that the server does not use, or send the load from several machines.",
			"%s bench ran %s late on average, in a mean latency of %s, so the server's limit was not measured there.",
			p.opening(), secondsText(*p.ClientLag), secondsText(*p.LatencyMean))
	}
	return nil
}

func (r *Record) throttling(points []Point) []Diagnosis {
	var fastest *Point
	for i, p := range points {
		if p.GPU != nil && positive(p.GPU.SMClockMHz) && (fastest == nil || *p.GPU.SMClockMHz > *fastest.GPU.SMClockMHz) {
			fastest = &points[i]
		}
	}
	if found := firstOf(points, r.overheating); found != nil || fastest == nil {
		return found
	}
	return firstOf(points, func(p *Point) []Diagnosis {
		g := p.GPU
		if g == nil || !positive(g.Throttled, g.SMClockMHz) || !slices.Contains(g.ThrottleReasons, "power") || *g.Throttled < 0.5 ||
			*g.SMClockMHz > (1-cappedClockLoss)**fastest.GPU.SMClockMHz {
			return nil
		}
		draw := ""
		if g.PowerWatts != nil {
			draw = fmt.Sprintf(" A GPU drew %.0f W.", *g.PowerWatts/float64(max(g.Cards, 1)))
		}
		return diagnosis(CausePowerThrottling, "The power cap slows the GPU",
			"Compare the cap with its maximum (nvidia-smi -q -d POWER) and raise it with nvidia-smi --power-limit. "+
				"At the maximum, only more GPUs or another GPU help."+r.inSimulator("power_limit"),
			"%s a GPU was throttled in %.0f%% of the readings, and the clock averaged %.0f MHz against %.0f MHz at %s.%s",
			p.opening(), *g.Throttled*100, *g.SMClockMHz, *fastest.GPU.SMClockMHz, fastest.Label(), draw)
	})
}

func (r *Record) overheating(p *Point) []Diagnosis {
	g := p.GPU
	if g == nil || g.Slowed == nil || *g.Slowed < slowedShare {
		return nil
	}
	heat := ""
	if g.CelsiusMax != nil {
		heat = fmt.Sprintf(" The hottest GPU reached %.0f °C.", *g.CelsiusMax)
	}
	if !slices.Contains(g.ThrottleReasons, "thermal") {
		return diagnosis(CausePowerThrottling, "The hardware slows the GPU",
			"Check the GPU's power supply and cables; nvidia-smi -q -d PERFORMANCE names the slowdown.",
			"%s a GPU's hardware slowdown or power brake was on in %.0f%% of the readings.%s", p.opening(), *g.Slowed*100, heat)
	}
	return diagnosis(CauseThermalThrottling, "Heat slows the GPU",
		"Improve the GPU's cooling, or measure on another machine; nvidia-smi -q -d TEMPERATURE shows its thresholds."+r.inSimulator("cooling"),
		"%s a GPU slowed itself down in %.0f%% of the readings.%s", p.opening(), *g.Slowed*100, heat)
}

// slowStart returns the times of the first requests, if they are under half of all and the rest succeeded far faster.
func slowStart(samples []Sample) []float64 {
	slowestAfter := make([]float64, len(samples)+1)
	lastFailure := -1
	for i, sample := range slices.Backward(samples) {
		slowestAfter[i] = max(slowestAfter[i+1], sample.Latency)
		if !sample.OK() {
			lastFailure = max(lastFailure, i)
		}
	}
	var times []float64
	cold, fastest := 0, slowestAfter[0]
	for i := 0; 2*(i+1) < len(samples) && len(samples)-i-1 >= leastWarmRequests; i++ {
		times, fastest = append(times, samples[i].Latency), min(fastest, samples[i].Latency)
		if i >= lastFailure && farSlower(fastest, slowestAfter[i+1]) {
			cold = i + 1
		}
	}
	if cold == 0 {
		return nil
	}
	return times[:cold]
}

func farSlower(cold, warm float64) bool { return cold >= max(coldFactor*warm, warm+coldSeconds) }

func (r *Record) coldStart() []Diagnosis {
	if len(r.Stress) == 0 {
		return nil
	}
	const title = "The server starts cold"
	advice := "Send a few requests before the server takes traffic, or let its readiness probe generate a reply." + r.inSimulator("cold_start")
	first, last := &r.Stress[0], &r.Stress[len(r.Stress)-1]
	// With a repeated prefix the first request is slow only because it fills the cache.
	repeats := r.Workload.SharedPrefix > 0 || r.Workload.ReusePrompts
	switch median, known := first.Percentiles["50"]; {
	case !known:
	case len(first.SlowStart) > 0 && !repeats:
		var times []string
		for _, seconds := range first.SlowStart[:min(len(first.SlowStart), 5)] {
			times = append(times, secondsText(seconds))
		}
		if len(first.SlowStart) > len(times) {
			times = append(times, "and so on")
		}
		return diagnosis(CauseColdStart, title, advice,
			"The stress check began with %d of %d requests that took over twice as long as any later one (%s). The median was %s.",
			len(first.SlowStart), first.Requests, strings.Join(times, ", "), secondsText(median))
	case 2*first.Errors[ClassTimeout] >= max(first.Requests, 1) && last.Passed && last.Failed == 0 && farSlower(median, last.Percentiles["99"]):
		return diagnosis(CauseColdStart, title, advice,
			"In the first attempt of the stress check %d of %d requests timed out. In attempt %d none did, and the median was %s.",
			first.Errors[ClassTimeout], first.Requests, len(r.Stress), secondsText(last.Percentiles["50"]))
	}
	return nil
}
