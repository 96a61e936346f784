package sim

import (
	"math"
	"slices"
	"strconv"
)

// withLogprobs is a completion's choice in the form that vLLM gives token ids. It lets a comparison of tokens be tried out:
// each word follows from the one before, so any two simulators agree.
func (r *reply) withLogprobs(index, length int) object {
	prompt := r.request.tokens()
	first := 1 + slices.IndexFunc(outputWords, func(word string) bool { return wordToken([]byte(word)) == prompt[len(prompt)-1] })
	name := func(position int) string {
		return "token_id:" + strconv.Itoa(wordToken([]byte(outputToken(first, position))))
	}
	tokens, chosen, top := make([]string, length), make([]float64, length), make([]object, length)
	for position := range length {
		tokens[position], chosen[position], top[position] = name(position), -math.Ln2, object{}
		// Each later word is half as likely.
		for rank := range outputWords {
			top[position][name(position+rank)] = -math.Ln2 * float64(rank+1)
		}
	}
	return object{
		"index": index, "finish_reason": r.finishReason(length), "text": outputText(first, length),
		"logprobs": object{"tokens": tokens, "token_logprobs": chosen, "top_logprobs": top},
	}
}
