package measure

import (
	"cmp"
	"context"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/measure/monitor"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/runstore"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// Cards says where the readings of the server's GPUs come from.
type Cards struct {
	// Devices are the UUIDs of this machine's cards.
	Devices []string
	// DCGMURL is dcgm-exporter's address, and Pod and Namespace choose among its cards.
	DCGMURL, Pod, Namespace string
	// Unwatched, if set, is a warning that there are cards which nothing reads.
	Unwatched string
	// Newcomers, if set, returns warnings of other processes that have come to the cards.
	Newcomers func() []string `json:"-"`
}

// startMonitor watches the cards and the engine's metrics until stop, which puts what it learned into the record.
func (h Here) startMonitor(ctx context.Context, p plan.Plan, run *runstore.Run) (_ *monitor.Monitor, stop func()) {
	record, sweep := &run.Record, p.Scenario.Sweep
	if h.Cards.Unwatched != "" && !record.Simulated {
		h.Progress.Note("%s", h.Cards.Unwatched)
	}
	readings := monitor.Start(ctx, monitor.Options{
		Run: run.Run, Clock: clockOf(record), Search: record.Setup.Search && sweep.Requests == 0 && sweep.Duration == 0,
		Devices: h.Cards.Devices, DCGMURL: h.Cards.DCGMURL, Pod: h.Cards.Pod, Namespace: h.Cards.Namespace,
		MetricsURLs: h.Server.URLs, APIKeys: h.Server.Keys, Headers: h.Server.Options.Headers.Clone(), TLS: h.Server.Options.TLS,
	})
	return readings, func() {
		readings.Stop()
		h.Progress.NoteAll(readings.Notes())
		counts := readings.GPUCounts()
		if record.GPUCounts != nil && sliceIn(counts) == "" {
			counts = record.GPUCounts
		}
		RecordCards(p, run, counts)
		record.Environment.Driver = cmp.Or(readings.Driver(), record.Environment.Driver)
	}
}

// watched reads the engine's counters around each window, and looks at the cards' processes after it.
func (h Here) watched(readings *monitor.Monitor, record *results.Record) monitor.Drive {
	drive := readings.Around(h.Drive)
	return func(ctx context.Context, loop loadgen.Loop, series loadgen.Series) (results.Window, error) {
		window, err := drive(ctx, loop, series)
		if h.Cards.Newcomers == nil {
			return window, err
		}
		if warnings := h.Cards.Newcomers(); len(warnings) > 0 && !record.Environment.SharedGPU {
			record.Environment.SharedGPU = true
			h.Progress.NoteAll(warnings)
		}
		return window, err
	}
}

// RecordCards stores the server's cards. A run that has only a part of one bears neither the whole card's name nor its price.
func RecordCards(p plan.Plan, run *runstore.Run, counts map[string]int) {
	run.Record.GPUCounts = counts
	slice := sliceIn(counts)
	if card, _ := p.Card(); slice == "" || card.Name == "" || gpu.IsSlice(card.NVMLName) {
		return
	}
	run.Record.Setup.GPU, run.Record.Setup.HourlyPrice = "", nil
	run.Progress.Note("The server had only a part of a GPU (%s), so the run has neither the name nor the price in deploy.gpus. "+
		"Add the slice to gpus.yaml, and name it there.", slice)
}

func sliceIn(counts map[string]int) string {
	for name := range counts {
		if gpu.IsSlice(name) {
			return name
		}
	}
	return ""
}
