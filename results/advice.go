package results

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
	case len(r.Rates) > 0 && r.Rates[0].Arrival == "trace":
		return "Replay more of the trace (--trace-start, --trace-end)"
	case r.Setup.Duration > 0:
		return "Raise --duration (sweep.duration)"
	case r.Setup.Search && r.Setup.Requests == 0:
		return "Raise --max-time (sweep.max_time) or lower --precision (sweep.precision)"
	}
	return "Raise --requests (sweep.requests)"
}

func (r *Record) remedyFor(point *Point) string {
	switch errors := point.Errors; {
	case point.lostWorker() != "":
		return "Look at that worker's pod and node, then measure the point again with --resume."
	case errors[ClassClient] > 0:
		return "Raise this machine's limits (ulimit -n, net.ipv4.ip_local_port_range), or lower the load."
	case point.ClientTooSlow:
		return "Give bench more CPU, or lower the load. BENCH_MAX_CLIENT_LAG=50ms would accept that much error."
	case errors[ClassContextLength] > 0 && point.Arrival == "trace":
		return "Give the server a longer context, or pick another slice with --trace-start and --trace-end."
	case errors[ClassContextLength] > 0:
		return r.setting("Lower --input-tokens (max_input_tokens)", "Shorten the prompts") + ", or give the server a longer context."
	case errors[ClassReward] > 0:
		return "Look at the reward model's log, and give it more capacity."
	case errors[ClassTimeout] > 0:
		return r.setting("Raise --timeout (sweep.timeout)", "Raise the tool's timeout") + ", or lower the load."
	case errors[ClassRateLimited] > 0:
		return "Lower the load, or raise the server's rate limit."
	case errors[ClassConnect] > 0 || point.Failed == point.Requests:
		return "Look at the server's log."
	default:
		return "Look at the server's log" + r.setting(", or raise --max-failure-rate (sweep.max_failure_rate) to accept these failures.", ".")
	}
}
