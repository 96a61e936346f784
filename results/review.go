package results

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// tolerance is how far a self-check may be off before it earns a warning.
const tolerance = 0.05

// Review returns a warning, with its remedy, for each reason to doubt the record's figures.
func (r *Record) Review() []string {
	var warnings []string
	for _, check := range []func() []string{
		r.reviewPoints, r.reviewCrossings, r.reviewForcedLength, r.reviewPrompts, r.reviewSampleSizes,
	} {
		warnings = append(warnings, check()...)
	}
	return warnings
}

// label names the point's load, as in "batch size 4".
func (p *Point) label() string { return "batch size " + strconv.Itoa(p.BatchSize) }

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
	for _, point := range r.Latencies {
		if !point.Valid {
			warnings = append(warnings, fmt.Sprintf("The point at %s is invalid and feeds no answer: %s. %s",
				point.label(), point.InvalidReason, remedyFor(&point)))
			continue
		}
		if point.Drifting {
			warnings = append(warnings, fmt.Sprintf(
				"At %s the mean latency changed by %+.0f%% between the halves of the window, so the server was not steady. "+
					"Stop other work on it, or raise --requests (sweep.requests).", point.label(), *point.LatencyDrift*100))
		}
		// Failed requests hold a worker without adding to throughput, so the law needs none.
		if point.Failed == 0 && point.Throughput != nil && point.LatencyMean != nil {
			inFlight := *point.Throughput * *point.LatencyMean
			if math.Abs(inFlight/float64(point.BatchSize)-1) > tolerance {
				warnings = append(warnings, fmt.Sprintf(
					"At %s throughput times mean latency is %.2f, which breaks Little's law: the window was too short, "+
						"or workers waited between requests. Raise --requests (sweep.requests).", point.label(), inFlight))
			}
		}
	}
	return warnings
}

func remedyFor(point *Point) string {
	switch errors := point.Errors; {
	case errors[ClassClient] > 0:
		return "Raise this machine's limits (ulimit -n), or lower the load."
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
	limits := []float64{headlineLimit}
	if r.SLO != nil && r.SLO.Limit != headlineLimit {
		limits = append(limits, r.SLO.Limit)
	}
	var warnings []string
	for _, limit := range limits {
		if len(crossings(usablePoints(r.Latencies), limit)) > 1 {
			warnings = append(warnings, fmt.Sprintf(
				"The mean latency crosses %g s more than once; the answer is the first crossing. Raise --requests (sweep.requests) to lower the noise.", limit))
		}
	}
	return warnings
}

func (r *Record) reviewForcedLength() []string {
	ignored := slices.ContainsFunc(r.Latencies, func(p Point) bool { return p.Errors[ClassWrongLength] > 0 }) ||
		slices.ContainsFunc(r.Stress, func(a StressAttempt) bool { return a.Errors[ClassWrongLength] > 0 })
	if !ignored || r.Workload.Output != "forced" {
		return nil
	}
	return []string{"The server did not give the forced output length: it ignores ignore_eos or n, or its context is too short. " +
		"To measure the lengths that it chooses, use --output natural (workload.output)."}
}

func (r *Record) reviewPrompts() []string {
	var warnings []string
	if slices.ContainsFunc(r.Latencies, func(p Point) bool { return p.TokenSource == TokensFromChunks }) {
		warnings = append(warnings, "The server reports no usage and has no tokenizer route, so each chunk was counted as one token. "+
			"Turn on its usage reports for exact token figures.")
	}
	offLength := func(p Point) bool {
		return p.InputTokensMean != nil && math.Abs(*p.InputTokensMean/float64(r.MaxInputTokens)-1) > 0.01
	}
	if i := slices.IndexFunc(r.Latencies, offLength); i >= 0 && r.Workload.Source == "synthetic" {
		warnings = append(warnings, fmt.Sprintf(
			"The server counted %.1f tokens a prompt where %d were asked for. Compare runs by input_tokens_mean, or change --input-tokens (max_input_tokens).",
			*r.Latencies[i].InputTokensMean, r.MaxInputTokens))
	}
	return warnings
}

// reviewSampleSizes applies 1 - p^n >= 95%: the count at which the slowest request
// is likely to lie beyond percentile p.
func (r *Record) reviewSampleSizes() []string {
	for _, need := range []struct {
		figures  string
		requests int
	}{{"p90 and p99", 29}, {"p99", 299}} {
		var thin []string
		for _, point := range r.Latencies {
			if point.Valid && point.Requests > 0 && point.Requests-point.Failed < need.requests {
				thin = append(thin, strconv.Itoa(point.BatchSize))
			}
		}
		if len(thin) == 0 {
			continue
		}
		where := ""
		if len(thin) < len(r.Latencies) {
			where = " at batch size " + strings.Join(thin, ", ")
		}
		return []string{fmt.Sprintf("Too few requests to bound %s%s: p90 needs 29 and p99 299. Raise --requests (sweep.requests).", need.figures, where)}
	}
	return nil
}
