package quantize

import "slices"

// A step is one of tokenizer.json's normalizers, pre-tokenizers or post-processors,
// or a sequence of them.
type step struct {
	Type          string `json:"type"`
	Normalizers   []step `json:"normalizers"`
	PreTokenizers []step `json:"pretokenizers"`
	Processors    []step `json:"processors"`

	Pattern          struct{ Regex string } `json:"pattern"`
	Behavior         string                 `json:"behavior"`
	Invert           bool                   `json:"invert"`
	IndividualDigits bool                   `json:"individual_digits"`
	AddPrefixSpace   bool                   `json:"add_prefix_space"`
	UseRegex         *bool                  `json:"use_regex"`

	Single        []struct{ SpecialToken *struct{ ID string } } `json:"single"`
	SpecialTokens map[string]struct{ IDs []int }                `json:"special_tokens"`
}

func (s step) flatten() []step {
	switch s.Type {
	case "":
		return nil
	case "Sequence":
		var steps []step
		for _, inner := range slices.Concat(s.Normalizers, s.PreTokenizers, s.Processors) {
			steps = append(steps, inner.flatten()...)
		}
		return steps
	}
	return []step{s}
}

// The patterns at which pre-tokenizers cut text, as tokenizer.json spells them.
const (
	splitDigits = `\p{N}`
	splitGPT2   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	splitLlama3 = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	splitTekken = `[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|` +
		`[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|` +
		`\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

// A GGUF file only names its pre-tokenizer. In llama.cpp the name selects both the
// patterns and whether a word that is in the vocabulary skips the merges.
var preTokenizers = []struct {
	name         string
	splits       []string
	ignoreMerges bool
}{
	{"gpt-2", []string{splitGPT2}, false},
	{"smollm", []string{splitDigits, splitGPT2}, false},
	{"llama-bpe", []string{splitLlama3}, true},
	{"smaug-bpe", []string{splitLlama3}, false},
	{"tekken", []string{splitTekken}, true},
}

// namePreTokenizer never guesses: a wrong name would load, and change every
// prompt's token count.
func namePreTokenizer(pre step, ignoreMerges bool) (string, error) {
	steps := pre.flatten()
	if len(steps) == 0 || steps[len(steps)-1].Type != "ByteLevel" {
		return "", unsupported("the tokenizer is not byte-level BPE")
	}
	var splits []string
	for i, s := range steps {
		switch {
		case s.Type == "Digits" && s.IndividualDigits:
			splits = append(splits, splitDigits)
		case s.Type == "Split" && s.Behavior == "Isolated" && !s.Invert:
			splits = append(splits, s.Pattern.Regex)
		case s.Type == "ByteLevel" && !s.AddPrefixSpace && i == len(steps)-1:
			if s.UseRegex == nil || *s.UseRegex {
				splits = append(splits, splitGPT2)
			}
		default:
			return "", unsupported("the pre-tokenizer has a %q step that is not a known one", s.Type)
		}
	}
	for _, known := range preTokenizers {
		if slices.Equal(known.splits, splits) && known.ignoreMerges == ignoreMerges {
			return known.name, nil
		}
	}
	return "", unsupported("the pre-tokenizer is not that of GPT-2, SmolLM, Llama 3 or Mistral's Tekken")
}
