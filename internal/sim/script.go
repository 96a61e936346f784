package sim

// Replies that are a tool call or JSON.

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// callShare is how often the simulator calls a tool where it may choose.
const callShare = 0.8

// formFields ask for a call or JSON, as any of the APIs spells that.
type formFields struct {
	Tools          []declaration   `json:"tools"`
	ToolChoice     json.RawMessage `json:"tool_choice"`
	ResponseFormat *declaration    `json:"response_format"`
	Text           formatHolder    `json:"text"`
	OutputConfig   formatHolder    `json:"output_config"`
}

type formatHolder struct{ Format *declaration }

// declaration is a tool, a choice of one or a format.
type declaration struct {
	Type, Name         string
	Parameters, Schema object
	InputSchema        object       `json:"input_schema"`
	Function           *declaration `json:"function"`
	JSONSchema         *declaration `json:"json_schema"`
}

func (d *declaration) inner() *declaration { return cmp.Or(d.Function, d.JSONSchema, d) }

// script is the JSON that each choice writes, a token at a time.
type script struct {
	// tool is empty unless the JSON is a call's arguments.
	tool   string
	tokens []string
}

func (f formFields) format() *declaration {
	return cmp.Or(f.ResponseFormat, f.Text.Format, f.OutputConfig.Format)
}

func (f formFields) asksForm() bool { return len(f.Tools) > 0 || f.format() != nil }

// drawScript gives nil for a reply of plain words.
func (f formFields) drawScript(random *rand.Rand) *script {
	var choice declaration
	if json.Unmarshal(f.ToolChoice, &choice.Type) != nil {
		_ = json.Unmarshal(f.ToolChoice, &choice) // without one, the choice is free
	}
	asked := f.format()
	var s script
	switch free := cmp.Or(choice.Type, "auto") == "auto"; {
	case len(f.Tools) > 0 && choice.Type != "none" && (!free || random.Float64() < callShare):
		asked = &f.Tools[random.IntN(len(f.Tools))]
		if i := slices.IndexFunc(f.Tools, func(d declaration) bool { return d.inner().Name == choice.inner().Name }); i >= 0 {
			asked = &f.Tools[i]
		}
		s.tool = asked.inner().Name
	case asked == nil || !strings.HasPrefix(asked.Type, "json_"):
		return nil
	}
	schema := object{"type": "object"}
	for _, given := range []object{asked.inner().Parameters, asked.inner().InputSchema, asked.inner().Schema} {
		if len(given) > 0 {
			schema = given
		}
	}
	const tokenRunes = 4
	for token := range slices.Chunk([]rune(string(encode((&example{root: schema}).of(schema, 0)))), tokenRunes) {
		s.tokens = append(s.tokens, string(token))
	}
	return &s
}

// text is the first tokens. Spaces follow the end, in a reply that was forced past it.
func (s *script) text(from, to int) string {
	written := min(to, len(s.tokens))
	return strings.Join(s.tokens[min(from, written):written], "") + strings.Repeat(" ", to-max(from, written))
}

// item is the output as the request's API has it in a whole reply.
func (r *reply) item(text string) object {
	tool, id := r.request.script.tool, fmt.Sprint("call_", r.number)
	switch api := r.request.api; {
	case api == responsesAPI && tool != "":
		return object{"type": "function_call", "call_id": id, "name": tool, "arguments": text}
	case api == responsesAPI:
		return object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": text}}}
	case api == messagesAPI && tool != "":
		input := object{}
		_ = json.Unmarshal([]byte(text), &input) // a call that was cut has none
		return object{"type": "tool_use", "id": id, "name": tool, "input": input}
	case api == messagesAPI:
		return object{"type": "text", "text": text}
	case tool != "":
		return object{"role": "assistant", "tool_calls": []object{{"index": 0, "id": id, "type": "function", "function": object{"name": tool, "arguments": text}}}}
	}
	return object{"role": "assistant", "content": text}
}

func (r *reply) scriptedReason(length int) string {
	if r.request.script.tool != "" && length < r.request.limit {
		return "tool_calls"
	}
	return r.finishReason(length)
}

func (r *reply) appendScripted(position int) {
	s := r.request.script
	for ; r.position < position; r.position++ {
		token := s.text(r.position, r.position+1)
		if r.request.api.typed() {
			r.appendTypedScript(token)
			continue
		}
		delta := object{"content": token}
		if r.position == 0 {
			delta = r.item(token)
		} else if s.tool != "" {
			delta = object{"tool_calls": []object{{"index": 0, "function": object{"arguments": token}}}}
		}
		for choice, length := range r.job.lengths {
			reason := ""
			if r.position == length-1 && !r.brokenOff {
				reason = r.scriptedReason(length)
			}
			r.sent++
			r.appendEvent(choice, reason, `"delta":`, string(encode(delta)))
		}
	}
}

func (r *reply) appendTypedScript(token string) {
	calls := r.request.script.tool != ""
	if r.request.api == responsesAPI {
		kind := "response.output_text.delta"
		if calls {
			kind = "response.function_call_arguments.delta"
		}
		if r.position == 0 {
			r.appendTyped("response.output_item.added", object{"output_index": 0, "item": r.item("")})
		}
		r.appendTyped(kind, object{"output_index": 0, "delta": token})
		return
	}
	delta := object{"type": "text_delta", "text": token}
	if calls {
		delta = object{"type": "input_json_delta", "partial_json": token}
	}
	if r.position == 0 {
		r.appendTyped("message_start", object{"message": r.message([]object{}, 0)})
		r.appendTyped("content_block_start", object{"index": 0, "content_block": r.item("")})
	}
	r.appendTyped("content_block_delta", object{"index": 0, "delta": delta})
}

func (r *reply) wholeScripted() object {
	length := r.job.longest
	item := r.item(r.request.script.text(0, length))
	switch r.request.api {
	case responsesAPI:
		body := r.response()
		body["output"] = []object{item}
		return body
	case messagesAPI:
		return r.message([]object{item}, length)
	}
	var choices []object
	for index := range r.job.lengths {
		choices = append(choices, object{"index": index, "finish_reason": r.scriptedReason(length), "message": item})
	}
	body := r.envelope()
	body["choices"], body["usage"] = choices, r.usage(r.job.outputTokens(length))
	return body
}
