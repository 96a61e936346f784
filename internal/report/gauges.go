package report

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"gonum.org/v1/plot/plotter"

	"github.com/servebench/servebench/internal/io/spill"
	"github.com/servebench/servebench/results"
)

// mostGaugePoints bounds a line of the timeline; more readings are averaged.
const mostGaugePoints = 200

// gaugeKind is a line of telemetry, under the timeline.
type gaugeKind struct {
	panel, name string
	// scale turns the reading into the panel's unit.
	scale float64
	// summed adds up the cards or replicas; otherwise they are averaged.
	summed bool
	value  func(results.GPUReading, results.ServerReading) *float64
}

var gaugeKinds = []gaugeKind{
	{"Use (%)", "GPU busy", 100, false, func(g results.GPUReading, _ results.ServerReading) *float64 { return g.Utilization }},
	{"Use (%)", "KV cache", 100, false, func(_ results.GPUReading, s results.ServerReading) *float64 { return s.KVUse }},
	{"Power (W)", "GPU power", 1, true, func(g results.GPUReading, _ results.ServerReading) *float64 { return g.PowerWatts }},
	{"Clock (MHz)", "GPU clock", 1, false, func(g results.GPUReading, _ results.ServerReading) *float64 { return g.SMClockMHz }},
	{"Sequences", "running", 1, true, func(_ results.GPUReading, s results.ServerReading) *float64 { return s.Running }},
	{"Sequences", "waiting", 1, true, func(_ results.GPUReading, s results.ServerReading) *float64 { return s.Waiting }},
}

// gauges holds the readings on the timeline's clock: by kind, then by card or replica.
type gauges map[int]map[string]*spill.List[plotter.XY]

// read adds those of a window that fall within its requests' times.
func (g gauges) read(r *run, window results.Window, times span, clock float64) error {
	for reading, err := range r.stored.Readings(window.Series) {
		if err != nil {
			return err
		}
		at := reading.Time.Sub(window.Origin).Seconds()
		if at < times.low || at > times.high {
			continue
		}
		card, server := cmp.Or(reading.GPU, &results.GPUReading{}), cmp.Or(reading.Server, &results.ServerReading{})
		source := card.UUID + strconv.Itoa(server.Replica)
		for i, kind := range gaugeKinds {
			if value := kind.value(*card, *server); known(value) {
				if g[i] == nil {
					g[i] = map[string]*spill.List[plotter.XY]{}
				}
				if g[i][source] == nil {
					g[i][source] = new(spill.List[plotter.XY])
				}
				g[i][source].Append(plotter.XY{X: clock + at - times.low, Y: *value * kind.scale})
			}
		}
	}
	return nil
}

// line joins the cards or replicas of one kind. A slice of time is left out unless each of them has a reading in it.
func (g gauges) line(kind int, end float64) (line plotter.XYs) {
	type sum struct{ at, value, count float64 }
	var joined [mostGaugePoints + 1]sum
	sources := float64(len(g[kind]))
	for _, source := range slices.Sorted(maps.Keys(g[kind])) {
		var own [mostGaugePoints + 1]sum
		for p := range g[kind][source].All() {
			slot := &own[min(max(int(span{0, end}.share(p.X)*mostGaugePoints), 0), mostGaugePoints)]
			*slot = sum{slot.at + p.X, slot.value + p.Y, slot.count + 1}
		}
		for i, slot := range own {
			if slot.count > 0 {
				joined[i] = sum{slot.at / slot.count, joined[i].value + slot.value/slot.count, joined[i].count + 1}
			}
		}
	}
	for _, slot := range joined {
		if slot.count == 0 || slot.count < sources {
			continue
		}
		if !gaugeKinds[kind].summed {
			slot.value /= sources
		}
		line = append(line, plotter.XY{X: slot.at, Y: slot.value})
	}
	return line
}
