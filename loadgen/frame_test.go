package loadgen

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

const (
	completionFrame = `{"id":"a","choices":[{"index":0,"text":"@","finish_reason":null}],"usage":null}`
	chatFrame       = `{"choices":[{"index":3,"delta":{"content":"@"}}],"id":"a"}`
	countedFrame    = `{"choices":[{"index":#,"text":"@"}],"usage":{"prompt_tokens":9,"total_tokens":#,"completion_tokens":#}}`
	reasoningFrame  = `{"choices":[{"delta":{"content":null,"reasoning":"@"}}]}`
	// OpenAI pads each event with random text.
	responsesFrame = `{"delta":"@","logprobs":[],"obfuscation":"x#","sequence_number":#,"type":"response.output_text.delta"}`
	messagesFrame  = `{"type":"content_block_delta","index":1,"delta":{"type":"thinking_delta","thinking":"@"}}`
)

// apiOf tells the frames apart.
func apiOf(frame string) API {
	switch {
	case strings.Contains(frame, `"response.`):
		return Responses
	case strings.Contains(frame, `"content_block`):
		return Messages
	}
	return Chat
}

// framed puts the text at the @, and its length at each #.
func framed(frame, text string) []byte {
	return []byte(strings.Replace(strings.ReplaceAll(frame, "#", strconv.Itoa(len(text))), "@", text, 1))
}

func TestAFrameIsLearnedFromOneEvent(t *testing.T) {
	for _, shape := range []string{completionFrame, chatFrame, countedFrame, reasoningFrame, responsesFrame, messagesFrame} {
		var f frame
		p := payload{decoder: apiOf(shape).protocol().decode}
		if err := f.decode(&p, framed(shape, "a")); err != nil {
			t.Fatal(err)
		}
		const text = ` h\"éllo\n`
		if !f.fill(&p, framed(shape, text)) || string(p.choices[0].text)+string(p.choices[0].reasoning) != text {
			t.Errorf("%s gave %+v", shape, p)
		}
		if shape == countedFrame && (p.usage.output != len(text) || p.usage.total != len(text) || p.choices[0].index != len(text)) {
			t.Errorf("the counts stayed at %+v", p)
		}
	}
}

func TestAnEventAllocatesNothing(t *testing.T) {
	for _, shape := range []string{
		completionFrame, countedFrame, reasoningFrame, responsesFrame, messagesFrame, `{"choices":[{"text":""}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"function":{"name":"f","arguments":"@"}}]}}]}`,
	} {
		x, data := newExchange(&Options{API: apiOf(shape), Choices: 1}, &Request{MaxTokens: 256}), framed(shape, "a")
		if allocations := testing.AllocsPerRun(200, func() {
			if err := x.addEvent(data, false); err != nil {
				t.Fatal(err)
			}
		}); allocations > 0 {
			t.Errorf("%s takes %v allocations", shape, allocations)
		}
	}
}

func FuzzAFrameChangesNoResult(f *testing.F) {
	for _, shape := range []string{
		completionFrame, chatFrame, countedFrame, reasoningFrame, responsesFrame, messagesFrame,
		`{"choices":[{"delta":{"content":[{"type":"thinking","thinking":"@"},{"text":"a"},{"text":"b"}]}}]}`,
		`{"choices":[{"delta":{"content":"@","reasoning":"hm"}}]}`,
		`{"choices":[{"text":"@","finish_reason":"stop"}],"usage":{"completion_tokens":2}}`,
		`{"choices":[{"text":"a"},{"text":"@"}]}`, `{"choices":[{"text":"old","text":"@"}]}`, `{"choices":[{"text":["@"]}]}`,
	} {
		for _, text := range []string{"b", "", `\n`, `\"`, `\`, "}]", `b","finish_reason":"error`, `b"},{"text":"c`} {
			f.Add(shape, "a", text)
			f.Add(shape, text, "a")
		}
	}
	f.Fuzz(func(t *testing.T, shape, first, second string) {
		var shortcut frame
		decoder := apiOf(shape).protocol().decode
		got, want := payload{decoder: decoder}, payload{decoder: decoder}
		if !json.Valid(framed(shape, first)) {
			return
		}
		for _, text := range []string{first, second, first} {
			data := framed(shape, text)
			gotErr, wantErr := shortcut.decode(&got, data), want.decode(data)
			if diff := cmp.Diff(want, got, cmp.AllowUnexported(payload{}, choiceDelta{}, usage{}), cmpopts.EquateEmpty(), cmpopts.IgnoreFields(payload{}, "decoder")); diff != "" || (gotErr == nil) != (wantErr == nil) {
				t.Fatalf("%s: errors %v and %v\n%s", data, wantErr, gotErr, diff)
			}
			clear(data) // as the next read would
		}
	})
}

func BenchmarkTokenEvent(b *testing.B) {
	for _, shape := range []string{chatFrame, responsesFrame, messagesFrame} {
		b.Run(string(apiOf(shape)), func(b *testing.B) {
			var f frame
			p, events := payload{decoder: apiOf(shape).protocol().decode}, [][]byte{framed(shape, " a"), framed(shape, " word")}
			for i := 0; b.Loop(); i++ {
				if err := f.decode(&p, events[i%2]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
