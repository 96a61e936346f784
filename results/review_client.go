package results

import (
	"fmt"
	"math"
	"time"
)

const (
	codeClientStall WarningCode = "client_stall"
	codeClientError WarningCode = "client_error"
)

// laggingClient warns once, of the point with the most figures moved among those that the answer rests on. A stall has its own warning.
var laggingClient = check{
	code: codeClientError,
	find: func(r *Record) (warnings []Warning) {
		most := 0
		for _, p := range r.Points() {
			if moved := p.movedFigures(); p.Valid && p.ClientStall == 0 && len(moved) > most && r.decides(&p) {
				low, high := p.ServerRange(moved[0])
				w := warningAt(&p, values{"measured": *p.Figure(moved[0]), "low": low, "high": high})
				w.Detail = string(moved[0])
				warnings, most = []Warning{w}, len(moved)
			}
		}
		return warnings
	},
	word: func(r *Record, w Warning) string {
		m, text := Figure(w.Detail).Metric(), secondsText
		if m.Timing == nil {
			text = func(rate float64) string { return fmt.Sprintf("%.3g %s", rate, m.Unit) }
		}
		return fmt.Sprintf("%s bench itself ran late: the %s is %s, and the server's own may be from %s to %s. Tables mark such figures with ^. %s.",
			w.point().opening(), m.Label, text(w.Values["measured"]), text(w.Values["low"]), text(w.Values["high"]), r.moreCPU())
	},
}

var stalledClient = check{
	code: codeClientStall,
	find: atPoints(func(_ *Record, p *Point) (bool, values) {
		total := 0.0
		for _, window := range p.Windows {
			total += window.Stalled
		}
		return p.Valid && p.ClientStall > 0, values{"longest": p.ClientStall, "total": total}
	}),
	word: func(r *Record, w Warning) string {
		stops := secondsText(w.Values["longest"])
		if w.Values["total"] > w.Values["longest"] {
			stops = fmt.Sprintf("%s in all, and at most %s at once", secondsText(w.Values["total"]), stops)
		}
		return fmt.Sprintf("%s bench itself stalled for %s, so the latencies may be too high and the throughput too low. "+
			"%s, keep this machine awake, and measure again.", w.point().opening(), stops, r.moreCPU())
	},
}

func (r *Record) moreCPU() string {
	if r.Setup.SimSpeed > 0 {
		return "Lower deploy.sim.speed or give bench more CPU"
	}
	return "Give bench more CPU"
}

// lagToAccept is the worst point's lag, rounded up to two digits.
func (r *Record) lagToAccept() time.Duration {
	worst := 1.0
	for _, p := range r.Points() {
		if p.ClientTooSlow && p.ClientLag != nil {
			worst = max(worst, *p.ClientLag*1000)
		}
	}
	step := max(math.Pow(10, math.Floor(math.Log10(worst))-1), 1)
	return time.Duration(math.Ceil(worst/step)*step) * time.Millisecond
}
