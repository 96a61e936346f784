package workload

import (
	"context"
	"math"
	"slices"
	"strings"
)

// commonWords are one token each, after a space, in the tokenizers of nearly all models.
var commonWords = strings.Fields(`time year people way day man thing woman life child world school state family
	student group country problem hand part place case week company system program question work government number
	night point home water room mother area money story fact month lot right study book eye job word business issue
	side kind head house service friend father power hour game line end member law car city community name team
	minute idea body information back parent face others level office door health person art war history party result
	change morning reason research girl moment air teacher force education foot boy age policy music market sense
	nation plan college interest death experience effect class control care field development role effort rate heart
	show leader light voice wife police mind price report decision son view`)

// opening is every prompt's first word. It has no space before it, and in that form
// many words are not one token.
const opening = "the"

// Counter returns the length of a prompt by the server's count.
type Counter func(ctx context.Context, prompt string) (int, error)

// Vocabulary makes text of a known length for one tokenizer.
type Vocabulary struct {
	words []string
	// overhead is the length of the opening word alone, with special tokens and any chat template.
	overhead      int
	tokensPerWord float64
}

// Uncalibrated assumes one token a word and one special token.
func Uncalibrated() Vocabulary { return Vocabulary{words: commonWords, overhead: 2, tokensPerWord: 1} }

// Calibrate measures the server's tokenizer with two counts. If counts are cheap, it
// also finds and drops the few words that take more than one token. If not, they are
// real generations, whose prompts the salt makes new for each run.
func Calibrate(ctx context.Context, count Counter, cheap bool, salt uint64) (Vocabulary, error) {
	if !cheap {
		return calibrateByGenerating(ctx, count, salt)
	}
	overhead, err := count(ctx, opening)
	if err != nil {
		return Vocabulary{}, err
	}
	cost := func(words []string) (int, error) {
		total, err := count(ctx, opening+" "+strings.Join(words, " "))
		return total - overhead, err
	}
	total, err := cost(commonWords)
	if err != nil {
		return Vocabulary{}, err
	}
	if total <= 0 { // the count does not depend on the text, so it is no count
		return Uncalibrated(), nil
	}
	vocabulary := Vocabulary{words: commonWords, overhead: overhead, tokensPerWord: float64(total) / float64(len(commonWords))}
	if vocabulary.tokensPerWord <= 1 || vocabulary.tokensPerWord > 1.5 {
		return vocabulary, nil
	}
	vocabulary.words, err = singleTokenWords(commonWords, total, cost)
	vocabulary.tokensPerWord = 1
	return vocabulary, err
}

// calibrateByGenerating counts a few shuffled words, and then the same words in
// reverse before all the words: the difference is the cost of all the words.
func calibrateByGenerating(ctx context.Context, count Counter, salt uint64) (Vocabulary, error) {
	words := slices.Clone(commonWords)
	stream(salt, "calibration", 0).Shuffle(len(words), func(i, j int) { words[i], words[j] = words[j], words[i] })
	few := slices.Clone(words[:saltWords])
	short, err := count(ctx, opening+" "+strings.Join(few, " "))
	if err != nil {
		return Vocabulary{}, err
	}
	slices.Reverse(few)
	long, err := count(ctx, opening+" "+strings.Join(slices.Concat(few, words), " "))
	if err != nil {
		return Vocabulary{}, err
	}
	if long <= short { // the count does not depend on the text, so it is no count
		return Uncalibrated(), nil
	}
	tokensPerWord := float64(long-short) / float64(len(words))
	overhead := max(1, short-int(math.Round(saltWords*tokensPerWord)))
	return Vocabulary{words: commonWords, overhead: overhead, tokensPerWord: tokensPerWord}, nil
}

// singleTokenWords bisects words, which together take total tokens.
func singleTokenWords(words []string, total int, cost func([]string) (int, error)) ([]string, error) {
	if total <= len(words) {
		return words, nil
	}
	if len(words) == 1 {
		return nil, nil
	}
	half := len(words) / 2
	firstTotal, err := cost(words[:half])
	if err != nil {
		return nil, err
	}
	first, err := singleTokenWords(words[:half], firstTotal, cost)
	if err != nil {
		return nil, err
	}
	second, err := singleTokenWords(words[half:], total-firstTotal, cost)
	return slices.Concat(first, second), err
}

// wordsFor is how many words must follow the opening for a prompt of that many tokens.
func (v Vocabulary) wordsFor(tokens int) int {
	return int(math.Round(float64(tokens-v.overhead) / v.tokensPerWord))
}
