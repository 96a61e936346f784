package formats

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/servebench/servebench/results"
)

// formulaStart also looks after a semicolon, where spreadsheets split cells in much of Europe.
var formulaStart = regexp.MustCompile(`(^|;)([ "]*[=+\-@＝＋－＠])`)

// CSV writes a row for each point or phase, or one for a run that has none. What was not measured is empty.
func CSV(w io.Writer, records ...*results.Record) error {
	return writeCSV(w, records, figuredPoints, slices.ContainsFunc(records, (*results.Record).HasPhases))
}

// SlicesCSV writes a row for each slice, with the columns of a phase.
func SlicesCSV(w io.Writer, records ...*results.Record) error {
	return writeCSV(w, records, func(r *results.Record) []results.Point { return r.Slices }, true)
}

func writeCSV(w io.Writer, records []*results.Record, pointsOf func(*results.Record) []results.Point, overTime bool) error {
	var header []string
	for _, f := range csvFields(new(results.Record), nil) {
		header = append(header, f.key)
	}
	added := addedColumns(header, records)
	for _, name := range added {
		header = append(header, csvName(name))
	}
	// These come last, and only where they are needed, so that no other column moves.
	taken, predicted := slices.Clone(header), slices.ContainsFunc(records, func(r *results.Record) bool { return r.Predicted })
	last := func(r *results.Record, p *results.Point) (fields []field) {
		if overTime {
			fields = slices.DeleteFunc(csvStretch(p), func(f field) bool { return slices.Contains(taken, f.key) })
		}
		if predicted {
			fields = append(fields, csvPrediction(r, p)...)
		}
		return fields
	}
	for _, f := range last(new(results.Record), nil) {
		header = append(header, f.key)
	}
	rows := [][]string{header}
	for _, r := range records {
		points := pointsOf(r)
		for _, point := range points {
			rows = append(rows, csvRow(r, &point, added, last(r, &point)))
		}
		if len(points) == 0 {
			rows = append(rows, csvRow(r, nil, added, last(r, nil)))
		}
	}
	var table bytes.Buffer
	if err := csv.NewWriter(&table).WriteAll(rows); err != nil {
		return err
	}
	// Excel reads UTF-8 only after a byte order mark, which trips other readers; so it comes only where needed.
	mark := ""
	if bytes.ContainsFunc(table.Bytes(), func(r rune) bool { return r > unicode.MaxASCII }) {
		mark = "\ufeff"
	}
	_, err := io.WriteString(w, mark+table.String())
	return err
}

// addedColumns follow those of csvFields, whose places scripts rely on: every other metric
// of a point that has a direction, then the percentiles that the runs named, any ideal hit rate, and then the figures of each class.
func addedColumns(header []string, records []*results.Record) (names []results.Figure) {
	for _, m := range results.Metrics() {
		if m.Source == results.FromPoint && m.Better != 0 && !slices.Contains(header, csvName(m.Name)) {
			names = append(names, m.Name)
		}
	}
	further := results.FurtherPercentiles(records...)
	names = append(names, further...)
	if slices.ContainsFunc(records, func(r *results.Record) bool {
		return slices.ContainsFunc(figuredPoints(r), func(p results.Point) bool { return p.IdealCacheHitRate != nil })
	}) {
		names = append(names, "ideal_cache_hit_rate")
	}
	ofClass := []results.Figure{"requests", "failed", "input_tokens_mean", "output_tokens_mean"}
	for _, m := range results.Metrics() {
		if m.Better != 0 {
			ofClass = append(ofClass, m.Name)
		}
	}
	for _, class := range classNames(records) {
		for _, name := range append(ofClass, further...) {
			if name = name.In(class); name.Metric().Source != 0 {
				names = append(names, name)
			}
		}
	}
	return names
}

func csvName(name results.Figure) string { return strings.TrimPrefix(string(name), "gpu.") }

func csvRow(r *results.Record, p *results.Point, added []results.Figure, last []field) (row []string) {
	fields := csvFields(r, p)
	for _, name := range added {
		fields = append(fields, field{csvName(name), known(cmp.Or(p, new(results.Point)).Figure(name))})
	}
	for _, f := range append(fields, last...) {
		switch value := f.value.(type) {
		case nil:
			row = append(row, "")
		case string:
			row = append(row, formulaStart.ReplaceAllString(printable(value), "$1'$2"))
		case float64:
			row = append(row, strconv.FormatFloat(value, 'f', -1, 64))
		default:
			row = append(row, fmt.Sprint(value))
		}
	}
	return row
}

func csvFields(r *results.Record, p *results.Point) []field {
	slo, fidelity := cmp.Or(r.SLO, new(results.SLO)), cmp.Or(r.Fidelity, new(results.Fidelity))
	var scoreLow, scoreHigh *float64
	if j := r.FamilyFriendly; j != nil && j.Interval != nil {
		scoreLow, scoreHigh = &j.Interval[0], &j.Interval[1]
	}
	var low, high *float64
	if slo.Interval != nil {
		low, high = &slo.Interval[0], &slo.Interval[1]
	}
	var steady any
	if slo.Steady != nil {
		steady = *slo.Steady
	}
	return slices.Concat([]field{
		{"submission_id", r.SubmissionID}, {"simulated", r.Simulated}, {"imported", importedFrom(r)}, {"model_repo", r.ModelRepo},
		{"variant", r.Setup.Variant}, {"gpu", r.Setup.GPU}, {"quantization", r.Setup.Quantization}, {"engine", r.Setup.Engine},
	}, csvPoint(p), []field{
		{"throughput_3p7s", known(r.Throughput3p7s)}, {"slo_limit", given(slo.Limit)}, {"slo_throughput", known(slo.Throughput)},
		{"gpu_counts", counts(r.GPUCounts)}, {"hourly_price", known(r.Setup.HourlyPrice)},
		{"best_of", given(r.BestOf)}, {"max_input_tokens", given(r.MaxInputTokens)}, {"max_output_tokens", given(r.MaxOutputTokens)},
	}, csvStress(r.Stress), []field{
		{"reward_model", r.RewardModel},
		{"family_friendly_score", known(r.FamilyFriendlyScore)}, {"family_friendly_standard_error", known(r.FamilyFriendlyStandardError)},
		{"fidelity_agreement", known(fidelity.Agreement)}, {"fidelity_logprob_diff", known(fidelity.LogprobDiff)},
		{"num_battles", r.NumBattles}, {"num_wins", r.NumWins}, {"win_ratio", known(r.WinRatio)}, {"celo_rating", known(r.CeloRating)},
		{"ineligible_reason", r.IneligibleReason},
		{"model_name", r.ModelName}, {"status", string(r.Status)}, {"outcome", string(r.Outcome)}, {"timestamp", timestamp(r, time.UTC, time.RFC3339)},
		{"family_friendly_low", known(scoreLow)}, {"family_friendly_high", known(scoreHigh)},
		{"slo_low", known(low)}, {"slo_high", known(high)}, {"slo_steady", steady},
	})
}

func csvPoint(p *results.Point) []field {
	if p == nil {
		return blank(csvPoint(new(results.Point)))
	}
	var failed any
	if p.Requests > 0 {
		failed = p.Failed
	}
	fields := []field{{"batch_size", given(p.BatchSize)}, {"rate", given(p.Rate)}, {"valid", p.Valid}, {"throughput", known(p.Throughput)}}
	for _, timing := range results.Timings() {
		for _, percentile := range []float64{0, 50, 90, 99} {
			name := timing.Figure(percentile)
			fields = append(fields, field{string(name), known(p.Figure(name))})
		}
	}
	gpu := p.GPU
	if gpu == nil {
		gpu = new(results.GPUUsage)
	}
	return append(fields, []field{
		{"requests", given(p.Requests)}, {"failed", failed}, {"errors", counts(p.Errors)}, {"invalid_reason", p.InvalidReason},
		{"achieved_rate", known(p.AchievedRate)}, {"overloaded", p.Overloaded}, {"goodput", known(p.Goodput)},
		{"input_tokens_mean", known(p.InputTokensMean)}, {"output_tokens_mean", known(p.OutputTokensMean)},
		{"output_tokens_per_second", known(p.OutputTokensPerSecond)}, {"cache_hit_rate", known(p.CacheHitRate)},
		{"power_watts", known(gpu.PowerWatts)}, {"joules_per_output_token", known(gpu.JoulesPerOutputToken)},
		{"ranking_mean", known(p.RankingMean)}, {"ranking_share", known(p.RankingShare)},
	}...)
}

// csvStretch places a phase or a slice in time, and gives what only they have.
func csvStretch(p *results.Point) []field {
	if p == nil {
		return blank(csvStretch(new(results.Point)))
	}
	phase := given(p.Phase)
	if p.Arrival == results.ArrivalPhases {
		phase = "all"
	}
	var breaches []string
	for _, name := range p.Breaches {
		breaches = append(breaches, string(name))
	}
	gpu, server := cmp.Or(p.GPU, new(results.GPUUsage)), cmp.Or(p.Server, new(results.ServerUsage))
	return []field{
		{"phase", phase}, {"start", known(p.Start)}, {"seconds", given(p.Seconds)}, {"rate_from", known(p.RateFrom)}, {"offered_rate", known(p.OfferedRate)},
		{"verdict", string(p.Verdict)}, {"breaches", strings.Join(breaches, " ")},
		{"recovery_seconds", known(p.RecoverySeconds)}, {"unrecovered", p.Unrecovered}, {"longest_outage_seconds", known(p.LongestOutage)},
		{"cancelled", p.Cancelled}, {"queued_mean", known(p.QueuedMean)}, {"in_flight", known(p.InFlight)},
		{"running_mean", known(server.RunningMean)}, {"waiting_mean", known(server.WaitingMean)},
		{"utilization", known(gpu.Utilization)}, {"memory_bytes_max", known(gpu.MemoryBytesMax)},
	}
}

// csvPrediction marks a predicted row, and gives its fit, doubts and ranges.
func csvPrediction(r *results.Record, p *results.Point) []field {
	fit := cmp.Or(r.Prediction, new(results.Prediction))
	fields := []field{{"fits", fit.Fits}, {"problem", fit.Problem}, {"kv_tokens", given(fit.KVTokens)}, {"doubts", strings.Join(fit.Doubts, ". ")}}
	for _, name := range []results.Figure{results.Throughput, results.MeanLatency} {
		ends := cmp.Or(p, new(results.Point)).Ranges[name]
		fields = append(fields, field{string(name) + "_low", given(ends[0])}, field{string(name) + "_high", given(ends[1])})
	}
	if !r.Predicted {
		fields = blank(fields)
	}
	return append([]field{{"predicted", r.Predicted}}, fields...)
}

// csvStress describes the last attempt, which decided the check.
func csvStress(attempts []results.StressAttempt) []field {
	if len(attempts) == 0 {
		return blank(csvStress(make([]results.StressAttempt, 1)))
	}
	last := attempts[len(attempts)-1]
	return []field{
		{"stress_attempts", len(attempts)}, {"stress_passed", last.Passed}, {"stress_requests", last.Requests}, {"stress_failed", last.Failed},
		{"stress_mean", known(last.Mean)}, {"stress_p50", given(last.Percentiles["50"])},
		{"stress_p90", given(last.Percentiles["90"])}, {"stress_p99", given(last.Percentiles["99"])},
	}
}

func blank(fields []field) []field {
	for i := range fields {
		fields[i].value = nil
	}
	return fields
}

func counts[Name ~string](of map[Name]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(of)) {
		parts = append(parts, fmt.Sprintf("%s: %d", name, of[name]))
	}
	return strings.Join(parts, ", ")
}
