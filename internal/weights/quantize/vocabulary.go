package quantize

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/checkpoint"
)

// llama.cpp's token types.
const (
	tokenNormal      = 1
	tokenControl     = 3
	tokenUserDefined = 4
	tokenUnused      = 5
)

// vocabulary is a byte-level BPE tokenizer in GGUF's terms.
type vocabulary struct {
	pre    string
	tokens []string
	types  []int32
	ids    map[string]int
	merges []string
	special
}

// tokenizerFile is tokenizer.json.
type tokenizerFile struct {
	Added         []addedToken `json:"added_tokens"`
	Normalizer    step         `json:"normalizer"`
	PreTokenizer  step         `json:"pre_tokenizer"`
	PostProcessor step         `json:"post_processor"`
	Model         struct {
		Type         string          `json:"type"`
		Vocab        json.RawMessage `json:"vocab"` // its form depends on the type
		Merges       []merge         `json:"merges"`
		ByteFallback bool            `json:"byte_fallback"`
		IgnoreMerges bool            `json:"ignore_merges"`
		Dropout      float64         `json:"dropout"`
		Prefix       string          `json:"continuing_subword_prefix"`
		Suffix       string          `json:"end_of_word_suffix"`
	} `json:"model"`
}

type addedToken struct {
	ID         int    `json:"id"`
	Content    string `json:"content"`
	Special    bool   `json:"special"`
	SingleWord bool   `json:"single_word"`
	StripLeft  bool   `json:"lstrip"`
	StripRight bool   `json:"rstrip"`
}

// A merge is two tokens with a space between. Newer files write it as a pair.
type merge string

func (m *merge) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(m))
	}
	var pair []string
	err := json.Unmarshal(data, &pair)
	*m = merge(strings.Join(pair, " "))
	return err
}

// readVocabulary returns exactly size tokens, one for each row of the embeddings.
func readVocabulary(dir string, size int) (*vocabulary, error) {
	path := filepath.Join(dir, "tokenizer.json")
	var file tokenizerFile
	if err := checkpoint.ReadJSON(path, &file); errors.Is(err, fs.ErrNotExist) {
		return nil, unsupported("%s has no tokenizer.json, which must hold a byte-level BPE tokenizer", dir)
	} else if err != nil {
		return nil, err
	}
	model := file.Model
	switch {
	case model.Type != "BPE" && (model.Type != "" || model.Merges == nil):
		return nil, unsupported("the tokenizer is %q, not byte-level BPE", model.Type)
	case model.ByteFallback:
		return nil, unsupported("the tokenizer is of the SentencePiece kind, not byte-level BPE")
	case model.Dropout != 0 || model.Prefix != "" || model.Suffix != "" || len(model.Merges) == 0:
		return nil, unsupported("the BPE tokenizer has dropout, word affixes or no merges")
	case len(file.Normalizer.flatten()) > 0:
		return nil, unsupported("the tokenizer has a %q normalizer, and llama.cpp applies none", file.Normalizer.flatten()[0].Type)
	}
	pre, err := namePreTokenizer(file.PreTokenizer, model.IgnoreMerges)
	if err != nil {
		return nil, err
	}
	var config tokenizerConfig
	if err := readOptional(filepath.Join(dir, "tokenizer_config.json"), &config); err != nil {
		return nil, err
	}
	for id, token := range config.Added {
		token.ID = id
		file.Added = append(file.Added, token)
	}
	for _, token := range file.Added {
		if token.SingleWord || token.StripLeft || token.StripRight {
			return nil, unsupported("the added token %q has single_word, lstrip or rstrip set", token.Content)
		}
	}
	v := &vocabulary{pre: pre, tokens: make([]string, size), types: make([]int32, size), ids: map[string]int{}}
	if err := v.fill(&file); err != nil {
		return nil, failure.Input("%s: %w; use the tokenizer files of this model", path, err)
	}
	v.special, err = readSpecial(dir, config, file.PostProcessor, v)
	return v, err
}

func (v *vocabulary) fill(file *tokenizerFile) error {
	var learned map[string]int
	if err := json.Unmarshal(file.Model.Vocab, &learned); err != nil {
		return fmt.Errorf("bad vocab: %w", err)
	}
	for text, id := range learned {
		if err := v.set(id, text, tokenNormal); err != nil {
			return err
		}
	}
	for _, token := range file.Added {
		kind := int32(tokenUserDefined)
		if token.Special {
			kind = tokenControl
		}
		if err := v.set(token.ID, token.Content, kind); err != nil {
			return err
		}
	}
	// Embeddings are often padded to a round number of rows.
	for id, kind := range v.types {
		if kind == 0 {
			if err := v.set(id, fmt.Sprintf("[PAD%d]", id), tokenUnused); err != nil {
				return err
			}
		}
	}
	for _, m := range file.Model.Merges {
		if strings.Count(string(m), " ") != 1 {
			return fmt.Errorf("the merge %.80q is not two tokens", m)
		}
		v.merges = append(v.merges, string(m))
	}
	return nil
}

func (v *vocabulary) set(id int, text string, kind int32) error {
	switch other, known := v.ids[text]; {
	case id < 0 || id >= len(v.tokens):
		return fmt.Errorf("token %.80q has the id %d, and config.json's vocab_size is %d", text, id, len(v.tokens))
	case known && other != id:
		return fmt.Errorf("token %.80q has both the ids %d and %d", text, other, id)
	case !known && v.types[id] != 0:
		return fmt.Errorf("tokens %.80q and %.80q share the id %d", v.tokens[id], text, id)
	}
	v.tokens[id], v.types[id], v.ids[text] = text, kind, id
	return nil
}

func (v *vocabulary) describe(meta *metadata) {
	meta.text("tokenizer.ggml.model", "gpt2")
	meta.text("tokenizer.ggml.pre", v.pre)
	meta.texts("tokenizer.ggml.tokens", v.tokens)
	meta.integers("tokenizer.ggml.token_type", v.types)
	meta.texts("tokenizer.ggml.merges", v.merges)
	v.special.describe(meta)
}

func readOptional(path string, value any) error {
	if err := checkpoint.ReadJSON(path, value); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
