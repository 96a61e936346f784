package workload

import (
	"strings"

	"github.com/servebench/servebench/internal/workload/rows"
	"github.com/servebench/servebench/loadgen"
)

// cut says which bytes of a conversation are left out. Its zero value leaves out none.
type cut struct {
	// memory is taken from the memory's end, and prompt from the prompt's beginning.
	// A byte more than the prompt has takes its template too.
	memory, prompt int
	// turns whole turns go, oldest first, and then the first bytes of the next.
	turns, bytes int
}

// render gives the request for a conversation, with lead before its first text.
func (w writer) render(c rows.Conversation, without cut, lead string) loadgen.Request {
	if c.Written != nil {
		return written(c.Written, lead)
	}
	turns := c.Turns[without.turns:]
	text := func(i int) string {
		if i == 0 {
			return turns[0].Text[without.bytes:]
		}
		return turns[i].Text
	}
	memory := w.memory(c, without.memory)
	switch {
	case c.Shape == rows.Bare:
		return w.request(lead+text(0), 0)
	case c.Shape == rows.Chat && w.chat:
		var messages []loadgen.Message
		if memory != "" {
			messages = append(messages, loadgen.Message{Role: "system", Content: memory})
		}
		for i, turn := range turns {
			if !turn.Bot {
				messages = append(messages, loadgen.Message{Role: "user", Content: text(i)})
			} else if i > 0 { // many templates refuse a chat that starts with a reply
				messages = append(messages, loadgen.Message{Role: "assistant", Content: text(i)})
			}
		}
		messages[0].Content = lead + messages[0].Content
		return loadgen.Request{Messages: messages}
	}
	var prompt strings.Builder
	prompt.WriteString(lead + memory)
	if c.Shape == rows.Persona && without.prompt <= len(c.Prompt) {
		prompt.WriteString(fill(w.Formatter.PromptTemplate, c, "{prompt}", c.Prompt[without.prompt:]))
	}
	for i, turn := range turns {
		template := w.Formatter.UserTemplate
		if turn.Bot {
			template = w.Formatter.BotTemplate
		}
		prompt.WriteString(fill(template, c, "{message}", text(i)))
	}
	prompt.WriteString(fill(w.Formatter.ResponseTemplate, c, "{message}", ""))
	return w.request(prompt.String(), 0)
}

func written(messages []rows.Message, lead string) (request loadgen.Request) {
	for _, m := range messages {
		message := loadgen.Message{Role: m.Role, Content: lead + m.Text}
		if !m.Plain() {
			message.JSON = m.JSON(lead)
		}
		request.Messages, lead = append(request.Messages, message), ""
	}
	return request
}

// textBytes is the size of what a chat template makes text of.
func textBytes(c rows.Conversation) int {
	bytes := len(c.Fields["tools"]) + len(c.Fields["functions"])
	for _, m := range c.Written {
		bytes += len(m.Text)
		for _, value := range m.Fields {
			bytes += len(value)
		}
	}
	return bytes
}

// memory is the memory as it is sent, without its last bytes.
func (w writer) memory(c rows.Conversation, without int) string {
	text := c.Memory[:len(c.Memory)-without]
	switch {
	case text == "" && (c.Shape != rows.Persona || without > 0):
		return ""
	case c.Shape == rows.Chat && w.chat:
		return text
	}
	return fill(w.Formatter.MemoryTemplate, c, "{memory}", text)
}

// fill reads only the template for placeholders, so text that looks like one stays text.
func fill(template string, c rows.Conversation, placeholder, text string) string {
	values := [...][2]string{{placeholder, text}, {"{bot_name}", c.BotName}, {"{user_name}", c.UserName}}
	var filled strings.Builder
scan:
	for template != "" {
		for _, value := range values {
			if rest, found := strings.CutPrefix(template, value[0]); found {
				filled.WriteString(value[1])
				template = rest
				continue scan
			}
		}
		filled.WriteByte(template[0])
		template = template[1:]
	}
	return filled.String()
}
