package workload

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/loadgen"
)

const (
	// saltWords gives about 56 bits, so that no two prompts share a cacheable beginning.
	saltWords = 8
	// fewestSaltWords is what a prompt keeps where room is short.
	fewestSaltWords = 4
)

// writer makes text of random words for one server.
type writer struct {
	*Spec
	vocabulary Vocabulary
	chat       bool
	// prefix begins every prompt: the opening, and prefixWords shared words.
	prefix      string
	prefixWords int
	// prefixSent has a flag for each shared prefix. prefix is the first; the others are written when they are drawn.
	prefixSent []atomic.Bool
}

func (w *Workload) newWriter(o SourceOptions) writer {
	r := writer{Spec: &w.spec, vocabulary: o.Vocabulary, chat: o.Chat, prefix: opening}
	if r.SharedPrefix == 0 {
		return r
	}
	shortest := r.inputs.shortest
	wanted := r.wordsIn(r.SharedPrefix) - 1
	r.prefixWords = max(0, min(wanted, r.vocabulary.wordsFor(shortest)-fewestSaltWords))
	if r.prefixWords < wanted {
		w.note("The shared prefix was cut to %d words, to leave room for the template and each request's own words. "+
			"Lower --shared-prefix (workload.shared_prefix).", r.prefixWords+1)
	}
	r.prefix, r.prefixSent = r.sharedPrefix(0), make([]atomic.Bool, max(r.Prefixes, 1))
	return r
}

func (w writer) sharedPrefix(number int) string {
	return opening + w.words(w.salted("prefix", "", number), w.prefixWords)
}

func (w writer) wordsIn(tokens int) int {
	return int(math.Round(float64(tokens) / w.vocabulary.tokensPerWord))
}

// words returns that many words, each after a space.
func (w writer) words(random *rand.Rand, count int) string {
	var text strings.Builder
	text.Grow(7 * max(0, count))
	for range count {
		text.WriteByte(' ')
		text.WriteString(w.vocabulary.words[random.IntN(len(w.vocabulary.words))])
	}
	return text.String()
}

// prompt has that many tokens by the server's count.
func (w writer) prompt(series string, index, tokens int) string {
	own := w.vocabulary.wordsFor(tokens) - w.prefixWords
	if own < 1 { // the template alone is too long; the prompt must still differ
		own = fewestSaltWords
	}
	salt := min(own, saltWords)
	return w.prefix + w.words(w.salted("salt", series, index), salt) + w.words(w.seeded("text", series, index), own-salt)
}

func (w writer) request(prompt string, maxTokens int) loadgen.Request {
	if w.chat {
		return loadgen.Request{Messages: []loadgen.Message{{Role: "user", Content: prompt}}, MaxTokens: maxTokens}
	}
	return loadgen.Request{Prompt: prompt, MaxTokens: maxTokens}
}

// sized is the request for a prompt that was written to have that many tokens.
func (w writer) sized(prompt string, tokens, maxTokens int) loadgen.Request {
	request := w.request(prompt, maxTokens)
	request.InputTokens = tokens
	return request
}

// spoken stands in for a reply that had no text, since many servers refuse an empty message.
func spoken(reply string) string {
	if strings.TrimSpace(reply) == "" {
		return "..."
	}
	return reply
}

// synthetic is a loadgen.Source.
func (w writer) synthetic(series string, index int) loadgen.Request {
	size, number := w.size(index, 0), 0
	if w.Prefixes > 1 {
		number = w.seeded("which prefix", series, index).IntN(w.Prefixes)
	}
	if number > 0 {
		w.prefix = w.sharedPrefix(number)
	}
	request := w.sized(w.prompt(series, index, size.input), size.input, size.output)
	if w.SharedPrefix > 0 && w.prefixSent[number].Swap(true) {
		request.Reusable = w.reusable(int(math.Round(float64(w.prefixWords+1) * w.vocabulary.tokensPerWord)))
	}
	return w.continued(request, series, index, 1)
}

// continued makes a request lead to the given turn, if the conversation has that many.
func (w writer) continued(request loadgen.Request, series string, index, turn int) loadgen.Request {
	if turn >= w.Turns {
		return request
	}
	before := request
	request.KeepText = true
	request.Next = func(reply string) (loadgen.Request, time.Duration) {
		size := w.size(index, turn)
		next := w.followed(before, reply, w.seeded("turn "+strconv.Itoa(turn), series, index), w.wordsIn(size.input), size.output)
		return w.continued(next, series, index, turn+1), size.think
	}
	return request
}

// followed is a request with its reply, and then that many new words.
func (w writer) followed(before loadgen.Request, reply string, random *rand.Rand, words, maxTokens int) loadgen.Request {
	if !w.chat {
		return loadgen.Request{Prompt: before.Prompt + reply + w.words(random, words), MaxTokens: maxTokens, Reusable: w.reusable(loadgen.History)}
	}
	added := []loadgen.Message{{Role: "assistant", Content: spoken(reply)}, {Role: "user", Content: opening + w.words(random, words-1)}}
	return loadgen.Request{Messages: slices.Concat(before.Messages, added), MaxTokens: maxTokens, Reusable: w.reusable(loadgen.History)}
}
