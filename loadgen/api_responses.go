package loadgen

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/buger/jsonparser"
)

var responsesAPI = protocol{
	name: Responses, route: "/responses", limit: "max_output_tokens",
	Traits:   Traits{Streams: true, Chat: true, Limits: true, Forces: true, Owns: []string{"input", "max_output_tokens"}},
	settings: responsesSettings, translate: responsesFields, input: responsesInput, decode: decodeResponses,
}

// responsesSettings has nothing stored: each turn carries its whole conversation, as on the other APIs.
func responsesSettings(options Options) map[string]any {
	fields := samplingFields(options, "stop")
	fields["store"] = false
	return fields
}

func responsesFields(own map[string]json.RawMessage) (map[string]json.RawMessage, error) {
	f, err := parseChatFields(own)
	if f.tools != nil {
		f.put("tools", each(f.tools, wrapped.flat))
	}
	if f.choice.written != nil {
		f.put("tool_choice", f.choice.flat())
	}
	if f.format.written != nil {
		f.put("text", object{"format": f.format.flat()})
	}
	if f.effort != nil {
		f.put("reasoning", object{"effort": f.effort})
	}
	return f.rest, err
}

func responsesInput(r *Request) (any, error) {
	var items []object
	for _, message := range r.chat() {
		m, err := message.parsed()
		if err != nil {
			return nil, err
		}
		content := m.Content.spelled(responsesPart)
		if m.Role == "tool" {
			items = append(items, object{"type": "function_call_output", "call_id": m.CallID, "output": content})
		} else if content != "" || len(m.Calls) == 0 {
			// llama.cpp needs the type, which others take for granted.
			items = append(items, object{"type": "message", "role": m.Role, "content": content})
		}
		for _, call := range m.Calls {
			items = append(items, object{"type": "function_call", "call_id": call.ID, "name": call.Function.Name, "arguments": call.Function.Arguments})
		}
	}
	return object{"input": items}, nil
}

func responsesPart(part chatPart) object {
	if part.Type == "text" {
		return object{"type": "input_text", "text": part.Text}
	}
	return object{"type": "input_image", "image_url": part.Image.URL, "detail": cmp.Or(part.Image.Detail, "auto")}
}

// decodeResponses takes output only from the deltas, since the events that close each part repeat it.
func decodeResponses(p *payload, data []byte) error {
	var name, piece, item, response, output []byte
	err := jsonparser.ObjectEach(data, func(key, value []byte, kind jsonparser.ValueType, _ int) error {
		switch string(key) {
		case "type":
			name = value
		case "delta":
			piece = ifString(value, kind)
		case "item":
			item = value
		case "response":
			response = value
		case "output":
			output = value
		case "sequence_number":
			p.setRunning(sequenceNumber, value)
		case "obfuscation":
			p.padding = ifString(value, kind)
		default:
			p.noteError(key, value, kind)
		}
		return nil
	})
	switch string(name) {
	case "response.output_text.delta", "response.refusal.delta":
		p.only().text = piece
	case "response.reasoning_text.delta", "response.reasoning_summary_text.delta", "response.reasoning.delta":
		p.only().reasoning = piece
	case "response.function_call_arguments.delta", "response.custom_tool_call_input.delta":
		p.only().call = piece
	case "response.output_item.added":
		if bytes.HasSuffix(field(item, "type"), []byte("_call")) {
			p.openCall(item)
		}
	case "response.completed", "response.incomplete":
		p.endResponse(response)
	case "response.failed", "error":
		p.failed = true
	default:
		if output != nil {
			p.endResponse(data)
			p.gatherItems(output)
		}
	}
	return err
}

// endResponse reads the status and the usage of the response object.
func (p *payload) endResponse(response []byte) {
	delta := p.only()
	switch status := field(response, "status"); string(status) {
	case "failed", "cancelled":
		p.failed = true
	case "queued", "in_progress":
		p.choices = p.choices[:0] // a response in the background, which is not there yet
	case "incomplete":
		if delta.finish = field(response, "incomplete_details", "reason"); delta.finish == nil || string(delta.finish) == "max_output_tokens" {
			delta.finish = finishedAtLimit
		}
	default:
		delta.finish = finishedItself
	}
	usage := field(response, "usage")
	p.usage.input, p.usage.cached = count(member(usage, "input_tokens")), count(field(usage, "input_tokens_details", "cached_tokens"))
	p.usage.output, p.usage.reasoning = count(member(usage, "output_tokens")), count(field(usage, "output_tokens_details", "reasoning_tokens"))
	p.usage.total, p.done = count(member(usage, "total_tokens")), true
}
