package results

import (
	"cmp"
	"fmt"
	"slices"
)

// Cause is a diagnosis's stable key.
type Cause string

// docs/measure.md lists the causes. Their thresholds are chosen, not fitted, and stand beside each rule.
const (
	CauseClient            Cause = "client"
	CauseInFlightCap       Cause = "in_flight_cap"
	CauseKVPressure        Cause = "kv_pressure"
	CauseSequenceCap       Cause = "sequence_cap"
	CauseThermalThrottling Cause = "thermal_throttling"
	CausePowerThrottling   Cause = "power_throttling"
	CausePrefill           Cause = "prefill_bound"
	CauseDecode            Cause = "decode_bound"
	CausePrefillAndDecode  Cause = "prefill_and_decode"
	CauseQueueing          Cause = "queueing"
	CauseWarmCache         Cause = "warm_prefix_cache"
	CauseRepeatedPrefill   Cause = "repeated_prefill"
	CauseColdStart         Cause = "cold_start"
)

// Diagnosis names one limit that the measurements show.
type Diagnosis struct {
	Cause Cause `json:"cause"`
	// Title names the limit in a few words. Evidence and Advice are whole sentences.
	Title    string `json:"title"`
	Evidence string `json:"evidence"`
	Advice   string `json:"advice"`
}

// Diagnose names what keeps the server from scaling, and then what else shaped the figures, from the
// record alone. It names nothing for a server that still scales, or where evidence is missing.
func (r *Record) Diagnose() []Diagnosis {
	if r.Predicted {
		return nil
	}
	all := slices.SortedStableFunc(slices.Values(r.Points()), func(a, b Point) int { return cmp.Compare(a.Load(), b.Load()) })
	// A server's own readings still hold at a point whose requests timed out.
	points := slices.DeleteFunc(slices.Clone(all), func(p Point) bool { return p.ClientAtFault() })

	found := slices.Concat(firstOf(points, r.inFlightCap), firstOf(points, r.kvPressure), firstOf(points, r.sequenceCap), r.throttling(points))
	warmCache := firstOf(points, r.warmCache)
	// The split of the time is inferred, and any of the above would skew it.
	if len(found)+len(warmCache) == 0 {
		found = r.saturation(points)
	}
	return slices.Concat(firstOf(all, clientLimit), found, warmCache, firstOf(points, r.repeatedPrefill), r.coldStart())
}

// WarmCacheWarning is the diagnosis of a warm prefix cache as one line, or empty. The other diagnoses explain
// the figures and this one casts doubt on them, so it belongs wherever they are used.
func (r *Record) WarmCacheWarning() string {
	for _, d := range r.Diagnose() {
		if d.Cause == CauseWarmCache {
			return fmt.Sprintf("%s of %s. %s %s", d.Title, r.WithVariant(cmp.Or(r.SubmissionID, "the run")), d.Evidence, d.Advice)
		}
	}
	return ""
}

// firstOf gives the diagnosis of the lightest load that has one.
func firstOf(points []Point, diagnose func(*Point) []Diagnosis) []Diagnosis {
	for i := range points {
		if found := diagnose(&points[i]); found != nil {
			return found
		}
	}
	return nil
}

func diagnosis(cause Cause, title, advice, evidence string, figures ...any) []Diagnosis {
	return []Diagnosis{{Cause: cause, Title: title, Evidence: fmt.Sprintf(evidence, figures...), Advice: advice}}
}

// positive reports that every figure was measured and can be divided by.
func positive(figures ...*float64) bool {
	return !slices.ContainsFunc(figures, func(figure *float64) bool { return figure == nil || !(*figure > 0) })
}

func secondsText(seconds float64) string {
	switch {
	case seconds < 0.9995:
		return fmt.Sprintf("%.3g ms", seconds*1000)
	case seconds < 100:
		return fmt.Sprintf("%.3g s", seconds)
	}
	return fmt.Sprintf("%.0f s", seconds)
}
