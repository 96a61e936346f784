package loadgen

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/buger/jsonparser"
)

// Neither vLLM nor llama.cpp passes ignore_eos on from this API.
var messagesAPI = protocol{
	name: Messages, route: "/messages", limit: "max_tokens",
	Traits:    Traits{Streams: true, Chat: true, Limits: true},
	settings:  func(options Options) map[string]any { return samplingFields(options, "stop_sequences") },
	translate: messagesFields, input: messagesInput, decode: decodeMessages,
	sign: func(header http.Header, key string) {
		if header.Set("Anthropic-Version", "2023-06-01"); key != "" {
			header.Set("X-Api-Key", key)
		}
	},
}

func messagesFields(own map[string]json.RawMessage) (map[string]json.RawMessage, error) {
	f, err := parseChatFields(own, "structured_outputs")
	var stop any
	parallel := true
	if err := cmp.Or(err, f.take("stop", &stop), f.take("parallel_tool_calls", &parallel)); err != nil {
		return nil, err
	}
	if word, alone := stop.(string); alone {
		stop = []string{word}
	}
	if stop != nil {
		f.put("stop_sequences", stop)
	}
	if f.tools != nil {
		f.put("tools", each(f.tools, messagesTool))
		f.put("tool_choice", messagesChoice(f.choice, parallel))
	}
	config := object{}
	if f.effort != nil {
		config["effort"] = f.effort
	}
	if schema := f.format.inner["schema"]; schema != nil {
		config["format"] = object{"type": "json_schema", "schema": schema}
	} else if f.format.written != nil && f.format.kind != "text" {
		return nil, errors.New("the response_format has no schema")
	}
	if len(config) > 0 {
		f.put("output_config", config)
	}
	return f.rest, nil
}

func messagesTool(tool wrapped) any {
	if tool.inner == nil {
		return tool.written
	}
	spelled := object{"input_schema": object{"type": "object"}}
	for name, theirs := range map[string]string{"name": "name", "description": "description", "strict": "strict", "parameters": "input_schema"} {
		if value := tool.inner[name]; value != nil {
			spelled[theirs] = value
		}
	}
	return spelled
}

func messagesChoice(choice wrapped, parallel bool) any {
	spelled := object{"type": cmp.Or(choice.kind, "auto")}
	switch choice.kind {
	case "required":
		spelled["type"] = "any"
	case "function":
		spelled["type"], spelled["name"] = "tool", choice.inner["name"]
	case "any", "tool":
		return choice.written
	}
	if !parallel && choice.kind != "none" {
		spelled["disable_parallel_tool_use"] = true
	}
	return spelled
}

// messagesInput moves the system messages that open the chat into a field of their own.
func messagesInput(r *Request) (any, error) {
	var system []string
	var turns []object
	for _, message := range r.chat() {
		m, err := message.parsed()
		if err != nil {
			return nil, err
		}
		content := m.Content.spelled(messagesPart)
		switch {
		case (m.Role == "system" || m.Role == "developer") && len(turns) == 0:
			system = append(system, m.Content.text())
			continue
		case m.Role == "tool":
			m.Role, content = "user", []object{{"type": "tool_result", "tool_use_id": m.CallID, "content": content}}
		case len(m.Calls) > 0:
			if content, err = messagesCalls(m); err != nil {
				return nil, err
			}
		}
		turns = append(turns, object{"role": m.Role, "content": content})
	}
	if len(system) == 0 {
		return object{"messages": turns}, nil
	}
	return object{"messages": turns, "system": strings.Join(system, "\n")}, nil
}

func messagesCalls(m chatMessage) (blocks []object, _ error) {
	if text := m.Content.text(); text != "" {
		blocks = append(blocks, object{"type": "text", "text": text})
	}
	for _, call := range m.Calls {
		input := json.RawMessage(cmp.Or(strings.TrimSpace(call.Function.Arguments), "{}"))
		if input[0] != '{' || !json.Valid(input) {
			return nil, errors.New("a tool call's arguments are not a JSON object")
		}
		blocks = append(blocks, object{"type": "tool_use", "id": call.ID, "name": call.Function.Name, "input": input})
	}
	return blocks, nil
}

func messagesPart(part chatPart) object {
	if part.Type == "text" {
		return object{"type": "text", "text": part.Text}
	}
	source := object{"type": "url", "url": part.Image.URL}
	if inline, found := strings.CutPrefix(part.Image.URL, "data:"); found {
		kind, data, _ := strings.Cut(inline, ";base64,")
		source = object{"type": "base64", "media_type": kind, "data": data}
	}
	return object{"type": "image", "source": source}
}

func decodeMessages(p *payload, data []byte) error {
	var name, delta []byte
	err := jsonparser.ObjectEach(data, func(key, value []byte, kind jsonparser.ValueType, _ int) error {
		switch string(key) {
		case "type":
			name = value
		case "delta":
			delta = value
		default:
			p.noteError(key, value, kind)
		}
		return nil
	})
	switch string(name) {
	case "content_block_delta":
		return cmp.Or(err, p.decodeBlockDelta(delta))
	case "content_block_start":
		block := field(data, "content_block")
		switch string(field(block, "type")) {
		case "tool_use":
			p.openCall(block)
		case "redacted_thinking":
			p.only().opaque = true
		}
	case "message_start":
		// Its count of the output is only a placeholder.
		p.decodeMessageUsage(field(data, "message", "usage"))
		p.usage.output = -1
	case "message_delta":
		p.endMessage(field(delta, "stop_reason"), field(data, "usage"))
	case "message":
		p.endMessage(field(data, "stop_reason"), field(data, "usage"))
		p.gatherItems(field(data, "content"))
	case "message_stop":
		p.done = true
	case "error":
		p.failed = true
	}
	return err
}

// decodeBlockDelta passes over signatures and citations, which are no tokens.
func (p *payload) decodeBlockDelta(delta []byte) error {
	return jsonparser.ObjectEach(delta, func(key, value []byte, kind jsonparser.ValueType, _ int) error {
		switch {
		case kind != jsonparser.String:
		case string(key) == "text":
			p.only().text = value
		case string(key) == "thinking":
			p.only().reasoning = value
		case string(key) == "partial_json":
			p.only().call = value
		}
		return nil
	})
}

func (p *payload) endMessage(reason, usage []byte) {
	if string(reason) == "max_tokens" {
		reason = finishedAtLimit
	}
	p.failed = p.failed || isAbort(reason)
	if p.decodeMessageUsage(usage); reason != nil {
		p.only().finish = reason
	}
}

// decodeMessageUsage adds up the prompt: input_tokens leaves out what was read from the cache or written to it.
func (p *payload) decodeMessageUsage(usage []byte) {
	p.usage.output, p.usage.cached = count(member(usage, "output_tokens")), count(member(usage, "cache_read_input_tokens"))
	if fresh := count(member(usage, "input_tokens")); fresh >= 0 {
		p.usage.input = fresh + max(p.usage.cached, 0) + max(count(member(usage, "cache_creation_input_tokens")), 0)
	}
}
