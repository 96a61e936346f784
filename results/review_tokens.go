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
		asked := float64(r.MaxInputTokens * max(r.Workload.Inputs, 1))
		i := slices.IndexFunc(r.Points(), func(p Point) bool {
			return p.InputTokensMean != nil && math.Abs(*p.InputTokensMean/asked-1) > 0.01
		})
		if i >= 0 && r.Workload.Source == "synthetic" && r.Workload.InputSpread == 0 && r.Workload.Turns < 2 && !r.addsToText() {
			return []Warning{{Values: values{"counted": *r.Points()[i].InputTokensMean, "asked": asked}}}
		}
		if i = slices.IndexFunc(r.Points(), func(p Point) bool { return p.CutPrompts != nil }); i < 0 {
			return nil
		}
		p := &r.Points()[i]
		w := markWarning(p, MarkPromptCut)
		w.Values["counted"], w.Values["asked"] = p.CutPrompts.CountedMean, p.CutPrompts.SentMean
		return []Warning{w}
	},
	word: func(r *Record, w Warning) string {
		counted := fmt.Sprintf("The server counted %.1f tokens a prompt where %.0f were asked for", w.Values["counted"], w.Values["asked"])
		if w.Values["marked"] > 0 {
			return fmt.Sprintf("%s, in %s: it may have truncated them. Give it a longer context, or compare runs by input_tokens_mean.", counted, w.replies())
		}
		return counted + ". Compare runs by input_tokens_mean" + r.setting(", or change --input-tokens (max_input_tokens).", ".")
	},
}

// addsToText reports requests with images, tools or a schema, whose tokens come on top of those that were asked for.
func (r *Record) addsToText() bool {
	return r.Load["workload.images"]+r.Load["workload.tools"]+r.Load["workload.response_format"] != ""
}
