package loadgen

// Requests are written as for chat. These are the parts of one that the other chat APIs spell in their own way.

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

type chatMessage struct {
	Role    string
	Content chatContent
	Calls   []struct {
		ID       string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
	CallID string `json:"tool_call_id"`
}

// chatContent is written as a string or as a list.
type chatContent []chatPart

type chatPart struct {
	Type, Text string
	Image      struct{ URL, Detail string } `json:"image_url"`
}

func (c *chatContent) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]chatPart)(c))
	}
	*c = chatContent{{Type: "text"}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

// parsed refuses all but text, images, tool calls and their results.
func (m Message) parsed() (parsed chatMessage, err error) {
	if m.JSON == "" {
		return chatMessage{Role: m.Role, Content: chatContent{{Type: "text", Text: m.Content}}}, nil
	}
	if err := json.Unmarshal([]byte(m.JSON), &parsed); err != nil {
		return parsed, fmt.Errorf("a message is not in chat's form: %w", err)
	}
	for _, part := range parsed.Content {
		if part.Type != "text" && part.Type != "image_url" {
			return parsed, fmt.Errorf("a message has a part of type %q", part.Type)
		}
	}
	if parsed.Role == "function" {
		return parsed, fmt.Errorf("a message has the role %q", parsed.Role)
	}
	return parsed, nil
}

// spelled is plain text where there is no image, and else a list of parts.
func (c chatContent) spelled(part func(chatPart) object) any {
	if !slices.ContainsFunc(c, func(p chatPart) bool { return p.Type != "text" }) {
		return c.text()
	}
	return each(c, part)
}

// text parts the pieces with line breaks, as engines do.
func (c chatContent) text() string {
	return strings.Join(each(c, func(p chatPart) string { return p.Text }), "\n")
}

func each[T, U any](list []T, change func(T) U) []U {
	changed := make([]U, len(list))
	for i, item := range list {
		changed[i] = change(item)
	}
	return changed
}

// wrapped is how chat writes a tool, a choice of one, and a response format: a type, and an object that is named after it.
type wrapped struct {
	kind  string
	inner map[string]json.RawMessage
	// written is nil for a field that was not given.
	written json.RawMessage
}

// UnmarshalJSON takes a bare string for the type. What has no inner object is left as it was written.
func (w *wrapped) UnmarshalJSON(data []byte) error {
	var outer map[string]json.RawMessage
	if w.written = slices.Clone(data); json.Unmarshal(data, &outer) != nil {
		return json.Unmarshal(data, &w.kind)
	}
	_ = json.Unmarshal(outer["type"], &w.kind)
	_ = json.Unmarshal(outer[w.kind], &w.inner)
	return nil
}

// flat has the inner object's fields beside the type.
func (w wrapped) flat() any {
	if w.inner == nil {
		return w.written
	}
	fields := object{"type": w.kind}
	for name, value := range w.inner {
		fields[name] = value
	}
	return fields
}

// chatFields are those of a request's own that need another spelling.
type chatFields struct {
	tools          []wrapped
	choice, format wrapped
	effort         json.RawMessage
	// rest holds the others.
	rest map[string]json.RawMessage
}

// onlyForChat have no counterpart elsewhere. A server would ignore them, and do other work than was meant.
var onlyForChat = strings.Fields(`functions function_call add_generation_prompt continue_final_message
	guided_json guided_regex guided_choice guided_grammar`)

func parseChatFields(own map[string]json.RawMessage, refused ...string) (chatFields, error) {
	f := chatFields{rest: maps.Clone(own)}
	for _, name := range slices.Concat(onlyForChat, refused) {
		if own[name] != nil {
			return f, fmt.Errorf("the field %s has no counterpart", name)
		}
	}
	return f, cmp.Or(f.take("tools", &f.tools), f.take("tool_choice", &f.choice), f.take("response_format", &f.format), f.take("reasoning_effort", &f.effort))
}

func (f *chatFields) take(name string, into any) error {
	value := f.rest[name]
	if delete(f.rest, name); value != nil && string(value) != "null" && json.Unmarshal(value, into) != nil {
		return fmt.Errorf("the field %s is not in chat's form", name)
	}
	return nil
}

func (f *chatFields) put(name string, value any) {
	f.rest[name], _ = json.Marshal(value) // it was read from valid JSON
}
