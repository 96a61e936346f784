package report

import (
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/results"
)

const gibibyte = 1 << 30

// gpuTable is empty unless some point has a figure of its cards.
func (r *run) gpuTable(axis loadAxis) *table {
	t := r.newTable("GPU use by "+r.nameOf(axis), r.loadColumn(axis),
		numbers("Busy", "% of time"), numbers("Memory busy", "% of time").onPage(), numbers("Memory", "peak GiB"), numbers("Power", "W"),
		numbers("Energy", "kJ").onPage(), numbers("Energy", "J/request"), numbers("Energy", "J/token"),
		numbers("Clock", "MHz"), numbers("Memory clock", "MHz").onPage(), numbers("Hottest", "°C").onPage(),
		numbers("Throttled", "%"), words("For"))
	points := axis.points(r)
	measured := slices.IndexFunc(points, func(p results.Point) bool {
		return p.GPU != nil && (known(p.GPU.Utilization) || known(p.GPU.PowerWatts) || known(p.GPU.MemoryBytesMax))
	})
	if measured < 0 {
		return t
	}
	for _, p := range points {
		var u results.GPUUsage
		if p.GPU != nil {
			u = *p.GPU
		}
		t.addPoint(&p, percent(u.Utilization), percent(u.MemoryActivity), oneDecimal(divided(u.MemoryBytesMax, gibibyte)), whole(u.PowerWatts),
			figure(divided(u.EnergyJoules, 1000)), figure(u.JoulesPerRequest), figure(u.JoulesPerOutputToken),
			whole(u.SMClockMHz), whole(u.MemoryClockMHz), whole(u.CelsiusMax), percent(u.Throttled), strings.Join(u.ThrottleReasons, ", "))
	}
	t.Notes = []string{"Busy is time with any kernel running, not a share of capacity. Tokens are output tokens."}
	if cards := points[measured].GPU.Cards; cards > 1 {
		t.Notes = append(t.Notes, "Memory, power and energy are sums over "+plural(cards, "card")+".")
	}
	return t
}

// serverTable is empty unless some point has a figure from the engine's metrics.
func (r *run) serverTable(axis loadAxis) *table {
	t := r.newTable("Inside the server by "+r.nameOf(axis), r.loadColumn(axis),
		numbers("Running", "mean"), numbers("Queue", "mean"), numbers("Queue", "peak"),
		numbers("KV cache", "mean %"), numbers("KV cache", "peak %"), numbers("Preemptions", ""), numbers("Prefix hits", "%"))
	t.pageOnly = true
	points := axis.points(r)
	measured := slices.IndexFunc(points, func(p results.Point) bool {
		return p.Server != nil && (known(p.Server.RunningMean) || known(p.Server.WaitingMean) || known(p.Server.KVUseMean) || known(p.Server.PrefixHitRate))
	})
	if measured < 0 {
		return t
	}
	for _, p := range points {
		var u results.ServerUsage
		if p.Server != nil {
			u = *p.Server
		}
		t.addPoint(&p, figure(u.RunningMean), figure(u.WaitingMean), whole(u.WaitingMax),
			percent(u.KVUseMean), percent(u.KVUseMax), whole(u.Preemptions), percent(u.PrefixHitRate))
	}
	t.Notes = []string{"From the engine's own metrics, which count each choice of a request, and other clients' requests too."}
	if replicas := points[measured].Server.Replicas; replicas > 1 {
		t.Notes = append(t.Notes, "Requests and preemptions are sums over "+plural(replicas, "replica")+"; a peak is the highest of any one.")
	}
	return t
}

// speculationTable is empty unless the engine speculates.
func (r *run) speculationTable(axis loadAxis) *table {
	t := r.newTable("Speculative decoding by "+axis.name, r.loadColumn(axis), numbers("Acceptance length", "tokens"), numbers("Acceptance rate", "%"))
	for _, p := range axis.points(r) {
		if u := p.Server; u != nil && u.Speculates {
			t.addPoint(&p, figure(u.AcceptanceLength), percent(u.AcceptanceRate))
		}
	}
	t.Notes = []string{"From the engine's own metrics. The length is the mean yield of a step that had a draft, and the rate is the share of drafted tokens kept."}
	return t
}

// engineTimesTable is empty unless the engine timed some point's requests.
func (r *run) engineTimesTable(axis loadAxis) *table {
	t := r.newTable("Our means and the engine's by "+r.nameOf(axis), r.loadColumn(axis),
		numbers("TTFT", "ms"), numbers("Engine's TTFT", "ms"), numbers("Engine's queue", "ms"),
		numbers("TPOT", "ms"), numbers("Engine's TPOT", "ms"), numbers("Latency", "s"), numbers("Engine's latency", "s"))
	t.pageOnly = true
	for _, p := range axis.points(r) {
		if u := p.Server; u != nil && (known(u.TTFTMean) || known(u.TPOTMean) || known(u.LatencyMean)) {
			t.addPoint(&p, milliseconds(p.TTFTMean), milliseconds(u.TTFTMean), milliseconds(u.QueueMean),
				t.cell(&p, "tpot_mean", milliseconds), milliseconds(u.TPOTMean), figure(p.LatencyMean), figure(u.LatencyMean))
		}
	}
	if r.Workload.Inputs > 0 {
		t.dropEmptyColumns(1)
	}
	t.Notes = []string{"The engine's means leave out the network, count each choice" + wordIf(r.Workload.Inputs > 1, " or input") + " as a request, and include the requests at a window's edges."}
	return t
}

func divided(v *float64, divisor float64) *float64 {
	if !known(v) {
		return nil
	}
	return new(*v / divisor)
}

func whole(v *float64) string {
	if !known(v) {
		return dash
	}
	return strconv.FormatFloat(*v, 'f', 0, 64)
}
