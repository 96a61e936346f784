package sim

// The Responses and Messages APIs, whose streams are typed events about one reply.

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
)

func (s *Server) serveTyped(api api) handler {
	return func(w http.ResponseWriter, r *http.Request) *refusal {
		req := request{api: api}
		body := struct {
			*requestBody
			System, Instructions messageText
			Input                json.RawMessage
			MaxOutputTokens      *int `json:"max_output_tokens"`
		}{requestBody: &req.requestBody}
		if refused := readJSON(w, r, &body); refused != nil {
			return refused
		}
		if req.N = nil; api == responsesAPI {
			var text messageText
			if req.Messages, req.MaxTokens = nil, body.MaxOutputTokens; json.Unmarshal(body.Input, &req.Messages) != nil && json.Unmarshal(body.Input, &text) == nil {
				req.Messages = []message{{"user", text}}
			}
		}
		if len(req.Messages) == 0 {
			return refuse(http.StatusBadRequest, "Give at least one message.")
		}
		if system := cmp.Or(body.System, body.Instructions); system != "" {
			req.Messages = append([]message{{"system", system}}, req.Messages...)
		}
		req.promptTokens = len(tokenizeMessages(req.Messages))
		return s.generate(w, r, req)
	}
}

func (r *reply) appendTyped(kind string, fields object) {
	if fields["type"] = kind; r.request.api == responsesAPI {
		fields["sequence_number"] = r.sequence
		r.sequence++
	}
	r.events = fmt.Appendf(r.events, "event: %s\ndata: %s\n\n", kind, encode(fields))
}

// appendTypedTokens puts events together as bytes, like sendTokens.
func (r *reply) appendTypedTokens(position int) {
	if r.position == 0 && r.request.api == responsesAPI {
		r.appendTyped("response.created", object{"response": object{"object": "response", "status": "in_progress", "output": []any{}}})
		r.appendTyped("response.output_item.added", object{"output_index": 0, "item": object{"type": "message", "role": "assistant", "content": []any{}}})
	} else if r.position == 0 {
		r.appendTyped("message_start", object{"message": r.message([]object{}, 0)})
		r.appendTyped("content_block_start", object{"index": 0, "content_block": object{"type": "text", "text": ""}})
	}
	for ; r.position < position; r.position++ {
		word := outputToken(0, r.position)
		if r.request.api == messagesAPI {
			r.events = append(r.events, "event: content_block_delta\n"+`data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":" `...)
			r.events = append(append(r.events, word...), "\"}}\n\n"...)
			continue
		}
		r.events = append(r.events, "event: response.output_text.delta\n"+`data: {"type":"response.output_text.delta","output_index":0,"content_index":0,"delta":" `...)
		r.events = append(append(r.events, word...), `","sequence_number":`...)
		r.events = append(strconv.AppendInt(r.events, int64(r.sequence), 10), "}\n\n"...)
		r.sequence++
	}
}

// endTyped closes the stream, with an error if there is a cause.
func (r *reply) endTyped(cause *refusal) {
	r.events = r.events[:0]
	switch whole := r.whole(); {
	case cause != nil && r.request.api == responsesAPI:
		r.appendTyped("response.failed", object{"response": object{"object": "response", "status": "failed", "error": cause}})
	case cause != nil:
		r.appendTyped("error", object{"error": cause})
	case r.request.api == responsesAPI:
		r.appendTyped(fmt.Sprint("response.", whole["status"]), object{"response": whole})
	default:
		r.appendTyped("content_block_stop", object{"index": 0})
		r.appendTyped("message_delta", object{"delta": object{"stop_reason": whole["stop_reason"]}, "usage": whole["usage"]})
		r.appendTyped("message_stop", object{})
	}
	_, _ = r.w.Write(r.events)
}

func (r *reply) response() object {
	length := r.job.longest
	counted := r.usage(length)
	used := object{"input_tokens": counted.Prompt, "output_tokens": length, "total_tokens": counted.Total}
	if counted.Details != nil {
		used["input_tokens_details"] = counted.Details
	}
	content := []object{{"type": "output_text", "text": outputText(0, length)}}
	body := object{
		"id": fmt.Sprint("resp_", r.number), "object": "response", "model": r.model, "status": "completed", "usage": used,
		"output": []object{{"type": "message", "role": "assistant", "content": content}},
	}
	if length == r.request.limit {
		body["status"], body["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	}
	return body
}

// message has no reason to stop before it has tokens.
func (r *reply) message(content []object, tokens int) object {
	counted := r.usage(tokens)
	used := object{"input_tokens": counted.Prompt, "output_tokens": tokens}
	if counted.Details != nil {
		used["input_tokens"], used["cache_read_input_tokens"] = counted.Prompt-counted.Details.Cached, counted.Details.Cached
	}
	body := object{"id": fmt.Sprint("msg_", r.number), "type": "message", "role": "assistant", "model": r.model, "content": content, "usage": used}
	if tokens == r.request.limit {
		body["stop_reason"] = "max_tokens"
	} else if tokens > 0 {
		body["stop_reason"] = "end_turn"
	}
	return body
}
