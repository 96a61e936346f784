package results

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// creepBlocks is how many means a trend rests on. Neighbouring slices share a queue and a server's mood,
// so a line through them all would seem far surer than it is.
const creepBlocks = 10

// Creep is how a server changed while its load did not.
type Creep struct {
	// Start and Seconds say which slices it covers. Those of an outage or a recovery are left out.
	Start   float64 `json:"start"`
	Seconds float64 `json:"seconds"`
	// Latency is the change in the mean latency, as a share: 0.1 is 10% slower at the end.
	Latency *Trend `json:"latency_mean,omitempty"`
	// GPUMemory is the change in the cards' memory, in bytes.
	GPUMemory *Trend `json:"gpu_memory_bytes,omitempty"`
}

// Trend is a change from the start of a stretch to its end, along a line, with its 95% interval.
type Trend struct {
	Change   float64    `json:"change"`
	Interval [2]float64 `json:"interval"`
}

// Sure reports an interval that excludes no change.
func (t *Trend) Sure() bool { return t != nil && (t.Interval[0] > 0 || t.Interval[1] < 0) }

func (o *OverTime) creep() *Creep {
	steady := slices.DeleteFunc(slices.Clone(o.longestSteady()), o.disturbed)
	if len(steady) < creepBlocks {
		return nil
	}
	last := steady[len(steady)-1]
	creep := &Creep{Start: *steady[0].Start, Seconds: *last.Start + last.Seconds - *steady[0].Start}
	creep.Latency = creep.trend(steady, math.Log, math.Expm1, func(p *Point) (*float64, float64) { return p.LatencyMean, p.successes() })
	same := func(value float64) float64 { return value }
	creep.GPUMemory = creep.trend(steady, same, same, func(p *Point) (*float64, float64) { return orBlank(p.GPU).MemoryBytesMax, 1 })
	if creep.Latency == nil && creep.GPUMemory == nil {
		return nil
	}
	return creep
}

// longestSteady is the longest row of slices at one load.
func (o *OverTime) longestSteady() (longest []Point) {
	from := 0
	for i := range o.Slices {
		slice, first := &o.Slices[i], &o.Slices[from]
		if slice.BatchSize != first.BatchSize || slice.Rate != first.Rate || !first.steady() || first.Start == nil {
			from = i
		}
		if !slice.steady() || slice.Load() == 0 || slice.Sessions || slice.Start == nil {
			from = min(i+1, len(o.Slices)-1)
		} else if i+1-from > len(longest) {
			longest = o.Slices[from : i+1]
		}
	}
	return longest
}

// disturbed reports a slice that bench itself held up, or that touches an outage, or a recovery from one or from an earlier phase.
func (o *OverTime) disturbed(slice Point) bool {
	touches := func(from, to float64) bool { return *slice.Start < to && *slice.Start+slice.Seconds > from }
	wait := *orBlank(slice.LatencyMean) // a request that began before an outage may have waited through it
	return slice.ClientAtFault() || slices.ContainsFunc(o.Outages, func(outage Outage) bool {
		return touches(outage.Start-wait, outage.End()+*orBlank(outage.RecoverySeconds))
	}) || slices.ContainsFunc(o.Phases, func(phase Point) bool {
		return phase.RecoverySeconds != nil && phase.Start != nil && touches(*phase.Start, *phase.Start+*phase.RecoverySeconds)
	})
}

// trend fits a line to the scaled means of equal blocks of the slices that have a value.
func (c *Creep) trend(steady []Point, scale, back func(float64) float64, of func(*Point) (value *float64, weight float64)) *Trend {
	var times, values, weights []float64
	for i := range steady {
		if value, weight := of(&steady[i]); value != nil && *value > 0 && weight > 0 {
			times, values, weights = append(times, *steady[i].Start+steady[i].Seconds/2), append(values, *value), append(weights, weight)
		}
	}
	if len(values) < creepBlocks {
		return nil
	}
	x, y := make([]float64, creepBlocks), make([]float64, creepBlocks)
	for block := range creepBlocks {
		from, to := block*len(values)/creepBlocks, (block+1)*len(values)/creepBlocks
		x[block], y[block] = stat.Mean(times[from:to], weights[from:to]), scale(stat.Mean(values[from:to], weights[from:to]))
	}
	level, slope := stat.LinearRegression(x, y, nil, false)
	residue := 0.0
	for i := range x {
		residue += square(y[i] - level - slope*x[i])
	}
	stdErr := math.Sqrt(residue / (creepBlocks - 2) / (stat.PopVariance(x, nil) * creepBlocks))
	margin := distuv.StudentsT{Sigma: 1, Nu: creepBlocks - 2}.Quantile(0.975) * stdErr
	over := func(slope float64) float64 { return math.Round(back(slope*c.Seconds)*1e6) / 1e6 }
	if high := over(slope + margin); math.IsNaN(high) || math.IsInf(high, 0) {
		return nil
	}
	return &Trend{Change: over(slope), Interval: [2]float64{over(slope - margin), over(slope + margin)}}
}

var creepingLatency = check{
	code: "latency_creep",
	find: func(r *Record) []Warning {
		trend := orBlank(r.Creep).Latency
		return warningIf(trend.Sure() && trend.Interval[0] > tolerance && r.Overall != nil, values{"change": orBlank(trend).Change})
	},
	word: func(r *Record, w Warning) string {
		return fmt.Sprintf("Under a steady load the mean latency crept up by %.0f%% in %s. The server is past its capacity, or it slows as it runs.",
			100*w.Values["change"], secondsText(orBlank(r.Creep).Seconds))
	},
}
