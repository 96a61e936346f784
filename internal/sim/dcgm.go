package sim

import (
	"fmt"
	"net/http"
)

const (
	// DCGMPath is where a simulated card's readings are served, in dcgm-exporter's form.
	DCGMPath = "/dcgm/metrics"
	// Driver stands in those readings for the driver's version, and marks them as simulated.
	Driver = "simulated"
)

// serveDCGM gives every card the same readings. A card with no rated power gives none of power or heat.
func (s *Server) serveDCGM(w http.ResponseWriter, b board) {
	type field struct {
		name  string
		value float64
	}
	fields := []field{
		{"GPU_UTIL", 100 * b.reading.busy}, {"MEM_COPY_UTIL", 100 * b.reading.memory},
		{"FB_USED", usableMemory * float64(s.config.Card.MemoryBytes>>20)},
		{"SM_CLOCK", fullClockMHz * b.reading.clock}, {"CLOCKS_EVENT_REASONS", float64(b.events)},
	}
	if b.rated > 0 {
		fields = append(fields, field{"POWER_USAGE", b.reading.watts}, field{"TOTAL_ENERGY_CONSUMPTION", 1000 * b.joules}, field{"GPU_TEMP", b.celsius})
	}
	w.Header().Set("Content-Type", metricsType)
	for _, f := range fields {
		for card := range s.config.CardCount {
			fmt.Fprintf(w, "DCGM_FI_DEV_%s{gpu=\"%d\",UUID=\"GPU-simulated-%[2]d\",modelName=\"%s\",DCGM_FI_DRIVER_VERSION=%q} %.0f\n",
				f.name, card, labelEscaper.Replace(s.Hardware()), Driver, f.value)
		}
	}
}
