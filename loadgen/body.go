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
	api     *protocol
	// shared opens the object, and ends where another field can follow.
	shared []byte
	// maxTokens is that field's key and colon; nil if the field is not sent.
	maxTokens []byte
}

func newBodyTemplate(options Options) (bodyTemplate, error) {
	template := bodyTemplate{options: options, api: options.API.protocol()}
	name := cmp.Or(options.MaxTokensField, template.api.limit)
	if _, replaced := options.ExtraBody[name]; !replaced && template.api.Limits {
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
	if t.api.settings != nil {
		fields = t.api.settings(options)
	}
	if t.api.translate != nil && len(own) > 0 {
		var err error
		if own, err = t.api.translate(own); err != nil {
			return nil, err
		}
	}
	for name, value := range own {
		if slices.Contains(clientFields, name) || options.Forced && (name == "stop" || name == "stop_sequences" || name == "ignore_eos") {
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
	fields := samplingFields(options, "stop")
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
	return fields
}

// samplingFields are those that all APIs with a limit share. stop is the field for the stop words.
func samplingFields(options Options, stop string) map[string]any {
	fields := map[string]any{"model": options.Model, "stream": options.Stream}
	sampling := options.Sampling
	if options.Forced {
		fields["ignore_eos"] = true
	} else if len(sampling.Stop) > 0 {
		fields[stop] = sampling.Stop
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
	input, err := t.api.input(request)
	if err != nil {
		return nil, t.cannotCarry(err)
	}
	opening := t.shared
	if len(request.Fields) > 0 {
		if opening, err = t.opening(request.Fields); err != nil {
			return nil, t.cannotCarry(err)
		}
	}
	body := append(make([]byte, 0, len(opening)+len(request.Prompt)+64), opening...)
	if t.maxTokens != nil {
		body = append(strconv.AppendInt(append(body, t.maxTokens...), int64(request.MaxTokens), 10), ',')
	}
	// The input's object is written over the last byte, which then replaces its opening brace.
	seam, last := len(body)-1, body[len(body)-1]
	buffer := bytes.NewBuffer(body[:seam])
	if err := json.NewEncoder(buffer).Encode(input); err != nil {
		return nil, failf(results.ClassClient, "the request is not valid JSON: %v", err)
	}
	body = bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
	body[seam] = last
	return body, nil
}

func (t *bodyTemplate) cannotCarry(err error) error {
	return failf(results.ClassClient, "the %s API cannot carry the request: %v", t.api.name, err)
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
	r.Prompt, r.Messages, r.Inputs, r.Fields = "", nil, nil, nil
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
