package results

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// setting gives advice that names one of bench's settings, or the plain one for a run that another tool measured.
func (r *Record) setting(ours, theirs string) string {
	if r.Imported != nil {
		return theirs
	}
	return ours
}

// measureLonger names the setting that gives this run's points more requests, as a sentence without its end.
func (r *Record) measureLonger() string {
	switch {
	case r.Imported != nil:
		return "Measure with more requests"
	case r.AimedElsewhere():
		return "Search with these limits (bench sweep)"
	case len(r.Rates) > 0 && r.Rates[0].Arrival == "trace":
		return "Replay more of the trace (--trace-start, --trace-end)"
	case r.Overall != nil:
		return "Lengthen the phases (--phases)"
	case r.Load["sweep.duration"] != "":
		return "Raise --duration (sweep.duration)"
	case r.sizesItself():
		return "Raise --max-time (sweep.max_time) or lower --precision (sweep.precision)"
	}
	return "Raise --requests (sweep.requests)"
}

// sizesItself is true for a search that was given neither a count nor a duration for its points.
func (r *Record) sizesItself() bool {
	return r.Setup.Search && r.Load["sweep.requests"] == "" && r.Load["sweep.duration"] == ""
}

// SweepFurther says how to turn an "at least" into an answer, by what ended the sweep below the limits.
func (r *Record) SweepFurther() string {
	if !r.Setup.Search {
		return "measure heavier loads"
	}
	if r.AimedElsewhere() {
		return "search with these limits (bench sweep)"
	}
	largest, _ := strconv.ParseFloat(r.Load["sweep.max_batch_size"], 64)
	reached := func(p Point) bool {
		// A search over rates steers by an estimate of the requests in flight, and so only comes near its bound.
		return p.Valid && (float64(p.BatchSize) >= largest || p.LatencyMean != nil && p.Rate**p.LatencyMean >= 0.75*largest)
	}
	switch {
	case slices.ContainsFunc(r.Points(), func(p Point) bool { return !p.Valid }):
		return "fix what made the higher load invalid"
	case slices.ContainsFunc(r.Points(), reached):
		return "raise --max-batch-size (sweep.max_batch_size)"
	}
	return "raise --max-time (sweep.max_time)"
}

// remedyFor says what to do about an invalid point: for failures, about each class, commonest first.
func (r *Record) remedyFor(point *Point) string {
	switch {
	case point.CutShort:
		return "Its results cover only that time. bench run --resume measures it in full."
	case point.lostWorker() != "":
		return "Look at that worker's pod and node, then measure the point again with --resume."
	case point.Errors[ClassClient] > 0:
		return "Raise this machine's limits (ulimit -n, net.ipv4.ip_local_port_range), or lower the load."
	case point.ClientTooSlow:
		return fmt.Sprintf("%s, or lower the load. BENCH_MAX_CLIENT_LAG=%v would accept that much error.", r.moreCPU(), r.lagToAccept())
	case point.Requests == 0 || point.Failed == 0 && point.Throughput == nil:
		return r.measureLonger() + "."
	}
	var remedies []string
	classes := commonestFirst(point.Errors)
	for _, class := range classes {
		remedy := r.remedyForClass(class, point)
		if len(classes) > 1 {
			remedies = append(remedies, fmt.Sprintf("For %s, %s.", class, remedy))
		} else {
			remedies = append(remedies, strings.ToUpper(remedy[:1])+remedy[1:]+".")
		}
	}
	if len(remedies) == 0 {
		remedies = []string{"Look at the server's log."}
	}
	// These classes come from the set-up, and accepting them would only hide that.
	setUp := func(class ErrorClass) bool {
		return slices.Contains([]ErrorClass{ClassAuth, ClassConnect, ClassContextLength, ClassWrongLength, ClassReward}, class)
	}
	if r.Overall != nil && len(r.Outages) > 0 && !point.EndedSweep {
		return "To judge outages by their length instead, give --require 'longest_outage_seconds<=30s' (gate.require)."
	}
	if r.Imported == nil && point.Failed > 0 && point.Failed < point.Requests && !slices.ContainsFunc(classes, setUp) {
		remedies = append(remedies, "To accept such failures, raise --max-failure-rate (sweep.max_failure_rate).")
	}
	return strings.Join(remedies, " ")
}

func (r *Record) remedyForClass(class ErrorClass, point *Point) string {
	switch class {
	case ClassContextLength:
		if point.Arrival == "trace" {
			return "give the server a longer context, or pick another slice" + r.setting(" with --trace-start and --trace-end", "")
		}
		return r.setting("lower --input-tokens (max_input_tokens)", "shorten the prompts") + ", or give the server a longer context"
	case ClassReward:
		if strings.Contains(point.ErrorExamples[class], "HTTP 40") {
			return "the reward model refused the request, so look at its log"
		}
		return "look at the reward model's log, and give it more capacity"
	case ClassTimeout:
		return r.setting("raise --timeout (sweep.timeout)", "raise the tool's timeout") + ", or lower the load"
	case ClassRateLimited:
		return "lower the load, or raise the server's rate limit"
	case ClassAuth:
		return "check that the API key is valid, and accepted by every replica"
	case ClassConnect:
		return "check that the server is still up, and look at the server's log"
	case ClassReset, ClassTruncated:
		return "look at the server's log for a crash, and at any proxy's timeouts"
	case ClassMalformed, ClassTooLarge:
		return "check what a proxy or gateway sends in place of the server's reply"
	case ClassWrongLength:
		if r.Workload.Inputs > 0 {
			return "check how many inputs the server takes in a request" + r.setting(", and lower --inputs (workload.inputs)", "")
		}
		return "check that the server obeys ignore_eos and n, and has room for the whole reply"
	}
	return "look at the server's log"
}
