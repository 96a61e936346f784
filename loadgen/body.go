package loadgen

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// bodyTemplate holds the fields that all requests share, encoded once.
type bodyTemplate struct {
	api API
	// shared opens the object, and ends where another field can follow.
	shared []byte
	// maxTokens is that field's key and colon; nil if the field is not sent.
	maxTokens []byte
}

func newBodyTemplate(options Options) (bodyTemplate, error) {
	template := bodyTemplate{api: options.API}
	fields := map[string]any{}
	if options.API != Predict {
		fields = openAIFields(options)
		name := cmp.Or(options.MaxTokensField, "max_tokens")
		if _, replaced := options.ExtraBody[name]; !replaced {
			template.maxTokens = append(strconv.AppendQuote(nil, name), ':')
		}
	}
	merge(fields, options.ExtraBody)
	// Servers refuse stream_options without a stream.
	if fields["stream"] == false && options.ExtraBody["stream_options"] == nil {
		delete(fields, "stream_options")
	}
	shared, err := json.Marshal(fields)
	if err != nil {
		return bodyTemplate{}, fmt.Errorf("cannot encode the request's fields: %w", err)
	}
	if template.shared = shared[:len(shared)-1]; len(fields) > 0 {
		template.shared = append(template.shared, ',')
	}
	return template, nil
}

// merge adds the extra fields. An object joins one of ours, and nil removes a field.
func merge(fields, extra map[string]any) {
	for name, value := range extra {
		ours, weHaveOne := fields[name].(map[string]any)
		switch theirs, isObject := value.(map[string]any); {
		case value == nil:
			delete(fields, name)
		case weHaveOne && isObject:
			merge(ours, theirs)
		default:
			fields[name] = value
		}
	}
}

func openAIFields(options Options) map[string]any {
	fields := map[string]any{"model": options.Model, "stream": options.Stream}
	if options.Stream && options.Usage != NoUsage {
		usage := map[string]any{"include_usage": true}
		if options.Usage == RunningUsage {
			usage["continuous_usage_stats"] = true
		}
		fields["stream_options"] = usage
	}
	// The field is n: vLLM ignores one named best_of without a word.
	if options.Choices > 1 {
		fields["n"] = options.Choices
	}
	sampling := options.Sampling
	if options.Forced {
		fields["ignore_eos"] = true
	} else if len(sampling.Stop) > 0 {
		fields["stop"] = sampling.Stop
	}
	for name, value := range map[string]*float64{
		"temperature": sampling.Temperature, "top_p": sampling.TopP, "min_p": sampling.MinP,
		"presence_penalty": sampling.PresencePenalty, "frequency_penalty": sampling.FrequencyPenalty,
	} {
		if value != nil {
			fields[name] = *value
		}
	}
	if sampling.TopK != nil {
		fields["top_k"] = *sampling.TopK
	}
	return fields
}

func (t *bodyTemplate) encode(request Request) []byte {
	key, input := `"prompt":`, any(request.Prompt)
	switch t.api {
	case Chat:
		key, input = `"messages":`, request.chat()
	case Predict:
		key, input = `"instances":`, []string{request.Prompt}
	}
	body := append(make([]byte, 0, len(t.shared)+len(request.Prompt)+64), t.shared...)
	if t.maxTokens != nil {
		body = append(strconv.AppendInt(append(body, t.maxTokens...), int64(request.MaxTokens), 10), ',')
	}
	buffer := bytes.NewBuffer(append(body, key...))
	_ = json.NewEncoder(buffer).Encode(input) // strings always encode
	return append(bytes.TrimSuffix(buffer.Bytes(), []byte("\n")), '}')
}

// withoutInput is what to keep of a request while its reply streams. Prompts would
// otherwise be most of a wide load's memory.
func (r Request) withoutInput() Request {
	r.Prompt, r.Messages = "", nil
	return r
}

// leastTokens is the prompt's known length, or else its words, since a word takes at least one token.
func (r Request) leastTokens() int {
	if r.InputTokens > 0 {
		return r.InputTokens
	}
	words := 0
	for _, message := range r.chat() {
		for range strings.FieldsSeq(message.Content) {
			words++
		}
	}
	return words
}

func (r Request) chat() []Message {
	if len(r.Messages) > 0 {
		return r.Messages
	}
	return []Message{{Role: "user", Content: r.Prompt}}
}
