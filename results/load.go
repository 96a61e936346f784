package results

import (
	"strconv"
	"strings"
)

// Load holds what shaped a run's load and requests: scenario keys, with their values as --set takes
// them. It holds no header, and has REDACTED in place of a secret.
type Load map[string]string

// Pattern says how the requests were spaced in time, such as "gamma arrivals, burstiness 0.5". It is
// empty for the defaults. The workload's hash covers only what the requests held.
func (l Load) Pattern() string {
	var parts []string
	if phases := l["sweep.phases"]; phases != "" {
		parts = append(parts, "phases "+strings.NewReplacer("[", "", "]", "", "'", "", `"`, "").Replace(phases))
	}
	if arrival := l["sweep.arrival"]; arrival != "" && arrival != "poisson" {
		parts = append(parts, arrival+" arrivals")
	}
	if shape := l.Burstiness(); shape != "" {
		parts = append(parts, "burstiness "+shape)
	}
	if l["sweep.start"] == "together" {
		parts = append(parts, "start together")
	}
	if most := l["sweep.max_in_flight"]; most != "" {
		parts = append(parts, "at most "+most+" in flight")
	}
	if hangUp := l.HangUp().String(); hangUp != "" {
		parts = append(parts, "cancel "+hangUp)
	}
	return strings.Join(parts, ", ")
}

// HangUp is the zero value if the load has none.
func (l Load) HangUp() HangUp {
	hangUp, _ := ParseHangUp(strings.Trim(l["sweep.cancel"], `"`))
	return hangUp
}

// Burstiness has one spelling for each value, and is empty if the load has none.
func (l Load) Burstiness() string {
	shape, err := strconv.ParseFloat(l["sweep.burstiness"], 64)
	if err != nil {
		return ""
	}
	return strconv.FormatFloat(shape, 'g', -1, 64)
}
