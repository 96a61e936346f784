package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/results"
)

// clock shows a time since the start, or a long stretch, as in "7.5s", "2m" or "3h12m10s".
func clock(seconds float64) string {
	text := time.Duration(seconds * float64(time.Second)).Round(100 * time.Millisecond).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	if seconds > 0 && seconds < 1 {
		return significant(seconds, 2) + "s"
	}
	return text
}

func (r *run) phasesThat(verdict results.Result) []results.Point {
	return pointsWhere(r.Phases, func(p results.Point) bool { return p.Verdict == verdict })
}

// phaseNumbers reads "phase 2" or "phases 1, 3 and 5 to 9".
func phaseNumbers(phases []results.Point) string {
	var parts []string
	for from := 0; from < len(phases); from++ {
		to := from
		for to+1 < len(phases) && phases[to+1].Phase == phases[to].Phase+1 {
			to++
		}
		part := strconv.Itoa(phases[from].Phase)
		if to-from >= 2 {
			part, from = part+" to "+strconv.Itoa(phases[to].Phase), to
		}
		parts = append(parts, part)
	}
	return "phase" + wordIf(len(phases) > 1, "s") + " " + listed(parts)
}

// phasesAnswer says which phases kept the limits, and what broke them first.
func (r *run) phasesAnswer() string {
	kept, broken, open := r.phasesThat(results.Pass), r.phasesThat(results.Fail), r.phasesThat(results.Inconclusive)
	within := "within " + wordIf(r.onlyMeanLimit(), "a mean latency of ") + r.limitPhrase() + r.where()
	failing := pointsWhere(broken, func(p results.Point) bool { return slices.Contains(p.Breaches, results.BoundByFailures) })
	onlyFailures := len(failing) == len(broken) && !slices.ContainsFunc(broken, func(p results.Point) bool { return len(p.Breaches) > 1 })
	if len(failing) > 0 && !onlyFailures {
		within += ", with few enough failures,"
	}
	var text string
	switch {
	case len(r.Phases) == 0:
		return "has not finished a phase" + r.where()
	case len(kept)+len(broken) == 0:
		return "has no phase that can be judged" + r.where()
	case len(broken) == 0:
		text = "stayed " + within + " in " + phaseNumbers(kept)
	case onlyFailures && len(kept) == 0:
		text = "had too many failures" + r.where() + " in " + phaseNumbers(broken)
	case onlyFailures:
		text = "stayed " + within + " in " + phaseNumbers(kept) + ", but had too many failures in " + phaseNumbers(broken)
	case len(kept) == 0:
		text = "did not stay " + within + " in " + phaseNumbers(broken)
	default:
		text = "stayed " + within + " in " + phaseNumbers(kept) + ", but not in " + phaseNumbers(broken)
	}
	if len(broken) > 0 {
		text += ": " + wordIf(len(broken) > 1, "in phase "+strconv.Itoa(broken[0].Phase)+" ") + r.breachOf(&broken[0])
	}
	if len(open) > 0 {
		text += "; " + phaseNumbers(open) + " cannot be judged"
	}
	return text
}

func (r *run) breachOf(p *results.Point) string {
	var parts []string
	for _, f := range p.Breaches {
		if f == results.BoundByFailures {
			parts = append(parts, fmt.Sprintf("%d of %s failed", p.Failed, plural(p.Requests, "request")))
		} else {
			parts = append(parts, fmt.Sprintf("the %s was %s %s", nameOf(f), timingOf(f).measured(p.Figure(f)), timingOf(f).unit))
		}
	}
	return listed(parts)
}

// phasesVerdict is the answer in a few words.
func (r *run) phasesVerdict() string {
	if broken := r.phasesThat(results.Fail); len(broken) > 0 {
		return "failed " + phaseNumbers(broken)
	}
	if len(r.phasesThat(results.Inconclusive)) > 0 || len(r.phasesThat(results.Pass)) == 0 {
		return "inconclusive"
	}
	return "within " + r.theLimits()
}

// course tells what happened over time. Without phases nobody asked, so it leaves out what did not happen.
func (r *run) course() string {
	if len(r.Slices) == 0 {
		return ""
	}
	return joinPresent(" ", r.recoverySentence(), r.sliceSentence(), r.outageSentence(), r.creepSentence())
}

func (r *run) recoverySentence() string {
	var slowest, text string
	longest := -1.0
	for _, p := range r.Phases {
		if known(p.RecoverySeconds) && *p.RecoverySeconds > longest {
			longest, slowest = *p.RecoverySeconds, "phase "+strconv.Itoa(p.Phase)
		}
	}
	switch {
	case longest > 0:
		text = capitalized(r.theLimits()) + " held again " + figure(&longest) + " s into " + slowest + "."
	case longest == 0:
		text = capitalized(r.theLimits()) + " held again from the start of " + slowest + "."
	}
	if all := r.Overall; all != nil && longest >= 0 && known(all.RecoverySeconds) && *all.RecoverySeconds > longest {
		text += " The longest recovery took " + figure(all.RecoverySeconds) + " s in all."
	}
	if last := len(r.Phases) - 1; last >= 0 && r.Phases[last].Unrecovered {
		text = joinPresent(" ", text, "It had not recovered by the end of phase "+strconv.Itoa(r.Phases[last].Phase)+".")
	}
	return text
}

// sliceSentence shows the breaches that a phase's figures average away.
func (r *run) sliceSentence() string {
	broken := func(p results.Point) bool { return p.Verdict == results.Fail && p.Start != nil }
	first := slices.IndexFunc(r.Slices, broken)
	if first < 0 || !r.HasPhases() || len(r.phasesThat(results.Fail)) > 0 {
		return ""
	}
	return fmt.Sprintf("%d of %s broke a limit or had too many failures, first at %s.",
		len(pointsWhere(r.Slices, broken)), plural(len(r.Slices), "slice"), clock(*r.Slices[first].Start))
}

func byLength(a, b results.Outage) int { return cmp.Compare(a.Seconds, b.Seconds) }

func (r *run) outageSentence() string {
	if len(r.Outages) == 0 {
		// An outage is known only once it has ended, or the run has.
		return wordIf(r.Overall != nil, "No outage was seen.")
	}
	longest := slices.MaxFunc(r.Outages, byLength)
	text := "An outage"
	if len(r.Outages) > 1 {
		text = "The longest of " + plural(len(r.Outages), "outage")
	}
	text += " began at " + clock(longest.Start) + " and lasted " + wordIf(longest.Ongoing, "at least ") + figure(&longest.Seconds) + " s"
	switch {
	case longest.Ongoing || !r.hadItsSamples():
	case !known(longest.RecoverySeconds):
		text += "; " + r.theLimits() + " had not held again by the last request measured"
	case *longest.RecoverySeconds == 0:
		text += "; " + r.theLimits() + " held again at once"
	default:
		text += "; " + r.theLimits() + " held again " + figure(longest.RecoverySeconds) + " s after it"
	}
	return text + "." + wordIf(r.Outages[len(r.Outages)-1].Ongoing, " The server was still down when the load ended.")
}

func (r *run) creepSentence() string {
	if r.Creep == nil {
		return wordIf(r.Overall != nil, "No load was steady for long enough to show creep.")
	}
	var parts []string
	// A change that is sure but less than worthTelling is told only with phases.
	add := func(name string, trend *results.Trend, scale float64, unit string, worthTelling float64) {
		if trend == nil || !r.HasPhases() && (!trend.Sure() || math.Abs(trend.Change) < worthTelling) {
			return
		}
		signed := func(v float64) string {
			return wordIf(v > 0, "+") + significant(v*scale, 2+min(int(math.Abs(v*scale)/10), 1)) + unit
		}
		interval := " (95% interval: " + signed(trend.Interval[0]) + " to " + signed(trend.Interval[1]) + ")"
		if trend.Sure() {
			parts = append(parts, name+" crept by "+signed(trend.Change)+interval)
		} else {
			parts = append(parts, name+" shows no creep"+interval)
		}
	}
	add("the mean latency", r.Creep.Latency, 100, "%", 0.05)
	add("GPU memory", r.Creep.GPUMemory, 1.0/(1<<20), " MiB", 1<<20)
	if len(parts) == 0 {
		return ""
	}
	return "Over " + clock(r.Creep.Seconds) + " of steady load " + strings.Join(parts, ", and ") + "."
}
