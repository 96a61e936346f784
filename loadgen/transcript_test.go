package loadgen_test

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

func sendRound(t *testing.T, handler http.Handler, options loadgen.Options, requests int) (samples []results.Sample) {
	t.Helper()
	err := loadgen.Round{Requests: requests}.Run(t.Context(), loadgen.Series{
		Sender:  newClient(t, handler, options),
		Source:  func(string, int) loadgen.Request { return loadgen.Request{Prompt: "hi", MaxTokens: 24} },
		Observe: func(s *results.Sample) error { samples = append(samples, *s); return nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	return samples
}

func wantSaved(t *testing.T, api loadgen.API, reply script, want ...results.Output) {
	t.Helper()
	hide := strings.NewReplacer("hunter2", "REDACTED").Replace
	sample := sendRound(t, reply, loadgen.Options{API: api, Choices: len(want), SaveReplies: hide}, 1)[0]
	if diff := cmp.Diff(&want, sample.Reply); diff != "" {
		t.Errorf("the reply differs (-want +got):\n%s\n%s", diff, sample.Detail)
	}
	if sample := sendRound(t, reply, loadgen.Options{API: api, Choices: len(want)}, 1)[0]; sample.Reply != nil {
		t.Error("a reply was kept unasked")
	}
}

func TestCallsAreJoined(t *testing.T) {
	calls := func(list string) string { return delta(`"tool_calls":[` + list + `]`) }
	two := results.Output{ToolCalls: []results.ToolCall{{Name: "a", Arguments: `{"x":"😀"}`}, {Name: "b", Arguments: `{"y":1}`}}}
	const a, b = `"name":"a","arguments":"{\"x\":\"😀\"}"`, `"name":"b","arguments":"{\"y\":1}"`
	for name, c := range map[string]struct {
		api   loadgen.API
		reply script
	}{
		"interleaved, and split inside a character": {loadgen.Chat, script{
			calls(`{"index":0,"id":"1","function":{"name":"a","arguments":""}},{"index":1,"id":"2","function":{"name":"b"}}`),
			calls(`{"index":0,"function":{"arguments":"{\"x\":\"\ud83d"}}`), calls(`{"index":1,"id":"2","function":{"name":"b","arguments":"{\"y\":1}"}}`),
			calls(`{"index":0,"function":{"name":null,"arguments":"\ude00\"}"}}`), done,
		}},
		"one index for all": {loadgen.Chat, script{calls(`{"index":0,"id":"1","function":{` + a + `}}`), calls(`{"index":0,"id":"2","function":{` + b + `}}`), done}},
		"no index or id":    {loadgen.Chat, script{calls(`{"function":{` + a + `}},{"function":{` + b + `}}`), done}},
		"whole":             {loadgen.Chat, script{`{"choices":[{"message":{"tool_calls":[{"function":{` + a + `}},{"function":{"name":"b","arguments":{"y":1}}}]},"finish_reason":"tool_calls"}]}`}},
		"responses": {loadgen.Responses, script{
			event(`{"type":"response.output_item.added","output_index":0,"item":{"type":"function_call","name":"a","arguments":""}}`),
			event(`{"type":"response.function_call_arguments.delta","output_index":0,"delta":"{\"x\":"}`),
			event(`{"type":"response.function_call_arguments.delta","output_index":0,"delta":"\"😀\"}"}`),
			event(`{"type":"response.output_item.done","output_index":0,"item":{"type":"function_call",` + a + `}}`),
			event(`{"type":"response.output_item.added","output_index":1,"item":{"type":"function_call","name":"b","arguments":""}}`),
			event(`{"type":"response.output_item.done","output_index":1,"item":{"type":"function_call",` + b + `}}`),
			event(`{"type":"response.completed","response":{"status":"completed","output":[{"type":"function_call",` + a + `}]}}`),
		}},
		"responses, whole": {loadgen.Responses, script{`{"status":"completed","output":[{"type":"function_call",` + a + `},{"type":"function_call",` + b + `}]}`}},
		"messages": {loadgen.Messages, script{
			event(`{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","name":"a","input":{}}}`),
			event(`{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{\"x\":"}}`),
			event(`{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"\"😀\"}"}}`),
			event(`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","name":"b","input":{}}}`),
			event(`{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"y\":1}"}}`),
			event(`{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`), event(`{"type":"message_stop"}`),
		}},
		"messages, whole": {loadgen.Messages, script{
			`{"type":"message","stop_reason":"tool_use","content":[{"type":"tool_use","name":"a","input":{"x":"😀"}},{"type":"tool_use","name":"b","input":{"y":1}}]}`,
		}},
	} {
		t.Run(name, func(t *testing.T) { wantSaved(t, c.api, c.reply, two) })
	}
}

func TestSavedReplies(t *testing.T) {
	second := func(fields string) string { return event(`{"choices":[{"index":1,"delta":{` + fields + `}}]}`) }
	wantSaved(t, loadgen.Chat, script{
		delta(`"reasoning":"Hm"`), delta(`"reasoning":"m."`), delta(`"content":"hun"`), delta(`"content":"ter2\n"`),
		second(`"tool_calls":[{"index":0,"function":{"name":"a","arguments":"hunter2"}}]`), finish(0, "length"), finish(1, "tool_calls"),
	}, results.Output{Reasoning: "Hmm.", Text: "REDACTED\n", AtLimit: true}, results.Output{ToolCalls: []results.ToolCall{{Name: "a", Arguments: "REDACTED"}}})
	// The finish reason hides the limit, and the count shows it.
	wantSaved(t, loadgen.Chat, script{delta(`"content":"a"`), finish(0, "tool_calls"), usage(24), done}, results.Output{Text: "a", AtLimit: true})
	// A failure keeps what had come.
	wantSaved(t, loadgen.Chat, script{delta(`"content":"a"`)}, results.Output{Text: "a"})
}

func TestARecordedCallThatWasCut(t *testing.T) {
	recorded, err := os.ReadFile(testbed.SharedData(t, "vllm-replies/chat-stream-tool-call.txt"))
	if err != nil {
		t.Fatal(err)
	}
	wantSaved(t, loadgen.Chat, script{string(recorded)}, results.Output{ToolCalls: []results.ToolCall{{Name: "w", Arguments: "["}}, AtLimit: true})
}

func TestEachRequestHasItsOwnID(t *testing.T) {
	received := make(chan string, 3)
	server := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		received <- strings.Join(r.Header.Values("X-Request-Id"), ",")
		script{text(0, "a"), usage(1), done}.ServeHTTP(w, r)
	})
	uuid, seen := regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`), map[string]bool{}
	for _, sample := range sendRound(t, server, loadgen.Options{}, 3) {
		if id := <-received; id != sample.RequestID || !uuid.MatchString(id) || seen[id] {
			t.Errorf("the server got %q, and the sample has %q", id, sample.RequestID)
		}
		seen[sample.RequestID] = true
	}
	sample := sendRound(t, server, loadgen.Options{Headers: http.Header{"x-request-id": {"mine"}}}, 1)[0]
	if id := <-received; id != "mine" || sample.RequestID != "" {
		t.Errorf("with a header of the user's, the server got %q, and the sample has %q", id, sample.RequestID)
	}
}
