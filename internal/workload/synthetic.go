package workload

import (
	"encoding/binary"
	"hash/fnv"
	"math/rand/v2"
	"strings"

	"github.com/servebench/servebench/loadgen"
)

// saltWords gives about 56 bits, so that no two prompts share a cacheable beginning.
const saltWords = 8

// Synthetic makes prompts of random words with an exact length.
type Synthetic struct {
	Vocabulary                Vocabulary
	InputTokens, OutputTokens int
	Seed                      int64
	// Salt is new for each run, so that a server's cache of the last run cannot flatter this one.
	Salt uint64
}

// Request is a loadgen.Source.
func (s Synthetic) Request(series string, index int) loadgen.Request {
	words := s.Vocabulary.wordsFor(s.InputTokens)
	if words < 1 { // the template alone is too long; the prompt must still differ
		words = saltWords / 2
	}
	var prompt strings.Builder
	prompt.Grow(8 * (words + 1))
	prompt.WriteString(opening)
	salted := min(words, saltWords)
	s.Vocabulary.write(&prompt, stream(uint64(s.Seed)^s.Salt, "salt:"+series, index), salted)
	s.Vocabulary.write(&prompt, stream(uint64(s.Seed), series, index), words-salted)
	return loadgen.Request{Prompt: prompt.String(), MaxTokens: s.OutputTokens}
}

func (v Vocabulary) write(text *strings.Builder, random *rand.Rand, words int) {
	for range words {
		text.WriteByte(' ')
		text.WriteString(v.words[random.IntN(len(v.words))])
	}
}

// stream gives each purpose and index its own random numbers.
func stream(seed uint64, purpose string, index int) *rand.Rand {
	hash := fnv.New128a()
	hash.Write(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, seed), uint64(index)))
	hash.Write([]byte(purpose))
	sum := hash.Sum(nil)
	return rand.New(rand.NewPCG(binary.LittleEndian.Uint64(sum), binary.LittleEndian.Uint64(sum[8:])))
}
