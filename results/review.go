package results

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// tolerance is how far a self-check may be off before it earns a warning.
const tolerance = 0.05

// Review returns a warning, with its remedy, for each reason to doubt the record's figures.
func (r *Record) Review() []string {
	var warnings []string
	for _, check := range []func() []string{
		r.reviewPoints, r.reviewCrossings, r.reviewForcedLength, r.reviewPrompts, r.reviewBuffering, r.reviewSampleSizes, r.FamilyFriendly.review,
	} {
		warnings = append(warnings, check()...)
	}
	if r.Fidelity != nil {
		warnings = append(warnings, r.Fidelity.Warnings...)
	}
	return warnings
}

// drift compares the halves of latencies, which are in order of time. A few noisy
// requests differ by 5% by chance, so the difference must also pass twice its error.
func drift(latencies []float64) (change *float64, beyondNoise bool) {
	if len(latencies) < 4 {
		return nil, false
	}
	first, second := latencies[:len(latencies)/2], latencies[len(latencies)/2:]
	difference := *meanOf(second) - *meanOf(first)
	change = ratio(difference, *meanOf(first))
	noise := math.Hypot(independentError(first), independentError(second))
	return change, change != nil && math.Abs(*change) > tolerance && math.Abs(difference) > 2*noise
}

func (r *Record) reviewPoints() []string {
	var warnings []string
	for _, point := range r.Points() {
		if !point.Valid {
			warnings = append(warnings, fmt.Sprintf("The point at %s is invalid and feeds no answer: %s. %s",
				point.Label(), point.InvalidReason, remedyFor(&point)))
			continue
		}
		if !r.decides(&point) {
			continue
		}
		if point.Overloaded {
			warnings = append(warnings, fmt.Sprintf(
				"At %s the server is overloaded: it finished %.3g requests/s and its backlog kept growing, so the latencies depend on "+
					"how long the point ran. Lower the rate.", point.Label(), *point.Throughput))
		} else if point.Drifting && point.steady() {
			warnings = append(warnings, fmt.Sprintf(
				"At %s the mean latency changed by %+.0f%% between the halves of the window, so the server was not steady: it is near "+
					"its capacity or has other work. Raise --requests (sweep.requests).", point.Label(), *point.LatencyDrift*100))
		}
		// Failed requests hold a worker without adding to throughput, so the law needs none.
		if point.BatchSize > 0 && point.Failed == 0 && point.Throughput != nil && point.LatencyMean != nil {
			inFlight := *point.Throughput * (*point.LatencyMean + point.ThinkMean)
			if math.Abs(inFlight/float64(point.BatchSize)-1) > tolerance {
				warnings = append(warnings, fmt.Sprintf(
					"At %s throughput times mean latency is %.2f, which breaks Little's law: the window was too short, "+
						"or workers waited between requests. Raise --requests (sweep.requests).", point.Label(), inFlight))
			}
		}
	}
	return warnings
}

// decides is false for a point that only showed a search the way, whose noise harms no answer.
func (r *Record) decides(point *Point) bool {
	if !r.Setup.Search || r.SLO == nil {
		return true
	}
	if found := crossings(usablePoints(r.Points()), r.SLO.All()); len(found) > 0 {
		return !point.Overloaded && (point.Load() == found[0].low.Load() || point.Load() == found[0].high.Load())
	}
	return r.SLO.AtLeast == nil || point.Throughput != nil && point.served() == *r.SLO.AtLeast
}

func remedyFor(point *Point) string {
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
		return "Lower --input-tokens (max_input_tokens), or give the server a longer context."
	case errors[ClassReward] > 0:
		return "Look at the reward model's log, and give it more capacity."
	case errors[ClassTimeout] > 0:
		return "Raise --timeout (sweep.timeout), or lower the load."
	case errors[ClassRateLimited] > 0:
		return "Lower the load, or raise the server's rate limit."
	case errors[ClassConnect] > 0 || point.Failed == point.Requests:
		return "Look at the server's log."
	default:
		return "Look at the server's log, or raise --max-failure-rate (sweep.max_failure_rate) to accept these failures."
	}
}

func (r *Record) reviewCrossings() []string {
	several := len(crossings(usablePoints(r.Latencies), headlineLimits)) > 1 ||
		r.SLO != nil && len(crossings(usablePoints(r.Points()), r.SLO.All())) > 1
	if !several {
		return nil
	}
	return []string{"The figures cross the limit more than once; the answer is the first crossing. Raise --requests (sweep.requests) to lower the noise."}
}

func (r *Record) reviewForcedLength() []string {
	ignored := slices.ContainsFunc(r.Points(), func(p Point) bool { return p.Errors[ClassWrongLength] > 0 }) ||
		slices.ContainsFunc(r.Stress, func(a StressAttempt) bool { return a.Errors[ClassWrongLength] > 0 })
	if !ignored || r.Workload.Output != "forced" {
		return nil
	}
	return []string{"The server did not give the forced output length: it ignores ignore_eos or n, or its context is too short. " +
		"To measure the lengths that it chooses, use --output natural (workload.output)."}
}

func (r *Record) reviewPrompts() []string {
	var warnings []string
	if slices.ContainsFunc(r.Points(), func(p Point) bool { return p.TokenSource == TokensFromChunks }) {
		warnings = append(warnings, "The server reports no usage and has no tokenizer route, so each chunk was counted as one token. "+
			"Turn on its usage reports for exact token figures.")
	}
	offLength := func(p Point) bool {
		return p.InputTokensMean != nil && math.Abs(*p.InputTokensMean/float64(r.MaxInputTokens)-1) > 0.01
	}
	if i := slices.IndexFunc(r.Points(), offLength); i >= 0 && r.Workload.Source == "synthetic" && r.Workload.InputSpread == 0 && r.Workload.Turns < 2 {
		warnings = append(warnings, fmt.Sprintf(
			"The server counted %.1f tokens a prompt where %d were asked for. Compare runs by input_tokens_mean, or change --input-tokens (max_input_tokens).",
			*r.Points()[i].InputTokensMean, r.MaxInputTokens))
	}
	return warnings
}

// buffered looks for chunks that came faster than any model writes them, after a long wait.
func buffered(p Point) bool {
	return p.ITLP90 != nil && p.TTFTMean != nil && p.LatencyMean != nil && *p.ITLP90 < 50e-6 && *p.TTFTMean > (1-tolerance)**p.LatencyMean
}

func (r *Record) reviewBuffering() []string {
	if !slices.ContainsFunc(r.Points(), buffered) {
		return nil
	}
	return []string{"Each reply's chunks arrived together, so TTFT, TPOT and ITL are not the model's. Turn off buffering in the gateway or proxy."}
}

// reviewSampleSizes applies 1 - p^n >= 95%: the count at which the slowest request
// is likely to lie beyond percentile p.
func (r *Record) reviewSampleSizes() []string {
	for _, need := range []struct {
		figures  string
		requests int
	}{{"p90 and p99", 29}, {"p99", 299}} {
		var thin []string
		for _, point := range r.Points() {
			if point.Valid && r.decides(&point) && point.Requests > 0 && point.Requests-point.Failed < need.requests {
				thin = append(thin, fmt.Sprintf("%.4g", point.Load()))
			}
		}
		if len(thin) == 0 {
			continue
		}
		where := ""
		if len(thin) < len(r.Points()) {
			where = " at batch size " + strings.Join(thin, ", ")
			if len(r.Latencies) == 0 {
				where = " at " + strings.Join(thin, ", ") + " requests/s"
			}
		}
		return []string{fmt.Sprintf("Too few requests to bound %s%s: p90 needs 29 and p99 299. Raise --requests (sweep.requests).", need.figures, where)}
	}
	return nil
}
