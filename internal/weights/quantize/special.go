package quantize

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/checkpoint"
)

// special is what surrounds a prompt: the tokens with a role, and the chat template.
type special struct {
	roles          map[string]int // GGUF's name for a role, to the token's id
	addBOS, addEOS bool
	templates      chatTemplates
}

// stopRoles are the roles at which llama.cpp ends a reply.
var stopRoles = []string{"eos", "eot", "eom"}

// tokenizerConfig is tokenizer_config.json.
type tokenizerConfig struct {
	roleTokens
	Added     map[int]addedToken `json:"added_tokens_decoder"`
	AddBOS    bool               `json:"add_bos_token"`
	AddEOS    bool               `json:"add_eos_token"`
	Templates chatTemplates      `json:"chat_template"`
}

type roleTokens struct {
	BOS     tokenText `json:"bos_token"`
	EOS     tokenText `json:"eos_token"`
	Unknown tokenText `json:"unk_token"`
	Padding tokenText `json:"pad_token"`
}

// roleIDs is in config.json and generation_config.json.
type roleIDs struct {
	BOS idList `json:"bos_token_id"`
	EOS idList `json:"eos_token_id"`
}

func readSpecial(dir string, config tokenizerConfig, post step, v *vocabulary) (special, error) {
	var (
		older             roleTokens
		model, generation roleIDs
	)
	if err := cmp.Or(
		readOptional(filepath.Join(dir, "special_tokens_map.json"), &older),
		readOptional(filepath.Join(dir, configName), &model),
		readOptional(filepath.Join(dir, "generation_config.json"), &generation),
	); err != nil {
		return special{}, err
	}
	s := special{roles: map[string]int{}, addBOS: config.AddBOS, addEOS: config.AddEOS}
	if len(model.BOS) > 0 {
		s.roles["bos"] = model.BOS[0]
	}
	for role, text := range map[string]tokenText{
		"bos": cmp.Or(config.BOS, older.BOS), "eos": cmp.Or(config.EOS, older.EOS),
		"unknown": cmp.Or(config.Unknown, older.Unknown), "padding": cmp.Or(config.Padding, older.Padding),
	} {
		if id, ok := v.ids[string(text)]; ok && text != "" {
			s.roles[role] = id
		}
	}
	if err := s.followPostProcessor(post); err != nil {
		return special{}, err
	}
	if generation.EOS == nil {
		generation.EOS = model.EOS
	}
	if err := s.assignStops(generation.EOS); err != nil {
		return special{}, err
	}
	if _, ok := s.roles["bos"]; !ok {
		// llama.cpp would take token 11, whatever that is.
		s.roles["bos"], s.addBOS = s.roles["eos"], false
	}
	for role, id := range s.roles {
		if id < 0 || id >= len(v.tokens) {
			return special{}, failure.Input("%s: the %s token's id %d is outside the vocabulary of %d: correct config.json or generation_config.json",
				dir, role, id, len(v.tokens))
		}
	}
	var err error
	s.templates, err = readTemplates(dir, config.Templates)
	return s, err
}

// followPostProcessor lets tokenizer.json's template, if it has one, decide what is
// added to a prompt: Llama 3 says so nowhere else.
func (s *special) followPostProcessor(post step) error {
	for _, p := range post.flatten() {
		if p.Type == "ByteLevel" {
			continue
		}
		if p.Type != "TemplateProcessing" {
			return unsupported("the tokenizer has a %q post-processor", p.Type)
		}
		var before, after []int
		side := &before
		for _, piece := range p.Single {
			if piece.SpecialToken == nil {
				side = &after
				continue
			}
			*side = append(*side, p.SpecialTokens[piece.SpecialToken.ID].IDs...)
		}
		if len(before) > 1 || len(after) > 1 {
			return unsupported("the tokenizer adds more than one token to an end of a prompt")
		}
		if s.addBOS = len(before) == 1; s.addBOS {
			s.roles["bos"] = before[0]
		}
		if s.addEOS = len(after) == 1; s.addEOS {
			s.roles["eos"] = after[0]
		}
	}
	return nil
}

// assignStops gives every token that ends a reply a role, or replies would run on.
func (s *special) assignStops(ids []int) error {
	var stops []int
	if eos, ok := s.roles["eos"]; ok {
		stops = append(stops, eos)
	}
	for _, id := range ids {
		if slices.Contains(stops, id) {
			continue
		}
		if len(stops) == len(stopRoles) {
			return unsupported("the model has more than %d end-of-sequence tokens", len(stopRoles))
		}
		stops = append(stops, id)
	}
	if len(stops) == 0 {
		return unsupported("the model names no end-of-sequence token")
	}
	for i, id := range stops {
		s.roles[stopRoles[i]] = id
	}
	return nil
}

// readTemplates prefers the template's own file, as transformers does.
func readTemplates(dir string, configured chatTemplates) (chatTemplates, error) {
	text, err := checkpoint.ReadFile(filepath.Join(dir, "chat_template.jinja"))
	if errors.Is(err, fs.ErrNotExist) {
		return configured, nil
	}
	return chatTemplates{"default": string(text)}, err
}

func (s *special) describe(meta *metadata) {
	for _, role := range slices.Sorted(maps.Keys(s.roles)) {
		meta.integer("tokenizer.ggml."+role+"_token_id", int64(s.roles[role]))
	}
	meta.flag("tokenizer.ggml.add_bos_token", s.addBOS)
	meta.flag("tokenizer.ggml.add_eos_token", s.addEOS)
	// These are the two that llama-server reads.
	if text := s.templates["default"]; text != "" {
		meta.text("tokenizer.chat_template", text)
	}
	if text := s.templates["tool_use"]; text != "" {
		meta.text("tokenizer.chat_template.tool_use", text)
	}
}

// tokenText is written as a string, or as an object with the string as its content.
type tokenText string

func (t *tokenText) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(t))
	}
	var token addedToken
	err := json.Unmarshal(data, &token)
	*t = tokenText(token.Content)
	return err
}

// idList is written as a number or a list.
type idList []int

func (l *idList) UnmarshalJSON(data []byte) error {
	if data[0] == '[' || data[0] == 'n' {
		return json.Unmarshal(data, (*[]int)(l))
	}
	*l = make(idList, 1)
	return json.Unmarshal(data, &(*l)[0])
}

// chatTemplates is written as the default template, or as a list of named ones.
type chatTemplates map[string]string

func (c *chatTemplates) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		var text string
		err := json.Unmarshal(data, &text)
		*c = chatTemplates{"default": text}
		return err
	}
	var list []struct{ Name, Template string }
	err := json.Unmarshal(data, &list)
	*c = chatTemplates{}
	for _, item := range list {
		(*c)[item.Name] = item.Template
	}
	return err
}
