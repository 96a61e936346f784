package results

import (
	"fmt"
	"math"
)

// Requests also spend time in the network and in the engine's HTTP server. A larger difference than this
// share of our mean, and these seconds besides, has another cause.
const outsideShare = 0.1

var engineFigures = []struct {
	figure         Figure
	name           string
	outsideSeconds float64
}{{"ttft_mean", "TTFT", 0.03}, {"tpot_mean", "TPOT", 0.001}, {MeanLatency, "latency", 0.03}}

// engineDisagrees warns once for each figure, at the point where the two clocks differ most.
var engineDisagrees = check{
	code: "engine_disagrees",
	find: func(r *Record) (found []Warning) {
		for _, f := range engineFigures {
			// The engine times each choice, where we time a request's first token and its last.
			if r.choices() > 1 && f.figure != "tpot_mean" {
				continue
			}
			var worst []Warning
			largest := 1.0
			for _, p := range r.Points() {
				if p.Server == nil || !p.Valid {
					continue
				}
				c := p.Server.Compared[f.figure]
				if excess := math.Abs(c.Client-c.Engine) / (outsideShare*c.Client + f.outsideSeconds + c.Doubt); excess > largest {
					largest, worst = excess, []Warning{warningAt(&p, values{"engine": c.Engine, "client": c.Client})}
					worst[0].Detail = f.name
				}
			}
			found = append(found, worst...)
		}
		return found
	},
	word: func(_ *Record, w Warning) string {
		cause := "The rest was spent outside the engine: in the network, a gateway or a busy client. To leave it out, measure the engine's own port from an idle machine near it."
		if w.Values["client"] < w.Values["engine"] {
			cause = "Something between bench and the engine buffers tokens, or the metrics count other work. Measure the engine's own port, with no other client."
		}
		return fmt.Sprintf("%s bench measured a mean %s of %s, and the engine's own metrics %s for the same requests. %s",
			w.point().opening(), w.Detail, secondsText(w.Values["client"]), secondsText(w.Values["engine"]), cause)
	},
}
