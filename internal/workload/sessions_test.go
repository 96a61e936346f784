package workload

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/loadgen"
)

// turnsOf plays a conversation against a server that writes as much as it is asked for.
func turnsOf(t *testing.T, request loadgen.Request) (played []string) {
	t.Helper()
	before, think := "", time.Duration(0)
	for {
		words := strings.Fields(textOf(request))
		text := strings.Join(words, " ")
		played = append(played, fmt.Sprintf("%d extends=%t think=%v gap=%v", len(words), before != "" && strings.HasPrefix(text, before), think, request.Gap))
		if before = text; request.Next == nil {
			return played
		}
		request, think = request.Next(strings.Repeat(" reply", request.MaxTokens))
	}
}

func TestSessionsBecomeConversations(t *testing.T) {
	row := func(keys string, input int) string {
		return fmt.Sprintf(`{%s, "input_length": %d, "output_length": 40}`+"\n", keys, input)
	}
	const first = "600 extends=false think=0s gap=0s"
	for name, c := range map[string]struct {
		file string
		want []string
	}{
		"timestamps": {
			row(`"session_id": "a", "timestamp": 0`, 600) + row(`"session_id": "b", "timestamp": 200`, 9) +
				row(`"session_id": "a", "timestamp": 500`, 30) + row(`"session_id": "a", "timestamp": 1200`, 30),
			[]string{first, "670 extends=true think=0s gap=500ms", "740 extends=true think=0s gap=700ms"},
		},
		"delays": {
			row(`"session_id": 1, "timestamp": 0`, 600) + row(`"session_id": 1, "delay": 500`, 30) + row(`"session_id": 1`, 30),
			[]string{first, "670 extends=true think=500ms gap=0s", "740 extends=true think=0s gap=0s"},
		},
		"hashes that hold the history": {
			row(`"session_id": 1, "timestamp": 0, "hash_ids": [1, 2]`, 600) + row(`"session_id": 1, "delay": 5, "hash_ids": [1, 3]`, 700),
			[]string{first, "700 extends=true think=5ms gap=0s"},
		},
		// The third prompt has no room for all of the reply, and the fourth has lost its history.
		"parents": {
			row(`"chat_id": 7, "parent_chat_id": -1, "timestamp": 0`, 600) + row(`"chat_id": 9, "parent_chat_id": 8, "timestamp": 3`, 710) +
				row(`"chat_id": 8, "parent_chat_id": 7, "timestamp": 2`, 700) + row(`"chat_id": 10, "parent_chat_id": 9, "timestamp": 4`, 50),
			[]string{first, "700 extends=true think=0s gap=2s", "710 extends=true think=0s gap=1s", "50 extends=false think=0s gap=1s"},
		},
	} {
		path := save(t, c.file)
		for _, spec := range []Spec{{Trace: path}, {Dataset: path, InputTokens: 1, OutputTokens: 1}} {
			for _, chat := range []bool{false, true} {
				options := wordServer
				options.Chat = chat
				_, source := start(t, spec, options)
				if got := turnsOf(t, source("s", 0)); !slices.Equal(got, c.want) {
					t.Errorf("%s, chat %t, as a dataset %t: got %q, want %q", name, chat, spec.Dataset != "", got, c.want)
				}
			}
		}
	}
}

func TestASliceStartsASessionAtItsFullLength(t *testing.T) {
	w, source := start(t, Spec{TraceStart: 400 * time.Millisecond, TraceSpeed: 2, Trace: save(t,
		"session_id,timestamp,input_length,output_length\na,0,600,40\na,500,30,40\na,1000,30,40\n")}, wordServer)
	want := []string{"670 extends=false think=0s gap=0s", "740 extends=true think=0s gap=250ms"}
	if got := turnsOf(t, source("s", 0)); !slices.Equal(got, want) || fmt.Sprint(w.Arrivals(), w.LaterTurns()) != "[50ms] [300ms]" {
		t.Errorf("got %q at %v and %v", got, w.Arrivals(), w.LaterTurns())
	}
}

func TestBailiansBlocksHaveSixteenTokens(t *testing.T) {
	_, source := start(t, Spec{Trace: save(t,
		`{"chat_id": 1, "parent_chat_id": -1, "timestamp": 0, "input_length": 50, "output_length": 1, "hash_ids": [1, 2, 3, 4]}
		{"chat_id": 2, "parent_chat_id": -1, "timestamp": 1.5, "input_length": 50, "output_length": 1, "hash_ids": [1, 2, 5, 6]}`)}, wordServer)
	a, b := strings.Fields(source("s", 0).Prompt), strings.Fields(source("s", 1).Prompt)
	if len(a) != 50 || !slices.Equal(a[:32], b[:32]) || slices.Equal(a[32:36], b[32:36]) {
		t.Errorf("the prompts do not share just 32 tokens:\n%q\n%q", a, b)
	}
}
