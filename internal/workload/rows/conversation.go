package rows

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/textfile/records"
)

// Shape is the kind of a dataset's row.
type Shape int

const (
	// Bare is a prompt that goes as it is: one turn.
	Bare Shape = iota
	// Chat has turns that alternate, from the user's to the user's. Its system text is in Memory.
	Chat
	// Persona is a character's conversation, which always goes through the formatter.
	Persona
)

// Conversation is one row of a dataset.
type Conversation struct {
	Shape                             Shape
	BotName, UserName, Memory, Prompt string
	Turns                             []Turn
	// Line is where the row starts.
	Line int

	lostParts, oddRole bool
}

// Turn is one message.
type Turn struct {
	Bot  bool
	Text string
}

func bare(text string, line int) Conversation {
	if strings.TrimSpace(text) == "" {
		return Conversation{Line: line}
	}
	return Conversation{Turns: []Turn{{Text: text}}, Line: line}
}

func (c Conversation) empty() bool { return len(c.Turns) == 0 && c.Memory == "" && c.Prompt == "" }

var (
	systemRoles = []string{"system", "developer"}
	botRoles    = []string{"assistant", "gpt", "chatgpt", "bing", "bard", "bot", "model", "ai", "function_call"}
	userRoles   = []string{"user", "human", "tool", "function", "observation"}
)

// jsonConversation has the keys of every JSON dataset format.
type jsonConversation struct {
	Messages, Conversations, Conversation []jsonMessage
	Prompt, Text, Question                *string

	BotName     string `json:"bot_name"`
	UserName    string `json:"user_name"`
	Memory      string
	ChatHistory []struct{ Sender, Message *string } `json:"chat_history"`
}

type jsonMessage struct {
	Role, From     string
	Content, Value any
}

func conversation(in *records.Input, row records.Object) (Conversation, error) {
	var keys jsonConversation
	if err := in.Decode(row, &keys); err != nil {
		return Conversation{}, err
	}
	var c Conversation
	var err error
	switch prompt := cmp.Or(keys.Prompt, keys.Question, keys.Text); {
	case keys.ChatHistory != nil || keys.BotName != "":
		c, err = keys.persona()
	case keys.Messages != nil:
		c, err = chat(keys.Messages)
	case keys.Conversations != nil:
		c, err = chat(keys.Conversations)
	case keys.Conversation != nil:
		c, err = chat(keys.Conversation)
	case prompt != nil:
		c = bare(*prompt, row.Line)
	case isTraceRow(row):
		err = errTraceAsDataset
	default:
		err = errors.New(`the row has no "prompt", "messages", "conversations" or "chat_history"; add one, or remove the row`)
	}
	if err != nil {
		return Conversation{}, in.Fault(row.Line, err)
	}
	c.Line = row.Line
	return c, nil
}

func isTraceRow(row records.Object) bool {
	var keys jsonCall
	return json.Unmarshal(row.Text, &keys) == nil && keys.InputLength != ""
}

func (j jsonConversation) persona() (Conversation, error) {
	if j.BotName == "" {
		return Conversation{}, errors.New(`the row has no "bot_name"; add it`)
	}
	c := Conversation{Shape: Persona, BotName: j.BotName, UserName: cmp.Or(j.UserName, "User"), Memory: j.Memory}
	if j.Prompt != nil {
		c.Prompt = *j.Prompt
	}
	for _, entry := range j.ChatHistory {
		if entry.Sender == nil || entry.Message == nil {
			return c, errors.New(`an entry of "chat_history" lacks "sender" or "message"; add it`)
		}
		sender := strings.TrimSpace(*entry.Sender)
		is := func(name string, roles []string) bool {
			return strings.EqualFold(sender, strings.TrimSpace(name)) || slices.Contains(roles, strings.ToLower(sender))
		}
		bot := sender != c.UserName && is(c.BotName, botRoles)
		c.oddRole = c.oddRole || !bot && !is(c.UserName, userRoles)
		c.Turns = append(c.Turns, Turn{bot, *entry.Message})
	}
	return c, nil
}

// chat joins neighbours of one role, since many chat templates insist that roles alternate.
func chat(messages []jsonMessage) (Conversation, error) {
	c := Conversation{Shape: Chat, BotName: "Assistant", UserName: "User"}
	var system, run []string
	var runIsBot bool
	endRun := func() {
		if len(run) > 0 {
			c.Turns = append(c.Turns, Turn{runIsBot, strings.Join(run, "\n\n")})
		}
		run = nil
	}
	for _, message := range messages {
		role := strings.ToLower(strings.TrimSpace(cmp.Or(message.Role, message.From)))
		if role == "" {
			return c, errors.New(`a message has no "role" or "from"; add it`)
		}
		if message.Content == nil {
			message.Content = message.Value
		}
		text, err := c.textOf(message.Content)
		if err != nil {
			return c, err
		}
		switch bot := slices.Contains(botRoles, role); {
		case strings.TrimSpace(text) == "":
		case slices.Contains(systemRoles, role):
			system = append(system, text)
		case bot && len(run) == 0: // a reply to nothing
		default:
			if bot != runIsBot {
				endRun()
			}
			run, runIsBot = append(run, text), bot
			c.oddRole = c.oddRole || !bot && !slices.Contains(userRoles, role)
		}
	}
	if !runIsBot { // a last reply is the model's to write
		endRun()
	}
	if len(c.Turns) > 0 {
		c.Memory = strings.Join(system, "\n\n")
	}
	return c, nil
}

func (c *Conversation) textOf(content any) (string, error) {
	switch content := content.(type) {
	case nil:
		return "", nil
	case string:
		return content, nil
	case []any:
		var texts []string
		for _, part := range content {
			if fields, ok := part.(map[string]any); ok {
				part = fields["text"]
			}
			if text, ok := part.(string); ok {
				texts = append(texts, text)
			} else {
				c.lostParts = true
			}
		}
		return strings.Join(texts, "\n"), nil
	}
	return "", errors.New("a message's content must be text, a list of parts or null; correct or remove the row")
}
