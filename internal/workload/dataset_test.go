package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

var defaultFormatter = results.Formatter{
	MemoryTemplate: "{bot_name}'s Persona: {memory}\n####\n", PromptTemplate: "{prompt}\n<START>\n",
	BotTemplate: "{bot_name}: {message}\n", UserTemplate: "{user_name}: {message}\n", ResponseTemplate: "{bot_name}:",
}

// byteServer has one token a byte, so that cuts can be worked out by hand.
var byteServer = SourceOptions{
	Vocabulary: Vocabulary{words: commonWords, overhead: 1, tokensPerWord: 6},
	Count:      func(_ context.Context, r loadgen.Request) (int, error) { return len(textOf(r)), nil },
}

func unsalted(t *testing.T, row string, tokens int) Spec {
	return Spec{Dataset: save(t, row), InputTokens: tokens, OutputTokens: 4, Formatter: defaultFormatter, ReusePrompts: true}
}

func persona(memory, prompt string, messages ...string) string {
	var history []string
	for i, message := range messages {
		history = append(history, fmt.Sprintf(`{"sender": %q, "message": %q}`, "UB"[i%2:i%2+1], message))
	}
	return fmt.Sprintf(`{"bot_name": "B", "user_name": "U", "memory": %q, "prompt": %q, "chat_history": [%s]}`, memory, prompt, strings.Join(history, ","))
}

func TestTheFormatterJoinsItsTemplates(t *testing.T) {
	spec := unsalted(t, persona("Likes {bot_name}.", "A gate.", "Hi {message}", "Yes?", "Bye"), 1024)
	_, source := start(t, spec, byteServer)
	if got, want := source("a", 0).Prompt, "B's Persona: Likes {bot_name}.\n####\nA gate.\n<START>\nU: Hi {message}\nB: Yes?\nU: Bye\nB:"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	spec.Formatter.MemoryTemplate, spec.Formatter.PromptTemplate, spec.Formatter.BotTemplate = "", "", ""
	_, source = start(t, spec, byteServer)
	if got, want := source("a", 0).Prompt, "U: Hi {message}\nU: Bye\nB:"; got != want {
		t.Errorf("with empty templates: got %q, want %q", got, want)
	}
}

func TestTruncationRules(t *testing.T) {
	// The templates add 2 tokens to the memory and to the prompt, and 3 to a message. The response takes 2.
	short := results.Formatter{
		MemoryTemplate: "[{memory}]", PromptTemplate: "({prompt})", ResponseTemplate: "{bot_name}:",
		BotTemplate: "{bot_name}:{message}|", UserTemplate: "{user_name}:{message}|",
	}
	row := persona("mem", "0123456789", "abcde", "fghij", "klmno") // 5 + 12 + 3 x 8 + 2 = 43
	longMemory := persona(strings.Repeat("0123456789", 5), "pq", "abcde")
	for _, c := range []struct {
		rule, row string
		limit     int
		byMessage bool
		want      string
	}{
		{"what fits is whole", row, 43, false, "[mem](0123456789)U:abcde|B:fghij|U:klmno|B:"},
		{"the prompt gives way from its beginning", row, 39, false, "[mem](456789)U:abcde|B:fghij|U:klmno|B:"},
		{"the prompt goes before any history", row, 31, true, "[mem]U:abcde|B:fghij|U:klmno|B:"},
		{"then the oldest history", row, 29, false, "[mem]U:cde|B:fghij|U:klmno|B:"},
		{"then the next oldest", row, 20, false, "[mem]B:ij|U:klmno|B:"},
		{"by whole messages", row, 29, true, "[mem]B:fghij|U:klmno|B:"},
		{"by whole messages, twice", row, 22, true, "[mem]U:klmno|B:"},
		{"the newest is cut from its beginning", row, 12, false, "[mem]U:no|B:"},
		{"the newest is never dropped", row, 12, true, "[mem]U:no|B:"},
		{"the memory keeps its beginning and half", longMemory, 40, false, "[012345678901234567](pq)U:abcde|B:"},
		{"the memory's half comes before the prompt", longMemory, 20, false, "[01234567]U:abcde|B:"},
		{"a long memory is whole if all fits", longMemory, 66, false, "[" + strings.Repeat("0123456789", 5) + "](pq)U:abcde|B:"},
		{"an empty prompt's template gives way too", persona("mem", "", "一二三"), 19, false, "[mem]U:一二三|B:"},
		{"characters stay whole", persona("mem", "p", "一二三"), 18, false, "[mem]U:二三|B:"},
	} {
		spec := unsalted(t, c.row, c.limit)
		spec.Formatter = short
		spec.Formatter.TruncateByMessage = c.byMessage
		if _, source := start(t, spec, byteServer); source("a", 0).Prompt != c.want {
			t.Errorf("%s: got %q, want %q", c.rule, source("a", 0).Prompt, c.want)
		}
	}
}

func TestNoRoomNamesTheRowAndTheSetting(t *testing.T) {
	w, err := Load(unsalted(t, "\n"+persona("", "p", "abc"), 4))
	if err == nil {
		_, err = w.Source(t.Context(), byteServer)
	}
	if !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), "input:2: ") || !strings.Contains(err.Error(), "--input-tokens") {
		t.Errorf("got %v", err)
	}
}

func TestEveryTurnFitsWithItsSalt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string { return strings.Repeat("né 一 ", random.IntN(40)) + "end" }
	var file strings.Builder
	for range 40 {
		fmt.Fprintln(&file, persona(text(), text(), text(), text(), text(), text(), text()))
		fmt.Fprintf(&file, `{"prompt": %q}`+"\n", text()+text())
		fmt.Fprintf(&file, `{"messages": [{"role": "system", "content": %q}, {"role": "user", "content": %q}, {"role": "assistant", "content": %q},
			{"role": "user", "content": %q}]}`+"\n", text(), text(), text(), text())
	}
	spec := Spec{Dataset: save(t, file.String()), InputTokens: 70, OutputTokens: 4, Formatter: defaultFormatter}
	for mode := range 8 {
		options := wordServer
		options.Chat, spec.Formatter.TruncateByMessage, spec.Turns = mode&1 > 0, mode&2 > 0, 1+mode&4
		w, source := start(t, spec, options)
		wantNote(t, w, "rows were truncated to 70 tokens")
		for index := range 120 {
			for request := source("a", index); ; request, _ = request.Next("w x y z") {
				sent := strings.TrimSpace(textOf(request))
				if len(strings.Fields(sent)) > 70 || !utf8.ValidString(sent) || !strings.HasSuffix(strings.TrimRight(sent, "\nB:Asitan"), "end") {
					t.Fatalf("mode %d, request %d: %q", mode, index, sent)
				}
				if request.Next == nil {
					break
				}
			}
		}
	}
}

const chatRow = `{"messages": [{"role": "system", "content": "S"}, {"role": "user", "content": "one"}, {"role": "assistant", "content": "old"},
	{"role": "user", "content": "two"}, {"role": "assistant", "content": "last"}]}`

func TestAChatGoesAsMessagesOrThroughTheFormatter(t *testing.T) {
	_, source := start(t, unsalted(t, chatRow, 100), SourceOptions{Chat: true})
	want := []loadgen.Message{{Role: "system", Content: "S"}, {Role: "user", Content: "one"}, {Role: "assistant", Content: "old"}, {Role: "user", Content: "two"}}
	if got := source("a", 0); !slices.Equal(got.Messages, want) || got.MaxTokens != 4 || got.Next != nil {
		t.Errorf("got %+v", got)
	}
	w, source := start(t, unsalted(t, chatRow, 100), SourceOptions{})
	if got := source("a", 0).Prompt; got != "Assistant's Persona: S\n####\nUser: one\nAssistant: old\nUser: two\nAssistant:" {
		t.Errorf("got %q", got)
	}
	wantNote(t, w, "lengths are estimated")
}

func TestTurnsFollowTheServersOwnReplies(t *testing.T) {
	spec := unsalted(t, chatRow, 100)
	spec.Turns, spec.ThinkTime = 3, 2*time.Second
	w, source := start(t, spec, SourceOptions{Chat: true})
	first := source("a", 0)
	second, think := first.Next("new")
	if textOf(first) != "S one " || textOf(second) != "S one new two " || second.Next != nil || think < time.Second || think > 3*time.Second {
		t.Errorf("got %+v, then after %v %+v", first, think, second)
	}
	wantNote(t, w, "1 of 1 rows have fewer than 3 user turns")
}

func TestALargeDatasetIsSampledThroughout(t *testing.T) {
	var file strings.Builder
	for row := range 4000 {
		fmt.Fprintf(&file, "%04d\n", row)
	}
	w, source := start(t, unsalted(t, file.String(), 100), wordServer)
	wantNote(t, w, "a sample of 1000 of its 4000 rows")
	distinct, thousands := map[string]bool{}, map[byte]int{}
	for index := range 1000 {
		prompt := source("a", index).Prompt
		distinct[prompt] = true
		thousands[prompt[0]]++
	}
	for _, digit := range []byte("0123") {
		if len(distinct) != 1000 || thousands[digit] < 200 {
			t.Errorf("%d distinct rows, by thousand %v", len(distinct), thousands)
		}
	}
}
