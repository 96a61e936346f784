package rows

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/io/textfile/records"
)

// maxTurns bounds a session, each of whose turns is planned with all before it.
const maxTurns = 1000

var errNoPrompt = errors.New(`the row has no "prompt", "instruction", "messages", "conversations" or "turns"; add one, or remove the row`)

var errManyTurns = fmt.Errorf("the session has more than the limit of %d turns; split it", maxTurns)

// row is a dataset's row in any layout, with its keys sorted by their meaning.
type row struct {
	given map[meaning][]records.Field
	// fields go into the request.
	fields            map[string]json.RawMessage
	chatOnly, wrapped bool
	// blank says that a key for the request's text is there, with none.
	blank bool
	// instructed marks Alpaca's layout.
	instructed bool
	*findings
}

// findings are what a row gives besides its request.
type findings struct {
	// folder is where the row's images may lie.
	folder string
	// separator is the table's, and 0 for JSON.
	separator rune
	// unsent names the keys that may have been meant for the request.
	unsent             []string
	oddRole, namesFile bool
	session            string
	thread             records.Field
}

// parseRow gives the request that a row's keys stand for.
func parseRow(fields []records.Field, found *findings) (Conversation, error) {
	r := row{given: map[meaning][]records.Field{}, findings: found}
	r.sort(fields, false)
	found.session, found.thread = r.first(session).Text(), r.take(thread, "conversationid")
	if url := r.first(route).Text(); r.wrapped && url != "" && !slices.ContainsFunc([]string{"completions", "responses", "messages"},
		func(end string) bool { return strings.Contains(url, end) }) {
		return Conversation{}, fmt.Errorf("the row is a request to %.60q, which generates no text; remove it, or name that API with --api (workload.api)", url)
	}
	turns := r.first(turnList).Unwrapped()
	switch {
	case !turns.IsList() || len(r.given[messageList]) > 0:
		r.name(r.given[turnList])
	case isMessageList(turns):
		r.given[messageList] = r.given[turnList]
	default:
		return r.playedInTurn(turns.Items())
	}
	return r.conversation()
}

// sort files each key under its meaning. Within a request, an unknown key is one of the server's.
func (r *row) sort(fields []records.Field, inRequest bool) {
	for _, field := range fields {
		key := keys[field.Key()]
		r.instructed = r.instructed || key.name == "instruction"
		switch meaning := key.meaning; {
		case field.Empty() && isRequestKey(field.Key()) && (field.Missing() || meaning != persona):
			r.blank = true
		case field.Empty() && meaning != persona:
		case meaning == wrapper && field.Unwrapped().IsObject(), meaning == settings && holdsSettings(field.Unwrapped()):
			r.wrapped = r.wrapped || !field.Unwrapped().Get(slices.Concat(messageKeys, promptKeys)...).Missing()
			r.sort(field.Unwrapped().Fields(), true)
		case inRequest && (meaning == unknown || meaning == label || meaning == thread || meaning == settings):
			r.send(field.Name, field.JSON())
		case meaning >= numberField:
			r.sendField(key, field)
		case meaning == unknown && field.Key() == "role" && field.Text() == "user":
		case meaning == unknown, meaning == own, meaning == wrapper, meaning == settings:
			r.unsent = append(r.unsent, field.Name)
		default:
			r.given[meaning] = append(r.given[meaning], field)
		}
	}
}

func holdsSettings(value records.Value) bool {
	return slices.ContainsFunc(value.Fields(), func(f records.Field) bool {
		return slices.Contains([]meaning{messageList, outputLength, numberField}, keys[f.Key()].meaning)
	})
}

func (r *row) send(name string, value json.RawMessage) {
	if r.fields == nil {
		r.fields = map[string]json.RawMessage{}
	}
	r.fields[name] = value
}

func (r *row) sendField(key key, field records.Field) {
	value := field.Unwrapped()
	switch text := strings.ToLower(field.Text()); {
	case key.meaning == numberField:
		if number, ok := plainNumber(text); ok {
			r.send(key.name, number)
		} else {
			r.unsent = append(r.unsent, field.Name)
		}
	case value.Empty():
	case key.name == "tools":
		r.send(key.name, tools(value))
		r.chatOnly = true
	default:
		encoded := field.JSON()
		if value.IsList() || value.IsObject() {
			encoded = value.JSON()
		} else if key.name != "stop" && (text == "true" || text == "false") {
			encoded = json.RawMessage(text)
		}
		r.send(key.name, encoded)
		r.chatOnly = r.chatOnly || key.meaning == chatField
	}
}

// plainNumber spells a number one way, however a spreadsheet or a data frame wrote it.
func plainNumber(text string) (json.RawMessage, bool) {
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return strconv.AppendInt(nil, whole, 10), true
	}
	number, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	ambiguous := groupedCommas.MatchString(text)
	return strconv.AppendFloat(nil, number, 'f', -1, 64), err == nil && !ambiguous && !math.IsNaN(number) && !math.IsInf(number, 0)
}

// first is the value of a meaning's first key.
func (r *row) first(meaning meaning) records.Value {
	if fields := r.given[meaning]; len(fields) > 0 {
		return fields[0].Value
	}
	return records.Value{}
}

// take removes and returns the first of the keys that the row has under that meaning.
func (r *row) take(meaning meaning, keys ...string) records.Field {
	fields := r.given[meaning]
	for _, key := range keys {
		if i := slices.IndexFunc(fields, func(f records.Field) bool { return f.Key() == key }); i >= 0 {
			r.given[meaning] = slices.Concat(fields[:i], fields[i+1:])
			return fields[i]
		}
	}
	return records.Field{}
}

func (r *row) name(fields []records.Field) {
	for _, field := range fields {
		r.unsent = append(r.unsent, field.Name)
	}
}

// playedInTurn reads a list of the user's turns, each of which is text or has a row's keys.
func (r *row) playedInTurn(turns []records.Value) (c Conversation, err error) {
	if len(turns) > maxTurns {
		return c, errManyTurns
	}
	r.name(r.given[promptText])
	for i, item := range turns {
		turn := row{given: map[meaning][]records.Field{}, fields: maps.Clone(r.fields), chatOnly: r.chatOnly, findings: r.findings}
		if fields := item.Fields(); item.IsObject() {
			for i := range fields {
				if fields[i].Key() == "content" { // as Arena-Hard has it
					fields[i].Name = "text"
				}
			}
			turn.sort(fields, false)
		} else {
			turn.given[promptText] = []records.Field{{Name: "text", Value: item}}
		}
		for meaning, fields := range r.given {
			if meaning == outputLength || i == 0 && meaning != promptText {
				turn.given[meaning] = append(turn.given[meaning], fields...)
			}
		}
		next, err := turn.conversation()
		switch {
		case err != nil:
			return c, err
		case next.empty():
		case c.empty():
			c = next
		default:
			next.Continues = true
			c.Later, c.ChatOnly = append(c.Later, next), c.ChatOnly || next.ChatOnly
		}
	}
	return c, nil
}

func (r *row) conversation() (c Conversation, err error) {
	if name, entries := r.take(persona, "botname"), r.take(persona, "chathistory"); !name.Empty() || !entries.Missing() {
		c, err = r.persona(name.Text(), entries.Unwrapped())
	} else {
		c, err = r.chatOrPrompt()
	}
	if err != nil || c.empty() {
		return c, err
	}
	// A key that repeats what is sent, as many datasets have, loses nothing.
	for _, field := range slices.Concat(r.given[promptText], r.given[messageList]) {
		text := strings.TrimSpace(field.Text())
		if !slices.ContainsFunc(c.Turns, func(turn Turn) bool { return strings.Contains(turn.Text, text) }) {
			r.unsent = append(r.unsent, field.Name)
		}
	}
	c.Fields, c.complete = r.fields, r.wrapped
	c.ChatOnly = r.chatOnly || c.Written != nil || r.wrapped && c.Shape == Chat
	if length := r.take(outputLength, outputKeys...); !length.Missing() {
		if c.Output, err = parseTokens("output", length.Text(), r.separator); err != nil {
			return c, err
		}
	}
	if pause := r.first(delay); !pause.Missing() {
		c.Delay = new(time.Duration)
		*c.Delay, err = parseDelay(pause.Text(), r.separator)
	}
	return c, err
}

func (r *row) persona(name string, entries records.Value) (c Conversation, err error) {
	if name == "" {
		return c, errors.New(`the row has no "bot_name"; add it`)
	}
	r.name(slices.Concat(r.given[history], r.given[images], r.given[sounds], r.given[videos]))
	c = Conversation{Shape: Persona, BotName: name, UserName: cmp.Or(r.take(persona, "username").Text(), "User")}
	c.Memory = paragraphs(r.texts(systemText, "")...)
	prompt, err := textOf(r.take(promptText, "prompt"))
	if err != nil {
		return c, err
	}
	c.Prompt = paragraphs(append(r.texts(leadingText, prompt), prompt)...)
	for _, entry := range entries.Items() {
		from, message := entry.Get("sender"), entry.Get("message")
		if !from.IsText() || !message.IsText() {
			return c, errors.New(`an entry of "chat_history" lacks "sender" or "message"; add it`)
		}
		sender := strings.TrimSpace(from.Text())
		is := func(name string, roles []string) bool {
			return strings.EqualFold(sender, strings.TrimSpace(name)) || slices.Contains(roles, strings.ToLower(sender))
		}
		bot := sender != c.UserName && is(c.BotName, botRoles)
		r.oddRole = r.oddRole || !bot && !is(c.UserName, userRoles) && !slices.Contains(toolRoles, strings.ToLower(sender))
		c.Turns = append(c.Turns, Turn{bot, message.Text()})
	}
	return c, nil
}

func (r *row) chatOrPrompt() (Conversation, error) {
	system := r.texts(systemText, "")
	messages, err := r.messages(r.first(history).Unwrapped())
	if err != nil {
		return Conversation{}, err
	}
	field := r.take(messageList, append(slices.Clone(messageKeys), "turns")...)
	isList := !field.Missing()
	if !isList {
		field = r.prompt()
	}
	switch list := field.Unwrapped(); {
	case field.Name == "" && r.blank:
		return Conversation{}, nil
	case field.Name == "":
		return Conversation{}, errNoPrompt
	case isList && !list.IsList() && !list.Empty():
		return Conversation{}, fmt.Errorf("%s has a JSON %s where a list belongs; correct or remove the row", field.Key(), list.Kind())
	case isList && list.IsList() || isMessageList(field.Value):
		own, err := r.messages(list)
		if err != nil {
			return Conversation{}, err
		}
		messages, system = append(messages, own...), append(system, r.texts(leadingText, list.Text())...)
	default:
		text, err := r.promptText(field)
		if err != nil {
			return Conversation{}, err
		}
		if len(system)+len(messages)+len(r.given[images])+len(r.given[sounds])+len(r.given[videos]) == 0 && !r.chatOnly {
			return bare(text), nil
		}
		messages = append(messages, Message{Role: "user", Text: text})
	}
	return r.chat(paragraphs(system...), messages)
}

func bare(text string) Conversation {
	if strings.TrimSpace(text) == "" {
		return Conversation{}
	}
	return Conversation{Turns: []Turn{{Text: text}}}
}

// prompt takes the key that holds the user's text.
func (r *row) prompt() records.Field {
	// Copies of Alpaca add the whole training text, answer included, as text or as prompt. Some have no instruction.
	reply := strings.TrimSpace(r.first(answer).Text())
	hasInput := slices.ContainsFunc(r.given[promptText], func(f records.Field) bool { return f.Key() == "input" })
	r.given[promptText] = slices.DeleteFunc(r.given[promptText], func(f records.Field) bool {
		if f.Key() == "text" {
			return r.instructed || hasInput && reply != "" && strings.Contains(f.Text(), reply)
		}
		return r.instructed && f.Key() == "prompt" && reply != "" && strings.HasSuffix(strings.TrimSpace(f.Text()), reply)
	})
	if field := r.take(promptText, promptKeys...); field.Name != "" || r.blank || len(r.given[systemText])+len(r.given[answer]) == 0 {
		return field
	}
	return r.take(label, "user")
}

// promptText puts the row's context before its prompt, and its input after it.
func (r *row) promptText(field records.Field) (string, error) {
	text, err := textOf(field)
	if err != nil {
		return "", err
	}
	// Only an instruction is known not to hold the others already.
	holds := text
	if field.Key() == "instruction" {
		holds = ""
	}
	parts := append(r.texts(leadingText, holds), text)
	if task := r.take(promptText, "instruction"); !strings.Contains(text, strings.TrimSpace(task.Text())) {
		parts = slices.Insert(parts, 0, task.Text())
	}
	if input := r.take(promptText, "input"); !input.Empty() && !strings.Contains(holds, input.Text()) {
		parts = append(parts, input.Text())
	}
	return paragraphs(parts...), nil
}

// contents opens aiperf's named lists, {"name": ..., "contents": [...]}, among the items.
func contents(list records.Value) (items []records.Value) {
	for _, item := range list.Items() {
		if inner := item.Get("contents"); inner.IsList() {
			items = append(items, inner.Items()...)
		} else {
			items = append(items, item)
		}
	}
	return items
}

// textOf also takes aiperf's texts, which are the parts of one prompt.
func textOf(field records.Field) (string, error) {
	var texts []string
	for i, item := range contents(field.Value) {
		if i > 0 && field.Key() != "texts" {
			return "", fmt.Errorf(`%s holds several texts; give each prompt a row of its own, or name the list "turns" if it is a conversation`, field.Key())
		}
		if !item.IsText() {
			return "", fmt.Errorf("%s has a JSON %s where text belongs; correct or remove the row", field.Key(), item.Kind())
		}
		texts = append(texts, item.Text())
	}
	return strings.Join(texts, "\n"), nil
}

// texts are those of a meaning's keys that are not in holds already. An object is its text, or else its JSON.
func (r *row) texts(meaning meaning, holds string) (texts []string) {
	for _, field := range r.given[meaning] {
		for _, item := range field.Items() {
			text := item.Text()
			if inner := item.Get("text", "content"); inner.IsText() {
				text = inner.Text()
			} else if item.IsObject() || item.IsList() {
				text = string(item.JSON())
			}
			if strings.TrimSpace(text) != "" && !strings.Contains(holds, text) {
				texts = append(texts, text)
			}
		}
	}
	return texts
}

func paragraphs(texts ...string) string {
	if len(texts) == 1 {
		return texts[0]
	}
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return strings.TrimSpace(text) == "" }), "\n\n")
}
