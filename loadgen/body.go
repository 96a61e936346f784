package loadgen

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/results"
)

// bodyTemplate holds the fields that all requests share, encoded once.
type bodyTemplate struct {
	options Options
	// shared opens the object, and ends where another field can follow.
	shared []byte
	// maxTokens is that field's key and colon; nil if the field is not sent.
	maxTokens []byte
}

func newBodyTemplate(options Options) (bodyTemplate, error) {
	template := bodyTemplate{options: options}
	name := cmp.Or(options.MaxTokensField, "max_tokens")
	if _, replaced := options.ExtraBody[name]; !replaced && options.API != Predict {
		template.maxTokens = append(strconv.AppendQuote(nil, name), ':')
	}
	var err error
	if template.shared, err = template.opening(nil); err != nil {
		return bodyTemplate{}, fmt.Errorf("cannot encode the request's fields: %w", err)
	}
	return template, nil
}

// clientFields are those that a request's own cannot replace.
var clientFields = []string{"model", "prompt", "messages", "stream", "stream_options", "n", "max_tokens", "max_completion_tokens"}

// opening encodes all but the input and its limit, with a request's own fields.
func (t *bodyTemplate) opening(own map[string]json.RawMessage) ([]byte, error) {
	options, fields := t.options, map[string]any{}
	if options.API != Predict {
		fields = openAIFields(options)
	}
	for name, value := range own {
		if slices.Contains(clientFields, name) || options.Forced && (name == "stop" || name == "ignore_eos") {
			continue
		}
		var object map[string]any
		if _, merges := options.ExtraBody[name].(map[string]any); merges && json.Unmarshal(value, &object) == nil {
			fields[name] = object
		} else {
			fields[name] = value
		}
	}
	merge(fields, options.ExtraBody)
	// Servers refuse stream_options without a stream.
	if fields["stream"] == false && options.ExtraBody["stream_options"] == nil {
		delete(fields, "stream_options")
	}
	text, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	if text = text[:len(text)-1]; len(fields) > 0 {
		text = append(text, ',')
	}
	return text, nil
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

func (t *bodyTemplate) encode(request *Request) ([]byte, error) {
	key, input := `"prompt":`, any(request.Prompt)
	switch t.options.API {
	case Chat:
		key, input = `"messages":`, encodable(request.chat())
	case Predict:
		key, input = `"instances":`, []string{request.Prompt}
	}
	opening := t.shared
	if len(request.Fields) > 0 {
		var err error
		if opening, err = t.opening(request.Fields); err != nil {
			return nil, notJSON(err)
		}
	}
	body := append(make([]byte, 0, len(opening)+len(request.Prompt)+64), opening...)
	if t.maxTokens != nil {
		body = append(strconv.AppendInt(append(body, t.maxTokens...), int64(request.MaxTokens), 10), ',')
	}
	buffer := bytes.NewBuffer(append(body, key...))
	if err := json.NewEncoder(buffer).Encode(input); err != nil {
		return nil, notJSON(err)
	}
	return append(bytes.TrimSuffix(buffer.Bytes(), []byte("\n")), '}'), nil
}

func notJSON(err error) error {
	return failf(results.ClassClient, "the request is not valid JSON: %v", err)
}

func encodable(messages []Message) []any {
	values := make([]any, len(messages))
	for i := range messages {
		if values[i] = &messages[i]; messages[i].JSON == "" {
			values[i] = (*plainMessage)(&messages[i])
		}
	}
	return values
}

// takeInput returns the whole request, and leaves it without its input, which would otherwise be most of a wide load's memory.
func (r *Request) takeInput() Request {
	whole := *r
	r.Prompt, r.Messages, r.Fields = "", nil, nil
	return whole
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
