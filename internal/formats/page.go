package formats

import (
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/results"
)

// Page writes records as the Chaiverse submission pages do, with a blank line between two.
// Like those, it leaves out a key that has no value.
func Page(w io.Writer, records ...*results.Record) error {
	var out strings.Builder
	for i, r := range records {
		if i > 0 {
			out.WriteString("\n")
		}
		for _, f := range pageFields(r) {
			if text, isText := f.value.(string); isText {
				out.WriteString(f.key + ": " + printable(text) + "\n")
			} else if f.value != nil {
				out.WriteString(f.key + ": " + python(f.value) + "\n")
			}
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func pageFields(r *results.Record) []field {
	var wins any = r.NumWins // a draw is half a win
	if r.NumWins == math.Trunc(r.NumWins) {
		wins = int64(r.NumWins)
	}
	return []field{
		{"developer_uid", given(r.DeveloperUID)},
		{"submission_id", given(r.SubmissionID)},
		{"model_name", given(r.ModelName)},
		{"model_group", given(r.ModelGroup)},
		{"status", given(string(r.Status))},
		{"timestamp", timestamp(r, time.UTC, "2006-01-02T15:04:05-07:00")},
		{"num_battles", r.NumBattles},
		{"num_wins", wins},
		{"celo_rating", known(r.CeloRating)},
		{"family_friendly_score", known(r.FamilyFriendlyScore)},
		{"family_friendly_standard_error", known(r.FamilyFriendlyStandardError)},
		{"submission_type", given(r.SubmissionType)},
		{"model_repo", given(r.ModelRepo)},
		{"model_architecture", given(r.ModelArchitecture)},
		{"model_num_parameters", given(float64(r.ModelNumParameters))},
		{"best_of", given(r.BestOf)},
		{"max_input_tokens", given(r.MaxInputTokens)},
		{"max_output_tokens", given(r.MaxOutputTokens)},
		{"reward_model", given(r.RewardModel)},
		{"latencies", pageLatencies(r.Latencies)},
		{"gpu_counts", pageCards(r.GPUCounts)},
		{"display_name", given(r.DisplayName)},
		{"ineligible_reason", given(r.IneligibleReason)},
		{"is_internal_developer", r.IsInternalDeveloper},
		{"language_model", given(r.LanguageModel)},
		{"model_size", given(r.ModelSize)},
		{"ranking_group", given(r.RankingGroup)},
		{"throughput_3p7s", known(r.Throughput3p7s)},
		{"us_pacific_date", given(r.USPacificDate)},
		{"win_ratio", known(r.WinRatio)},
		{"generation_params", pageParams(r.GenerationParams)},
		{"formatter", pageFormatter(r.Formatter)},
		{"simulated", given(r.Simulated)},
		{"imported", given(importedFrom(r))},
	}
}

func pageLatencies(points []results.Point) any {
	var list []any
	for _, p := range points {
		if p.Valid {
			list = append(list, []field{
				{"batch_size", p.BatchSize}, {"throughput", known(p.Throughput)},
				{"latency_mean", known(p.LatencyMean)}, {"latency_p50", known(p.LatencyP50)}, {"latency_p90", known(p.LatencyP90)},
			})
		}
	}
	if len(list) == 0 {
		return nil
	}
	return list
}

func pageCards(counts map[string]int) any {
	if len(counts) == 0 {
		return nil
	}
	var cards []field
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		cards = append(cards, field{name, counts[name]})
	}
	return cards
}

func pageParams(p results.GenerationParams) []field {
	words := []any{}
	for _, word := range p.StoppingWords {
		words = append(words, word)
	}
	return []field{
		{"temperature", known(p.Temperature)}, {"top_p", known(p.TopP)}, {"min_p", known(p.MinP)}, {"top_k", known(p.TopK)},
		{"presence_penalty", known(p.PresencePenalty)}, {"frequency_penalty", known(p.FrequencyPenalty)}, {"stopping_words", words},
		{"max_input_tokens", given(p.MaxInputTokens)}, {"best_of", given(p.BestOf)}, {"max_output_tokens", given(p.MaxOutputTokens)},
	}
}

func pageFormatter(f *results.Formatter) any {
	if f == nil {
		return nil
	}
	return []field{
		{"memory_template", f.MemoryTemplate}, {"prompt_template", f.PromptTemplate}, {"bot_template", f.BotTemplate},
		{"user_template", f.UserTemplate}, {"response_template", f.ResponseTemplate}, {"truncate_by_message", f.TruncateByMessage},
	}
}
