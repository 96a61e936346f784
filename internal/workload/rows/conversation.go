package rows

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"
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
	// Written is set for a chat that is more than text: it has tools, calls or images. It is sent
	// as it is, and the fields above hold only its text.
	Written []Message
	// Fields are the request's own, such as temperature.
	Fields map[string]json.RawMessage
	// Output is the row's own limit on the reply, or 0.
	Output int
	// ChatOnly marks a row that no other API can carry.
	ChatOnly bool

	// Later holds the requests that follow in the row's session, each after the reply to the one before.
	Later []Conversation
	// Delay is the pause before such a request, if the row gives one.
	Delay *time.Duration
	// Session numbers the file's sessions from 1. Continues marks a row that belongs in Later of its session's first.
	Session   int
	Continues bool
	// Line is where the row starts.
	Line int

	// complete marks a whole request, which takes no history from its session.
	complete bool
}

// Turn is one message.
type Turn struct {
	Bot  bool
	Text string
}

func newChat() Conversation { return Conversation{Shape: Chat, BotName: "Assistant", UserName: "User"} }

func (c Conversation) empty() bool {
	return len(c.Turns)+len(c.Written) == 0 && c.Memory == "" && c.Prompt == ""
}

// Split gives the first request and those that follow it: at most turns in all, if that is above 0.
// A row with no session is split at its user messages, but only if turns is above 1.
func (c Conversation) Split(turns int) (start Conversation, later []Conversation) {
	start, later = c, c.Later
	if start.Later = nil; len(later) == 0 && turns > 1 {
		start, later = c.byUserMessage()
	}
	if turns > 0 {
		later = later[:min(len(later), turns-1)]
	}
	if len(later) > 0 && start.Shape == Bare {
		start.Shape, start.BotName, start.UserName = Chat, newChat().BotName, newChat().UserName
	}
	return start, later
}

func (c Conversation) byUserMessage() (start Conversation, later []Conversation) {
	start = c
	next := Conversation{Fields: c.Fields, Output: c.Output}
	if first := slices.IndexFunc(c.Turns, func(turn Turn) bool { return !turn.Bot }); first >= 0 {
		start.Turns = c.Turns[:first+1]
		for _, turn := range c.Turns[first+1:] {
			if next.Turns = []Turn{turn}; !turn.Bot && c.Written == nil {
				later = append(later, next)
			}
		}
	}
	if first := slices.IndexFunc(c.Written, func(m Message) bool { return m.Role == "user" }); first >= 0 {
		start.Written = c.Written[:first+1]
		for _, m := range c.Written[first+1:] {
			if next.Turns, next.Written = []Turn{{Text: m.Text}}, []Message{m}; m.Role == "user" {
				later = append(later, next)
			}
		}
	}
	return start, later
}

// Then is the request that follows a reply. A row that brings its own history goes as it is.
func (c Conversation) Then(reply string, next Conversation) Conversation {
	if next.complete || len(next.Turns) > 1 {
		return next
	}
	if c.Written != nil || next.Written != nil {
		own := slices.DeleteFunc(slices.Clone(next.messages()), func(m Message) bool { return m.Role == "system" })
		c.Written = slices.Concat(c.messages(), []Message{{Role: "assistant", Text: reply}}, own)
	}
	c.Turns = slices.Concat(c.Turns, []Turn{{Bot: true, Text: reply}}, next.Turns)
	c.Memory, c.Fields, c.Output = cmp.Or(next.Memory, c.Memory), next.Fields, next.Output
	return c
}

func (c Conversation) messages() (messages []Message) {
	if c.Written != nil {
		return c.Written
	}
	if c.Memory != "" {
		messages = append(messages, Message{Role: "system", Text: c.Memory})
	}
	for _, turn := range c.Turns {
		role := "user"
		if turn.Bot {
			role = "assistant"
		}
		messages = append(messages, Message{Role: role, Text: turn.Text})
	}
	return messages
}

// TextOnly leaves out what only the chat API can carry.
func (c Conversation) TextOnly() Conversation {
	if c.ChatOnly {
		c.Written, c.Fields = nil, nil
	}
	if c.empty() {
		c.Turns = []Turn{{Text: "..."}}
	}
	c.Later = slices.Clone(c.Later)
	for i := range c.Later {
		c.Later[i] = c.Later[i].TextOnly()
	}
	return c
}

// addTo writes what is sent. Stored runs are matched by it, so a new part may be added only where it is set.
func (c Conversation) addTo(digest io.Writer) {
	fmt.Fprintf(digest, "%d %q %q %q %q %d\n", c.Shape, c.BotName, c.UserName, c.Memory, c.Prompt, len(c.Turns))
	for _, turn := range c.Turns {
		fmt.Fprintf(digest, "%t %d %s", turn.Bot, len(turn.Text), turn.Text)
	}
	for _, message := range c.Written {
		fmt.Fprintln(digest, "message", message.JSON(""))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Fields)) {
		fmt.Fprintf(digest, "field %q %s\n", name, c.Fields[name])
	}
	if c.Output > 0 {
		fmt.Fprintln(digest, "output", c.Output)
	}
	if c.Continues {
		fmt.Fprintln(digest, "continues", c.Session, c.complete)
	}
	if c.Continues && c.Delay != nil {
		fmt.Fprintln(digest, "delay", int64(*c.Delay))
	}
	for _, next := range c.Later {
		next.addTo(digest)
	}
}
