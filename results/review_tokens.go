package results

import (
	"fmt"
	"math"
	"slices"
)

var ignoredLength = check{
	code: "ignored_length",
	find: func(r *Record) []Warning {
		ignored := slices.ContainsFunc(r.Points(), func(p Point) bool { return p.Errors[ClassWrongLength] > 0 }) ||
			slices.ContainsFunc(r.Stress, func(a StressAttempt) bool { return a.Errors[ClassWrongLength] > 0 })
		return warningIf(ignored && r.Workload.Output == "forced", nil)
	},
	word: saying("The server did not give the forced output length: it ignores ignore_eos or n, or its context is too short. " +
		"To measure the lengths that it chooses, use --output natural (workload.output)."),
}

var chunksAsTokens = check{
	code: "chunks_as_tokens",
	find: func(r *Record) []Warning {
		return warningIf(slices.ContainsFunc(r.Points(), func(p Point) bool { return p.TokenSource == TokensFromChunks }), nil)
	},
	word: saying("The server reports no usage and has no tokenizer route, so each chunk was counted as one token. " +
		"Turn on its usage reports for exact token figures."),
}

var promptLength = check{
	code: "prompt_length",
	find: func(r *Record) []Warning {
		i := slices.IndexFunc(r.Points(), func(p Point) bool {
			return p.InputTokensMean != nil && math.Abs(*p.InputTokensMean/float64(r.MaxInputTokens)-1) > 0.01
		})
		if i < 0 || r.Workload.Source != "synthetic" || r.Workload.InputSpread != 0 || r.Workload.Turns >= 2 {
			return nil
		}
		return []Warning{{Values: values{"counted": *r.Points()[i].InputTokensMean, "asked": float64(r.MaxInputTokens)}}}
	},
	word: func(r *Record, w Warning) string {
		return fmt.Sprintf("The server counted %.1f tokens a prompt where %.0f were asked for. Compare runs by input_tokens_mean%s.",
			w.Values["counted"], w.Values["asked"], r.setting(", or change --input-tokens (max_input_tokens)", ""))
	},
}

// buffered looks for chunks that came faster than any model writes them, after a long wait.
func buffered(p Point) bool {
	return p.ITLP90 != nil && p.TTFTMean != nil && p.LatencyMean != nil && *p.ITLP90 < 50e-6 && *p.TTFTMean > (1-tolerance)**p.LatencyMean
}

var bufferedReplies = check{
	code: "buffered",
	find: func(r *Record) []Warning { return warningIf(slices.ContainsFunc(r.Points(), buffered), nil) },
	word: saying("Each reply's chunks arrived together, so TTFT, TPOT and ITL are not the model's. Turn off buffering in the gateway or proxy."),
}
