package endpoint

import (
	"cmp"
	"context"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/cards"
	"github.com/servebench/servebench/results"
)

// Describe puts what the server says about itself into the record. version is the engine's, if its target knows it.
// A server that has changed since the run's earlier points is refused.
func (e *Endpoint) Describe(ctx context.Context, record *results.Record, version string) error {
	if version == "" {
		version = e.Client.ServerVersion(ctx)
	}
	version, earlier := e.progress.Secrets().Hide(version), record.Environment.EngineVersion
	if len(record.Points()) > 0 && earlier != "" && version != "" && version != earlier {
		return failure.Input("the engine's version is %q, and the run's points were measured on %q; start a new run", version, earlier)
	}
	record.Environment.EngineVersion = cmp.Or(version, earlier)
	for _, client := range e.clients {
		record.Environment.Proxy = cmp.Or(record.Environment.Proxy, client.Proxy())
	}
	record.ModelNumParameters = cmp.Or(record.ModelNumParameters, e.Model.Parameters)
	record.Environment.MaxSequences = e.sequenceCap(ctx)
	record.Simulated = record.Simulated || e.Simulated
	if e.Model.Simulated == nil {
		return nil
	}
	if card, found := cards.Lookup(e.Model.Simulated.Card); found {
		record.Setup.GPU = card.Name
		record.GPUCounts = map[string]int{card.NVMLName: max(e.Model.Simulated.Count, 1) * len(e.URLs)}
	}
	return nil
}

// sequenceCap finds the cap that SGLang lowers, with only a line in its log, when its caches are small.
func (e *Endpoint) sequenceCap(ctx context.Context) int {
	asked, effective := e.Client.SequenceCap(ctx)
	if needed := e.plan.LargestBatch() * max(e.plan.Scenario.GenerationParams.BestOf, 1); effective > 0 && effective < min(asked, needed) {
		e.progress.Note("SGLang lowered its cap from %d running sequences to %d for lack of memory, so more than that wait. "+
			"Raise --mem-fraction-static, or for linear attention --mamba-full-memory-ratio, or add a GPU.", asked, effective)
	}
	return effective
}
