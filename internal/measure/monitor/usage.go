package monitor

import (
	"github.com/servebench/servebench/results"
)

// throttleReasons are NVML's bits. Idling, set clocks, sync boost and a display are not throttling.
var throttleReasons = []struct {
	name string
	bits uint64
}{{"power", 0x4}, {"thermal", 0x20 | 0x40}, {"hardware", 0x8 | 0x80}}

// minEnergySpan is the least time, in seconds, over which an energy counter is taken. It is 20 times the doubt
// about when a value was true: NVML's counter moves in steps of up to 0.1 s, and dcgm-exporter is asked each second.
var minEnergySpan = map[string]float64{sourceNVML: 2, sourceSimulated: 2, sourceDCGM: 20}

func gpuUsage(source string, windows stretches, point *results.Point) *results.GPUUsage {
	usage := &results.GPUUsage{
		Source: source, Cards: len(windows[len(windows)-1].tracks),
		Utilization:    windows.average(mean, gaugeMean(func(r results.Reading) *float64 { return r.GPU.Utilization })),
		MemoryActivity: windows.average(mean, gaugeMean(func(r results.Reading) *float64 { return r.GPU.MemoryActivity })),
		MemoryBytesMax: peakMemory(windows),
		PowerWatts:     windows.average(sum, countedPower),
		SMClockMHz:     windows.average(mean, gaugeMean(func(r results.Reading) *float64 { return r.GPU.SMClockMHz })),
		MemoryClockMHz: windows.average(mean, gaugeMean(func(r results.Reading) *float64 { return r.GPU.MemoryClockMHz })),
		CelsiusMax:     windows.peak(highest, gaugeMax(func(r results.Reading) *float64 { return r.GPU.Celsius })),
	}
	for _, s := range windows {
		for _, t := range s.tracks {
			for range t.inside {
				usage.Readings++
			}
		}
	}
	usage.Readings /= max(usage.Cards, 1)
	if usage.PowerWatts != nil {
		usage.EnergyJoules = new(*usage.PowerWatts * windows.seconds())
		usage.JoulesPerRequest = quotient(usage.PowerWatts, point.Throughput)
		usage.JoulesPerOutputToken = quotient(usage.PowerWatts, point.OutputTokensPerSecond)
	} else {
		usage.PowerWatts = windows.average(sum, gaugeMean(func(r results.Reading) *float64 { return r.GPU.PowerWatts }))
	}
	var anyReason uint64
	for _, reason := range throttleReasons {
		anyReason |= reason.bits
		if share := throttledShare(windows, reason.bits); share != nil && *share > 0 {
			usage.ThrottleReasons = append(usage.ThrottleReasons, reason.name)
		}
	}
	usage.Throttled = throttledShare(windows, anyReason)
	usage.Slowed = throttledShare(windows, throttleReasons[1].bits|throttleReasons[2].bits)
	return usage
}

func peakMemory(windows stretches) *float64 {
	return windows.peak(sum, gaugeMax(func(r results.Reading) *float64 { return r.GPU.MemoryBytes }))
}

// countedPower is nil for a counter that stands still, since a card that is on draws power.
func countedPower(t track) *float64 {
	joules, span := t.increase(func(r results.Reading) *float64 { return r.GPU.EnergyJoules })
	if joules == nil || *joules == 0 || span < minEnergySpan[t.source.name] {
		return nil
	}
	return quotient(joules, &span)
}

func throttledShare(windows stretches, bits uint64) *float64 {
	return windows.average(highest, gaugeMean(func(r results.Reading) *float64 {
		if r.GPU.ClockEvents == nil {
			return nil
		}
		return new(float64(min(*r.GPU.ClockEvents&bits, 1)))
	}))
}

func serverUsage(engine string, windows stretches, point *results.Point) *results.ServerUsage {
	running := func(r results.Reading) *float64 { return r.Server.Running }
	waiting := func(r results.Reading) *float64 { return r.Server.Waiting }
	kvUse := func(r results.Reading) *float64 { return r.Server.KVUse }
	counted := func(of field) *float64 { return windows.counted(func(s stretch) span { return s.window }, of) }
	usage := &results.ServerUsage{
		Engine: engine, Replicas: len(windows[len(windows)-1].tracks),
		RunningMean: windows.average(sum, gaugeMean(running)), RunningMax: windows.peak(highest, gaugeMax(running)),
		WaitingMean: windows.average(sum, gaugeMean(waiting)), WaitingMax: windows.peak(highest, gaugeMax(waiting)),
		KVUseMean: windows.average(mean, gaugeMean(kvUse)), KVUseMax: windows.peak(highest, gaugeMax(kvUse)),
		Preemptions: counted(func(r results.Reading) *float64 { return r.Server.Preemptions }),
		PrefixHitRate: quotient(counted(func(r results.Reading) *float64 { return r.Server.PrefixHits }),
			counted(func(r results.Reading) *float64 { return r.Server.PrefixQueries })),
	}
	if usage.PrefixHitRate != nil {
		// A scrape can fall between the updates of the two counters.
		*usage.PrefixHitRate = min(*usage.PrefixHitRate, 1)
	}
	var caches []float64
	for _, t := range windows[len(windows)-1].tracks {
		var tokens *float64
		for r := range t.series() {
			tokens = r.Server.KVTokens
			usage.PrefixBlock = nil
			if block := r.Server.PrefixBlock; block != nil {
				usage.PrefixBlock = new(*block)
			}
		}
		if tokens != nil {
			caches = append(caches, *tokens)
		}
	}
	if len(caches) == usage.Replicas {
		usage.KVTokens = sum(caches)
	}
	addTimings(usage, windows)
	if point.InputsPerSecond != nil && point.OutputTokensMean == nil {
		// vLLM counts a vector as a first token, and gives it a TPOT of zero.
		usage.TTFTMean, usage.TPOTMean = nil, nil
	}
	addSpeculation(usage, windows, counted)
	return usage
}
