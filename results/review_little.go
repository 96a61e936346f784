package results

import (
	"fmt"
	"math"
)

// ownTurnaround is about the most seconds that bench takes between a reply's end and its worker's next send.
const ownTurnaround = 0.002

var littlesLaw = check{code: "littles_law", find: findLittlesLaw, word: wordLittlesLaw}

func findLittlesLaw(r *Record) (warnings []Warning) {
	for _, p := range r.Points() {
		// Failed requests and a late client hold workers without adding to throughput, and have their own warnings. So do those that hang up.
		if !p.Valid || p.BatchSize == 0 || p.Failed > 0 || p.impatient() || p.ClientStall > 0 || p.ClientMoved(Throughput) || !positive(p.Throughput, p.LatencyMean) || !r.decides(&p) {
			continue
		}
		busy := *p.LatencyMean + p.pause()
		inFlight := *p.Throughput * busy
		if math.Abs(inFlight/p.Load()-1) <= tolerance {
			continue
		}
		idle := p.Load() / *p.Throughput - busy
		byChance := idle < 0 || idle/busy <= p.edgeEffect()
		if p.InFlight != nil && r.Imported == nil {
			idle = (p.Load()-*p.InFlight) / *p.Throughput - p.pause()
			// Each session has a pause across each edge.
			byChance = idle/busy <= max(tolerance/2, onlyIf(p.Sessions, 2*p.Load()*float64(len(p.Windows))/float64(p.Requests)))
		}
		w := warningAt(&p, values{"in_flight": inFlight, "idle": idle})
		switch {
		case byChance && r.Setup.Search:
			continue // the answer's interval allows for it
		case byChance:
			w.Detail = "window"
		case r.Imported != nil:
			w.Detail = "tool"
		case idle <= ownTurnaround*max(r.Setup.SimSpeed, 1) || p.ClientLag != nil && idle <= 4**p.ClientLag:
			w.Detail = "client"
		default:
			w.Detail = "server"
		}
		warnings = append(warnings, w)
	}
	return warnings
}

// edgeEffect is the share by which the law may be off for the requests that straddle a window's edges:
// one for each worker at each edge, which matter as far as the latencies vary.
func (p *Point) edgeEffect() float64 {
	if p.Requests == 0 || p.LatencyP50 == nil || p.LatencyP99 == nil {
		return math.Inf(1)
	}
	spread := (*p.LatencyP99 - *p.LatencyP50) / *p.LatencyMean
	return spread * p.Load() * float64(max(len(p.Windows), 1)) / float64(p.Requests)
}

func wordLittlesLaw(r *Record, w Warning) string {
	idle := secondsText(w.Values["idle"])
	cause := "the window was too short for latencies that vary this much. " + r.measureLonger() + "."
	switch w.Detail {
	case "tool":
		cause = "the tool's results include its ramp-up and ramp-down, or its workers waited between requests. " + r.measureLonger() + "."
	case "client":
		cause = "bench itself takes " + idle + " between a worker's requests, which matters for replies this short. Measure longer replies, or give bench more CPU."
	case "server":
		cause = "each worker waited " + idle + " after a reply's last token, most likely for the server to end the stream. " +
			"Look at what the server or its gateway does before the usage and [DONE]."
	}
	if w.Sessions {
		return fmt.Sprintf("%s throughput times the mean latency and pause is %.2f sessions, which breaks Little's law: %s", w.point().opening(), w.Values["in_flight"], cause)
	}
	return fmt.Sprintf("%s throughput times mean latency is %.2f, which breaks Little's law: %s", w.point().opening(), w.Values["in_flight"], cause)
}
