package loadgen

import (
	"encoding/json"
	"fmt"
	"strconv"
)

// bodyTemplate holds the fields that all requests share, encoded once.
type bodyTemplate struct {
	api    API
	shared []byte // an object without its closing brace
}

func newBodyTemplate(options Options) (bodyTemplate, error) {
	fields := map[string]any{"model": options.Model, "stream": options.Stream}
	if options.Stream {
		fields["stream_options"] = map[string]bool{"include_usage": true}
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
	shared, err := json.Marshal(fields)
	if err != nil {
		return bodyTemplate{}, fmt.Errorf("cannot encode the request's fields: %w", err)
	}
	return bodyTemplate{api: options.API, shared: shared[:len(shared)-1]}, nil
}

func (t *bodyTemplate) encode(request Request) []byte {
	key, input := `,"prompt":`, any(request.Prompt)
	if t.api == Chat {
		key, input = `,"messages":`, request.chat()
	}
	encoded, _ := json.Marshal(input) // strings always encode
	body := make([]byte, 0, len(t.shared)+len(encoded)+64)
	body = append(append(body, t.shared...), `,"max_tokens":`...)
	body = strconv.AppendInt(body, int64(request.MaxTokens), 10)
	return append(append(append(body, key...), encoded...), '}')
}

func (r Request) chat() []Message {
	if len(r.Messages) > 0 {
		return r.Messages
	}
	return []Message{{Role: "user", Content: r.Prompt}}
}
