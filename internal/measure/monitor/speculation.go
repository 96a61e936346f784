package monitor

import (
	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/results"
)

// addSpeculation prefers the counters, which cover exactly the windows, to a gauge of the engine's latest steps.
func addSpeculation(usage *results.ServerUsage, windows stretches, counted func(field) *float64) {
	accepted := counted(func(r results.Reading) *float64 { return r.Server.AcceptedTokens })
	if accepted == nil {
		usage.AcceptanceLength = windows.average(mean, gaugeMean(func(r results.Reading) *float64 { return r.Server.AcceptanceLength }))
		usage.AcceptanceRate = windows.average(mean, gaugeMean(func(r results.Reading) *float64 { return r.Server.AcceptanceRate }))
		usage.Speculates = usage.AcceptanceLength != nil
		return
	}
	if perDraft := quotient(accepted, counted(func(r results.Reading) *float64 { return r.Server.Drafts })); perDraft != nil {
		usage.AcceptanceLength = new(1 + *perDraft)
	}
	usage.Speculates = usage.AcceptanceLength != nil || engine.Named(usage.Engine).Metrics.DraftsShowSpeculation
	if rate := quotient(accepted, counted(func(r results.Reading) *float64 { return r.Server.DraftTokens })); rate != nil {
		// A scrape can fall between the updates of the two counters.
		usage.AcceptanceRate = new(min(*rate, 1))
	}
}
