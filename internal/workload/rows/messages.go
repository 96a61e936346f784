package rows

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/io/textfile/records"
)

var (
	systemRoles = []string{"system", "developer"}
	botRoles    = []string{"assistant", "gpt", "chatgpt", "bing", "bard", "bot", "model", "ai", "function_call"}
	userRoles   = []string{"user", "human"}
	toolRoles   = []string{"tool", "function", "observation"}
	// messageFields are sent with their message.
	messageFields = []string{"tool_calls", "tool_call_id", "function_call", "name", "reasoning_content", "reasoning", "refusal"}
)

// Message is one message of a chat, in OpenAI's form.
type Message struct {
	Role, Text string
	// Parts is the content where that is more than text.
	Parts []json.RawMessage
	// Fields are its other keys, such as tool_calls.
	Fields map[string]json.RawMessage

	// givenRole is the file's own, in lower case.
	givenRole string
}

// Plain reports a message that is only a role and a text.
func (m Message) Plain() bool { return m.Parts == nil && len(m.Fields) == 0 }

// JSON is the message as it is sent, with lead before its content.
func (m Message) JSON(lead string) string {
	keys := map[string]any{"role": m.Role, "content": lead + m.Text}
	for name, value := range m.Fields {
		keys[name] = value
	}
	switch {
	case m.Parts != nil && lead != "":
		keys["content"] = slices.Concat([]json.RawMessage{textPart(lead)}, m.Parts)
	case m.Parts != nil:
		keys["content"] = m.Parts
	case lead+m.Text == "" && m.Role == "assistant":
		keys["content"] = nil
	}
	return string(encode(keys))
}

// encode is for values that were read from valid JSON.
func encode(value any) json.RawMessage {
	text, _ := json.Marshal(value)
	return text
}

// isMessage tells one from a row that has a role among its keys.
func isMessage(value records.Value) bool {
	if !value.Get("role", "from").IsText() {
		return false
	}
	hasContent := !value.Get("content", "value").Missing()
	return !slices.ContainsFunc(value.Fields(), func(f records.Field) bool {
		return !f.Missing() && isRequestKey(f.Key()) && (f.Key() != "text" || !hasContent)
	})
}

func isMessageList(value records.Value) bool {
	return value.IsList() && slices.ContainsFunc(value.Items(), isMessage)
}

// messages reads a list of messages, or of pairs of a question and its answer.
func (r *row) messages(list records.Value) (messages []Message, err error) {
	for _, item := range list.Items() {
		if pair := item.Items(); len(pair) == 2 && pair[0].IsText() && pair[1].IsText() {
			messages = append(messages, Message{Role: "user", Text: pair[0].Text()}, Message{Role: "assistant", Text: pair[1].Text()})
			continue
		}
		if question := item.Get("human", "user", "input"); question.IsText() && item.Get("role", "from").Missing() {
			messages = append(messages, r.exchange(item)...)
			continue
		}
		message, err := r.message(item)
		if err != nil {
			return nil, err
		}
		messages = append(messages, message)
	}
	return messages, nil
}

// exchange reads a question and its answer from one object, as ms-swift and XTuner have them.
func (r *row) exchange(item records.Value) []Message {
	messages := []Message{{Role: "system"}, {Role: "user"}, {Role: "assistant"}}
	places := map[string]int{"system": 0, "human": 1, "user": 1, "input": 1, "assistant": 2, "bot": 2, "gpt": 2, "output": 2}
	for _, field := range item.Fields() {
		if place, known := places[field.Key()]; known && field.IsText() && messages[place].Text == "" {
			messages[place].Text = field.Text()
		} else if !field.Empty() && keys[field.Key()].meaning != label {
			r.unsent = append(r.unsent, "messages."+field.Name)
		}
	}
	return messages
}

func (r *row) message(item records.Value) (m Message, err error) {
	var role, from string
	var content, value records.Value
	var others []records.Field
	for _, field := range item.Fields() {
		switch key := field.Key(); {
		case key == "role":
			role = field.Text()
		case key == "from":
			from = field.Text()
		case key == "content":
			content = field.Value
		case key == "value":
			value = field.Value
		case field.Empty() || keys[key].meaning == label:
		case slices.Contains(messageFields, field.Name):
			m.set(field.Name, field.JSON())
			if calls := field.Unwrapped(); field.Name == "tool_calls" && calls.IsList() {
				m.set(field.Name, toolCalls(calls.Items(), ""))
			}
		default:
			others = append(others, field)
		}
	}
	if content.Missing() {
		content = value
	}
	switch m.givenRole = strings.ToLower(strings.TrimSpace(cmp.Or(role, from))); {
	case m.givenRole == "":
		return m, errors.New(`a message has no "role" or "from"; add it`)
	case slices.Contains(systemRoles, m.givenRole):
		m.Role = "system"
	case slices.Contains(botRoles, m.givenRole):
		m.Role = "assistant"
	default:
		m.Role = "user"
	}
	if err := r.content(&m, content); err != nil {
		return m, err
	}
	for _, field := range others {
		if keys[field.Key()].meaning == images { // as Ollama has them
			err = errors.Join(err, r.attach(&m, images, field.Items()))
		} else if field.Text() != m.Text {
			r.unsent = append(r.unsent, "messages."+field.Name)
		}
	}
	return m, err
}

func (m *Message) set(name string, value json.RawMessage) {
	if m.Fields == nil {
		m.Fields = map[string]json.RawMessage{}
	}
	m.Fields[name] = value
}

// chat makes the conversation of the messages, up to the last that is not the model's to write.
func (r *row) chat(system string, messages []Message) (Conversation, error) {
	if system != "" && !slices.ContainsFunc(messages, func(m Message) bool { return m.Role == "system" && m.Text == system }) {
		messages = slices.Insert(messages, 0, Message{Role: "system", Text: system})
	}
	if err := r.attachMedia(messages); err != nil {
		return Conversation{}, err
	}
	c := r.textChat(messages)
	continued := string(r.fields["continue_final_message"]) == "true"
	sent := slices.DeleteFunc(answerCalls(messages), func(m Message) bool {
		return m.Plain() && m.Role != "tool" && strings.TrimSpace(m.Text) == ""
	})
	for !continued && len(sent) > 0 && sent[len(sent)-1].Role == "assistant" {
		sent = sent[:len(sent)-1]
	}
	hasTools := r.fields["tools"] != nil || r.fields["functions"] != nil
	if (hasTools || continued || slices.ContainsFunc(sent, func(m Message) bool { return !m.Plain() })) &&
		slices.ContainsFunc(sent, func(m Message) bool { return m.Role != "system" }) {
		c.Written = sent
	}
	return c, nil
}

// textChat joins neighbours of one role, since many chat templates insist that roles alternate.
func (r *row) textChat(messages []Message) Conversation {
	c := newChat()
	var system, run []string
	var runIsBot bool
	endRun := func() {
		if len(run) > 0 {
			c.Turns = append(c.Turns, Turn{runIsBot, strings.Join(run, "\n\n")})
		}
		run = nil
	}
	for _, m := range messages {
		switch bot := m.Role == "assistant"; {
		case strings.TrimSpace(m.Text) == "":
		case m.Role == "system":
			system = append(system, m.Text)
		case bot && len(run) == 0: // a reply to nothing
		default:
			if bot != runIsBot {
				endRun()
			}
			run, runIsBot = append(run, m.Text), bot
			r.oddRole = r.oddRole || !bot && m.givenRole != "" && !slices.Contains(userRoles, m.givenRole) && !slices.Contains(toolRoles, m.givenRole)
		}
	}
	if !runIsBot { // a last reply is the model's to write
		endRun()
	}
	if len(c.Turns) > 0 {
		c.Memory = strings.Join(system, "\n\n")
	}
	return c
}

// answerCalls gives each call an id, and each result its role and its call's id. A result of no call stays the user's text.
func answerCalls(messages []Message) []Message {
	var open []records.Value
	for i := range messages {
		m := &messages[i]
		if m.givenRole == "function_call" { // ShareGPT has the call as the message's text
			if calls := records.Cell(m.Text).Unwrapped().Items(); len(calls) > 0 && calls[0].Get("name").IsText() {
				m.set("tool_calls", toolCalls(calls, ""))
				m.Text = ""
			}
		}
		switch calls := m.Fields["tool_calls"]; {
		case calls != nil:
			m.Fields = maps.Clone(m.Fields)
			m.set("tool_calls", toolCalls(parsed(calls).Items(), fmt.Sprintf("call%03d", i%1000)))
			open = parsed(m.Fields["tool_calls"]).Items()
		case !slices.Contains(toolRoles, m.givenRole):
		case m.Fields["tool_call_id"] != nil:
			m.Role = "tool"
		case len(open) > 0:
			m.set("tool_call_id", open[0].Get("id").JSON())
			m.Role, open = "tool", open[1:]
		case m.givenRole == "function" && m.Fields["name"] != nil:
			m.Role = "function"
		}
	}
	return messages
}

func parsed(text json.RawMessage) records.Value { return records.Cell(string(text)).Unwrapped() }

// toolCalls writes calls as OpenAI's API takes them: with arguments as text, and ids of nine characters, as Mistral's wants.
func toolCalls(calls []records.Value, idPrefix string) json.RawMessage {
	var written []any
	for i, call := range calls {
		function := call
		if inner := call.Get("function"); inner.IsObject() {
			function = inner
		}
		arguments := function.Get("arguments", "parameters")
		if !function.Get("name").IsText() {
			written = append(written, call.JSON())
			continue
		}
		id, text := call.Get("id").Text(), cmp.Or(arguments.Text(), "{}")
		if id == "" && idPrefix != "" {
			id = fmt.Sprintf("%s%02d", idPrefix, i)
		}
		if arguments.IsObject() {
			text = string(arguments.JSON())
		}
		written = append(written, map[string]any{
			"id": id, "type": "function", "function": map[string]string{"name": function.Get("name").Text(), "arguments": text},
		})
	}
	return encode(written)
}

// tools wraps each bare function, as ShareGPT's and Anthropic's lists have them, in OpenAI's form.
func tools(list records.Value) json.RawMessage {
	var written []any
	for _, tool := range list.Items() {
		if tool = tool.Unwrapped(); !tool.Get("name").IsText() {
			written = append(written, tool.JSON())
			continue
		}
		function := map[string]json.RawMessage{}
		for _, field := range tool.Fields() {
			if field.Name == "input_schema" {
				field.Name = "parameters"
			}
			if field.Name != "type" {
				function[field.Name] = field.JSON()
			}
		}
		written = append(written, map[string]any{"type": "function", "function": function})
	}
	return encode(written)
}
