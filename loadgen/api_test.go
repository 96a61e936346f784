package loadgen_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

func forEachStream(t *testing.T, check func(*testing.T, loadgen.Options)) {
	for _, api := range []loadgen.API{loadgen.Completions, loadgen.Responses, loadgen.Messages} {
		t.Run(string(api), func(t *testing.T) { check(t, loadgen.Options{API: api, Stream: true, Forced: true}) })
	}
}

func typed(kind, fields string) string {
	return "event: " + kind + "\n" + event(`{"type":"`+kind+`"`+fields+`}`)
}

// as spells a script's texts, finish reasons, usage and end as another API does.
func (s script) as(api loadgen.API) script {
	if api == loadgen.Completions {
		return s
	}
	responses, spelled := api == loadgen.Responses, slices.Clone(s)
	for i, step := range spelled {
		for _, content := range []string{"", "a", "é", "c"} {
			if step == any(text(0, content)) && responses {
				spelled[i] = typed("response.output_text.delta", fmt.Sprintf(`,"delta":%q,"sequence_number":%d`, content, i))
			} else if step == any(text(0, content)) {
				spelled[i] = typed("content_block_delta", fmt.Sprintf(`,"index":0,"delta":{"type":"text_delta","text":%q}`, content))
			}
		}
		for reason, words := range map[string][2]string{"length": {"incomplete", "max_tokens"}, "stop": {"completed", "end_turn"}, "abort": {"cancelled", "abort"}} {
			if step != any(finish(0, reason)) {
				continue
			}
			used := ""
			for tokens := range 4 {
				if i+1 < len(s) && s[i+1] == any(usage(tokens)) {
					used, spelled[i+1] = fmt.Sprintf(`,"usage":{"input_tokens":7,"output_tokens":%d}`, tokens), ""
				}
			}
			if spelled[i] = typed("message_delta", `,"delta":{"stop_reason":"`+words[1]+`"}`+used); responses {
				spelled[i] = typed("response.completed", `,"response":{"id":"`+reason+`","status":"`+words[0]+`"`+used+`}`)
			}
		}
		if step == any(done) && !responses {
			spelled[i] = typed("message_stop", "")
		}
	}
	return spelled
}

func TestWhichTypedEventsAreOutput(t *testing.T) {
	for api, events := range map[loadgen.API]map[string]float64{
		loadgen.Responses: {
			typed("response.created", `,"response":{"status":"in_progress","output":[],"error":null}`): 0.3,
			typed("response.output_item.added", `,"item":{"type":"message","content":[]}`):             0.3,
			typed("response.output_item.added", `,"item":{"type":"reasoning","summary":[]}`):           0.3,
			typed("response.output_text.done", `,"text":"repeated"`):                                   0.3,
			typed("response.output_item.added", `,"item":{"type":"function_call","name":"get"}`):       0.1,
			typed("response.function_call_arguments.delta", `,"delta":"{"`):                            0.1,
			typed("response.reasoning_text.delta", `,"delta":"hm"`):                                    0.1,
			typed("response.reasoning_summary_text.delta", `,"delta":"hm"`):                            0.1,
			typed("response.refusal.delta", `,"delta":"no"`):                                           0.1,
		},
		loadgen.Messages: {
			typed("message_start", `,"message":{"content":[],"usage":{"input_tokens":7,"output_tokens":1}}`): 0.3,
			typed("ping", ""): 0.3,
			typed("content_block_start", `,"content_block":{"type":"text","text":""}`):                   0.3,
			typed("content_block_delta", `,"delta":{"type":"signature_delta","signature":"Eq"}`):         0.3,
			typed("content_block_start", `,"content_block":{"type":"tool_use","name":"get","input":{}}`): 0.1,
			typed("content_block_delta", `,"delta":{"type":"input_json_delta","partial_json":"{"}`):      0.1,
			typed("content_block_delta", `,"delta":{"type":"thinking_delta","thinking":"hm"}`):           0.1,
		},
	} {
		for first, want := range events {
			reply := script{100 * ms, first, 200 * ms, text(0, "a"), finish(0, "stop"), done}.as(api)
			near(t, first, exchange(t, reply, loadgen.Options{API: api, Stream: true}, 9).TTFT, want, 1e-9)
		}
	}
}

func TestTypedUsageCountsTheWholePrompt(t *testing.T) {
	const cached = `"input_tokens":10,"cache_read_input_tokens":80,"cache_creation_input_tokens":10`
	const response = `{"status":"completed","output":[{"type":"message","content":[{"type":"output_text","text":"ac"}]}],` +
		`"usage":{"input_tokens":100,"input_tokens_details":{"cached_tokens":80},"output_tokens":2,"total_tokens":102}}`
	opened := func(closing string) script {
		start := typed("message_start", `,"message":{"usage":{`+cached+`,"output_tokens":1}}`)
		return script{start, text(0, "a"), text(0, "c"), typed("message_delta", `,"delta":{"stop_reason":"end_turn"},"usage":{`+closing+`}`), done}
	}
	for api, replies := range map[loadgen.API][]script{
		loadgen.Responses: {{response}, {text(0, "a"), text(0, "c"), typed("response.completed", `,"response":`+response)}},
		loadgen.Messages: {
			{`{"type":"message","content":[{"type":"text","text":"ac"}],"stop_reason":"end_turn","usage":{` + cached + `,"output_tokens":2}}`},
			opened(`"output_tokens":2`), opened(`"input_tokens":10,"output_tokens":2`), opened(cached + `,"output_tokens":2`),
		},
	} {
		for _, reply := range replies {
			got := newClient(t, reply.as(api), loadgen.Options{API: api}).Send(t.Context(), loadgen.Request{Prompt: "hi", MaxTokens: 9, KeepText: true})
			if s := got.Sample; !s.OK() || *s.InputTokens != 100 || *s.CachedTokens != 80 || *s.OutputTokens != 2 || got.Texts[0] != "ac" {
				t.Errorf("%s gave %+v", reply, got)
			}
		}
	}
}

func TestTypedErrorsInMidStream(t *testing.T) {
	for failure, api := range map[string]loadgen.API{
		typed("response.failed", `,"response":{"status":"failed","error":{"message":"engine died"}}`): loadgen.Responses,
		event(`{"type":"error","code":"server_error","message":"engine died"}`):                       loadgen.Responses,
		typed("error", `,"error":{"type":"overloaded_error","message":"engine died"}`):                loadgen.Messages,
	} {
		sample := exchange(t, script{text(0, "a"), failure, done}.as(api), loadgen.Options{API: api, Stream: true}, 9)
		if sample.Error != results.ClassErrorBody || sample.Detail != "engine died" {
			t.Errorf("%s gave %+v", failure, sample)
		}
	}
}

// The expected bodies follow OpenAI's and Anthropic's references.
func TestChatRequestsAreTranslated(t *testing.T) {
	request := loadgen.Request{MaxTokens: 5, Messages: []loadgen.Message{
		{Role: "system", Content: "Be brief."},
		{JSON: `{"role":"user","content":[{"type":"text","text":"Where?"},{"type":"image_url","image_url":{"url":"data:image/png;base64,AA=="}}]}`},
		{JSON: `{"role":"assistant","content":null,"tool_calls":[{"id":"1","type":"function","function":{"name":"find","arguments":"{\"a\":1}"}}]}`},
		{JSON: `{"role":"tool","tool_call_id":"1","content":"Oslo"}`},
	}}
	if err := json.Unmarshal([]byte(`{"tools":[{"type":"function","function":{"name":"find","parameters":{"type":"object"}}}],
		"tool_choice":{"type":"function","function":{"name":"find"}},"parallel_tool_calls":false,"stop":"END","reasoning_effort":"low",
		"response_format":{"type":"json_schema","json_schema":{"name":"s","schema":{"type":"string"}}}}`), &request.Fields); err != nil {
		t.Fatal(err)
	}
	for api, want := range map[loadgen.API]string{
		loadgen.Responses: `{"model":"m","stream":true,"store":false,"max_output_tokens":5,"stop":"END","parallel_tool_calls":false,"reasoning":{"effort":"low"},
			"tools":[{"type":"function","name":"find","parameters":{"type":"object"}}],"tool_choice":{"type":"function","name":"find"},
			"text":{"format":{"type":"json_schema","name":"s","schema":{"type":"string"}}},
			"input":[{"type":"message","role":"system","content":"Be brief."},
			{"type":"message","role":"user","content":[{"type":"input_text","text":"Where?"},{"type":"input_image","image_url":"data:image/png;base64,AA==","detail":"auto"}]},
			{"type":"function_call","call_id":"1","name":"find","arguments":"{\"a\":1}"},{"type":"function_call_output","call_id":"1","output":"Oslo"}]}`,
		loadgen.Messages: `{"model":"m","stream":true,"max_tokens":5,"stop_sequences":["END"],"system":"Be brief.",
			"tools":[{"name":"find","input_schema":{"type":"object"}}],"tool_choice":{"type":"tool","name":"find","disable_parallel_tool_use":true},
			"output_config":{"effort":"low","format":{"type":"json_schema","schema":{"type":"string"}}},
			"messages":[{"role":"user","content":[{"type":"text","text":"Where?"},{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AA=="}}]},
			{"role":"assistant","content":[{"type":"tool_use","id":"1","name":"find","input":{"a":1}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":"Oslo"}]}]}`,
	} {
		var got, expected any
		var header http.Header
		newClient(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if header = r.Header; r.URL.Path == "/v1/"+string(api) {
				_ = json.NewDecoder(r.Body).Decode(&got)
			}
		}), loadgen.Options{API: api, Model: "m", Stream: true, APIKey: "k"}).Send(t.Context(), request)
		if err := json.Unmarshal([]byte(want), &expected); err != nil || !cmp.Equal(expected, got) {
			t.Error(api, err, cmp.Diff(expected, got))
		}
		if signed := header.Get("X-Api-Key") == "k" && header.Get("Anthropic-Version") != ""; signed != (api == loadgen.Messages) || header.Get("Authorization") != "Bearer k" {
			t.Errorf("%s sent %v", api, header)
		}
	}
}

func TestWhatCannotBeTranslatedIsNamed(t *testing.T) {
	for cause, request := range map[string]loadgen.Request{
		"input_audio": {Messages: []loadgen.Message{{JSON: `{"role":"user","content":[{"type":"input_audio"}]}`}}},
		"arguments":   {Messages: []loadgen.Message{{JSON: `{"role":"assistant","tool_calls":[{"function":{"arguments":"{"}}]}`}}},
		"guided_json": {Fields: map[string]json.RawMessage{"guided_json": []byte(`{}`)}},
		"no schema":   {Fields: map[string]json.RawMessage{"response_format": []byte(`{"type":"json_object"}`)}},
		"tools":       {Fields: map[string]json.RawMessage{"tools": []byte(`7`)}},
	} {
		if err := loadgen.Messages.Check(request); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gave %v", cause, err)
		}
	}
}

func TestPooledRepliesByClass(t *testing.T) {
	vectors := func(second string) string {
		return `{"data":[{"index":0,"object":"embedding","embedding":[0.5,-1e-3]}` + second + `],"usage":{"prompt_tokens":7,"completion_tokens":0}}`
	}
	for body, want := range map[string]results.ErrorClass{
		vectors(`,{"embedding" : [ 1, 2 ],"index":1}`):    "",
		vectors(`,{"embedding":"AAAAPw==","index":1}`):    "",
		vectors(`,{"embedding":[[1,2],[3,4]],"index":1}`): "",
		`{"results":[{"index":1,"relevance_score":-8.6,"document":{"text":"\"embedding\":["}},{"index":0,"score":0}],"usage":{"total_tokens":7}}`: "",
		vectors(""): results.ClassWrongLength,
		vectors(`,{"embedding":[1]},{"embedding":[1]}`):                results.ClassWrongLength,
		vectors(`,{"embedding":[1],"index":0}`):                        results.ClassMalformed,
		vectors(`,{"embedding":[ ],"index":1}`):                        results.ClassMalformed,
		vectors(`,{"embedding":[null,null],"index":1}`):                results.ClassMalformed,
		`{"results":[{"relevance_score":null},{"relevance_score":1}]}`: results.ClassMalformed,
		`{"data":[{"embedding":[0.5,`:                                  results.ClassMalformed,
		"<html>":                                                       results.ClassMalformed,
		`{"data":[]}`:                                                  results.ClassEmpty,
		`{"choices":[{"text":"a","finish_reason":"stop"}]}`:            results.ClassEmpty,
		`{"error":{"message":"engine died"}}`:                          results.ClassErrorBody,
	} {
		var byteByByte script
		for i := range len(body) {
			byteByByte = append(byteByByte, body[i:i+1])
		}
		for _, reply := range []script{{body}, byteByByte} {
			s := newClient(t, reply, loadgen.Options{API: loadgen.Embeddings}).Send(t.Context(), loadgen.Request{Inputs: []string{"a", "b"}}).Sample
			if s.Error != want || s.OK() && (s.Inputs != 2 || *s.InputTokens != 7 || s.OutputTokens != nil || s.TTFT != nil || s.Marks != nil) {
				t.Errorf("%s gave %+v, want %q", body, s, want)
			}
		}
	}
}

func TestPooledRepliesAreTimedToTheirLastByte(t *testing.T) {
	options := loadgen.Options{API: loadgen.Embeddings}
	start := script{100 * ms, `{"data":[{"embedding":[0.5,`, 50 * ms}
	for class, end := range map[results.ErrorClass]any{"": `1]}]}`, results.ClassReset: reset} {
		sample := exchange(t, append(slices.Clone(start), end), options, 0)
		if near(t, "latency", &sample.Latency, 0.15, 1e-9); sample.Error != class {
			t.Errorf("got %+v, want %q", sample, class)
		}
	}
}

func TestVectorsAreNotKept(t *testing.T) {
	const inputs = 512 // 43 MB
	item := []byte(`{"embedding":[` + strings.Repeat("-0.01234567890123456,", 4095) + `1]}`)
	client := newClient(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		separator := `{"data":[`
		for range inputs {
			fmt.Fprint(w, separator)
			_, _ = w.Write(item)
			separator = ","
		}
		fmt.Fprint(w, "]}")
	}), loadgen.Options{API: loadgen.Embeddings})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	sample := client.Send(t.Context(), loadgen.Request{Inputs: make([]string, inputs)}).Sample
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; !sample.OK() || sample.Inputs != inputs || allocated > 16<<20 {
		t.Errorf("got %+v, with %d bytes allocated", sample, allocated)
	}
}
