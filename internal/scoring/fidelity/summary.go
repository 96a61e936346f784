package fidelity

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/servebench/servebench/results"
)

const (
	// A loop is a block of tokens that comes loopRepeats times in a row, over loopTokens or more.
	loopRepeats = 3
	loopTokens  = 12
	// fewPrompts is where a t interval of skewed differences stops being trustworthy.
	fewPrompts = 30
)

func summarize(reference *worklog[entry], progress *worklog[outcome]) results.Fidelity {
	f := results.Fidelity{Prompts: reference.Prompts, Tokens: reference.Tokens}
	var agreement, difference, size clusters
	var theirs, ours []reply
	for index := range reference.Prompts {
		e, o := reference.items[index], progress.items[index]
		var agreed, sum, absolute float64
		for at, id := range e.IDs {
			if o.Chosen[at] == id {
				agreed++
			}
			sum += o.Logprobs[at] - e.Logprobs[at]
			absolute += math.Abs(o.Logprobs[at] - e.Logprobs[at])
		}
		count := float64(len(e.IDs))
		agreement, difference, size = append(agreement, cluster{agreed, count}), append(difference, cluster{sum, count}), append(size, cluster{absolute, count})
		theirs, ours = append(theirs, e.reply), append(ours, o.Own)
		f.Positions += len(e.IDs)
		f.BoundedPositions += o.Bounded
	}
	f.Agreement, f.AgreementInterval = agreement.share()
	f.LogprobDiff, f.LogprobDiffInterval = difference.mean(math.Inf(-1))
	f.LogprobAbsDiff, f.LogprobAbsDiffInterval = size.mean(0)
	f.EmptyShare, f.EmptyShareInterval = shareOf(ours, reply.empty)
	f.BaselineEmptyShare, f.BaselineEmptyShareInterval = shareOf(theirs, reply.empty)
	if f.Tokens >= loopTokens {
		f.LoopingShare, f.LoopingShareInterval = shareOf(ours, reply.loops)
		f.BaselineLoopingShare, f.BaselineLoopingShareInterval = shareOf(theirs, reply.loops)
	}

	warn := func(when bool, format string, args ...any) {
		if when {
			f.Warnings = append(f.Warnings, fmt.Sprintf(format, args...))
		}
	}
	warn(reference.Repeats > 0, "%d of the prompts repeated others and were left out. Use a larger dataset.", reference.Repeats)
	warn(f.Prompts < fewPrompts, "With fewer than %d prompts the intervals of log-probabilities may be too narrow. Raise --prompts (score.prompts).", fewPrompts)
	warn(f.Tokens < loopTokens, "Replies of under %d tokens cannot show a loop. Raise --tokens (score.tokens).", loopTokens)
	warn(f.BoundedPositions > 0, "At %d positions the candidate did not list the baseline's token, so the loss in log-probability is understated. Judge by the agreement.", f.BoundedPositions)
	warn(*f.BaselineEmptyShare > 0.5, "Most of the baseline's replies are empty, so little was compared. Check that the formatter suits the model.")
	return f
}

func (r reply) empty() bool { return strings.TrimSpace(r.Text) == "" }

// loops reports whether the reply was still repeating itself when it was cut off.
func (r reply) loops() bool {
	for period := 1; !r.Ended && period*loopRepeats <= len(r.IDs); period++ {
		if span := max(period*loopRepeats, loopTokens); span <= len(r.IDs) {
			if tail := r.IDs[len(r.IDs)-span:]; slices.Equal(tail[period:], tail[:span-period]) {
				return true
			}
		}
	}
	return false
}

func shareOf(replies []reply, has func(reply) bool) (*float64, *[2]float64) {
	all := make(clusters, len(replies))
	for i, r := range replies {
		if all[i].count = 1; has(r) {
			all[i].sum = 1
		}
	}
	return all.share()
}
