package workload

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/servebench/servebench/loadgen"
)

const (
	pixel      = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
	pixelPart  = `{"type": "image_url", "image_url": {"url": "data:image/png;base64,` + pixel + `"}}`
	linkedPart = `{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}`
	ferryTool  = `{"type": "function", "function": {"name": "timetable", "parameters": {"type": "object", "properties": {"to": {"type": "string"}, "day": {"type": "string"}}}}}`
	ferryCall  = `{"role": "user", "content": "When?"},
		{"role": "assistant", "content": null, "tool_calls": [{"id": "c1", "type": "function", "function": {"name": "timetable", "arguments": "{}"}}]},
		{"role": "tool", "tool_call_id": "c1", "content": "noon"}`
)

// sent plays each row to its end against a chat server that always replies "Yes.", and returns the bodies.
func sent(t *testing.T, spec Spec, options loadgen.Options) (w *Workload, bodies []string) {
	t.Helper()
	received := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received <- string(body)
		fmt.Fprint(w, `{"choices": [{"message": {"content": "Yes."}, "finish_reason": "stop"}]}`)
	}))
	defer server.Close()
	options.URL, options.API, options.Model = server.URL, loadgen.Chat, "m"
	client, err := loadgen.NewClient(options)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	w, source := start(t, spec, SourceOptions{Chat: true, Count: countWords, Vocabulary: wordServer.Vocabulary})
	for i := range w.Rows() {
		for request := source("s", i); ; request, _ = request.Next("Yes.") {
			client.Send(t.Context(), request)
			if bodies = append(bodies, <-received); request.Next == nil {
				break
			}
		}
	}
	return w, bodies
}

func sameBodies(t *testing.T, got []string, want ...string) {
	t.Helper()
	normal := func(bodies []string) (texts []string) {
		for _, body := range bodies {
			fields := map[string]any{"model": "m", "stream": false, "max_tokens": 4}
			if err := json.Unmarshal([]byte(body), &fields); err != nil {
				t.Fatalf("%s: %v", body, err)
			}
			text, _ := json.MarshalIndent(fields, "", " ")
			texts = append(texts, string(text))
		}
		return slices.Sorted(slices.Values(texts))
	}
	if diff := cmp.Diff(normal(want), normal(got)); diff != "" {
		t.Errorf("the bodies differ (-want +got):\n%s", diff)
	}
}

func says(role, text string) string { return fmt.Sprintf(`{"role": %q, "content": %q}`, role, text) }

func body(fields string, messages ...string) string {
	return `{` + fields + `"messages": [` + strings.Join(messages, ",") + `]}`
}

func TestWhatARowMeansIsSent(t *testing.T) {
	hi, brief, yes := says("user", "Hi"), says("system", "Be brief."), says("assistant", "Yes.")
	alpaca := body("", says("user", "Translate.\n\nGood day"))
	shown := func(part string) string {
		return body("", `{"role": "user", "content": [`+part+`, {"type": "text", "text": "Hi"}]}`)
	}
	session := []string{body(`"max_tokens": 9,`, hi), body("", hi, yes, says("user", "And?"))}
	digests := map[string]string{}
	for file, want := range map[string][]string{
		"instruction,input,output\nTranslate.,Good day,Bonjour\n":                                                                 {alpaca},
		`[{"instruction": "Translate.", "input": "Good day", "output": "Bonjour", "text": "### Response: Bonjour"}]`:              {alpaca},
		`{"instruction": "Translate.", "input": "Good day", "output": "Bonjour", "prompt": "Translate. Good: Bonjour"}`:           {alpaca},
		`{"input": "Hi", "output": "Hello", "text": "User: Hi Bot: Hello</s>"}`:                                                   {body("", hi)},
		`{"question": "Good day", "instruction": "Translate."}`:                                                                   {alpaca},
		`{"prompt": "Translate.\n\nGood day", "instruction": "Translate."}`:                                                       {alpaca},
		`{"texts": [{"name": "text", "contents": ["Hi"]}], "images": [{"name": "a", "contents": ["https://example.com/a.png"]}]}`: {shown(linkedPart)},
		`{"inputs": "Hi", "parameters": {"max_new_tokens": 500}}`:                                                                 {body(`"max_tokens": 500,`, hi)},
		`{"prompt": "Hi", "options": {"num_predict": 500}}`:                                                                       {body(`"max_tokens": 500,`, hi)},
		`{"custom_id": "1", "params": ` + body(`"system": "Be brief.",`, hi) + `}`:                                                {body("", brief, hi)},
		`{"recordId": "", "modelInput": ` + body("", hi) + `}`:                                                                    {body("", hi)},
		`{"turns": [{"content": "Hi"}, {"content": "And?"}]}`:                                                                     {body("", hi), session[1]},
		`{"conversation_id": "a", "conversation": [{"human": "Hi", "assistant": "Yes."}, {"human": "And?", "assistant": "No."}]}`: {session[1]},
		`{"conversation": [{"system": "Be brief.", "input": "Hi", "output": "Yes."}]}`:                                            {body("", brief, hi)},
		`[{"role": "user", "prompt": "Hi", "input": NaN}]`:                                                                        {body("", hi)},
		`[{"role": "system", "content": null}, ` + hi + `]`:                                                                       {body("", hi)},
		"prompt,max_tokens\nHi,\"1,500\"\n":                                                                                       {body(`"max_tokens": 1500,`, hi)},
		`{"instruction": "Hi", "input": "", "history": [["Who?", "Me."]]}`:                                                        {body("", says("user", "Who?"), says("assistant", "Me."), hi)},
		`{"question": "Who?", "context": ["Ann ran.", "Bo sat."], "answer": "Ann"}`:                                               {body("", says("user", "Ann ran.\n\nBo sat.\n\nWho?"))},
		`{"system": "Be brief.", "conversations": [{"from": "human", "value": "Hi"}]}`:                                            {body("", brief, hi)},
		"System Prompt;Prompt\nBe brief.;Hi\n":                                                                                    {body("", brief, hi)},
		"system,user,assistant\nBe brief.,Hi,Hello\n":                                                                             {body("", brief, hi)},
		"id,messages\n1,\"[{\"\"role\"\": \"\"user\"\", \"\"content\"\": \"\"Hi\"\"}]\"\n":                                        {body("", hi)},
		`{"messages": [{"role": "user", "content": [{"type": "text", "value": "Hi"}]}]}`:                                          {body("", hi)},
		`{"prompt": [` + brief + `,` + hi + `], "completion": "Hello"}`:                                                           {body("", brief, hi)},
		`[` + brief + `,` + hi + "]\n[" + hi + `]`:                                                                                {body("", brief, hi), body("", hi)},
		`[[` + brief + `,` + hi + `], [` + hi + `]]`:                                                                              {body("", brief, hi), body("", hi)},
		`{"prompt": "Hi", "output_tokens": 500}`:                                                                                  {body(`"max_tokens": 500,`, hi)},
		"prompt;output_tokens_count;temperature;stop\nHi;500;0,5;7\n":                                                             {body(`"max_tokens": 500, "temperature": 0.5, "stop": "7",`, hi)},
		`{"custom_id": "1", "url": "/v1/chat/completions", "body": ` + body(`"max_completion_tokens": 7, "x": 1,`, hi) + `}`:      {body(`"max_tokens": 7, "x": 1,`, hi)},
		`{"payload": {"prompt": "Hi", "top_k": 3}, "extra": {"language": "fr"}}`:                                                  {body(`"top_k": 3, "language": "fr",`, hi)},
		`{"prompt": "Hi", "response_format": {"type": "json_object"}}`:                                                            {body(`"response_format": {"type": "json_object"},`, hi)},
		body(`"tools": [`+ferryTool+`], "tool_choice": "auto",`, ferryCall, yes):                                                  {body(`"tools": [`+ferryTool+`], "tool_choice": "auto",`, ferryCall)},
		`{"tools": "[{\"name\": \"f\"}]", "conversations": [{"from": "human", "value": "Hi"},
			{"from": "function_call", "value": "{\"name\": \"f\", \"arguments\": {\"b\": 1, \"a\": 2}}"}, {"from": "observation", "value": "3"}]}`: {
			body(`"tools": [{"type": "function", "function": {"name": "f"}}],`, hi,
				`{"role": "assistant", "content": null, "tool_calls": [{"id": "call00100", "type": "function", "function": {"name": "f", "arguments": "{\"b\":1,\"a\":2}"}}]}`,
				`{"role": "tool", "tool_call_id": "call00100", "content": "3"}`),
		},
		shown(linkedPart): {shown(linkedPart)},
		`{"text": "Hi", "image_url": "https://example.com/a.png"}`:                                                           {shown(linkedPart)},
		`{"image": "pixel.png", "conversations": [{"from": "human", "value": "<image>\nHi"}]}`:                               {shown(pixelPart)},
		`{"images": ["` + pixel + `"], ` + shown(`{"type": "image"}`)[1:]:                                                    {shown(pixelPart)},
		`{"question_id": 1, "turns": ["Hi", "And?"]}`:                                                                        {body("", hi), session[1]},
		`{"turns": [{"text": "Hi", "output_length": 9}, {"text": "And?", "delay": 5}]}`:                                      session,
		"session_id,text,output_length\na,Hi,9\nb,Other,\na,And?,\n":                                                         append([]string{body("", says("user", "Other"))}, session...),
		`{"session_id": 1, "payload": ` + body("", hi) + "}\n" + `{"session_id": 1, "payload": ` + body("", brief, hi) + "}": {body("", hi), body("", brief, hi)},
	} {
		t.Run("", func(t *testing.T) {
			spec := unsalted(t, file, 1000)
			image, _ := base64.StdEncoding.DecodeString(pixel)
			if err := os.WriteFile(filepath.Join(filepath.Dir(spec.Dataset), "pixel.png"), image, 0o600); err != nil {
				t.Fatal(err)
			}
			w, got := sent(t, spec, loadgen.Options{})
			if sameBodies(t, got, want...); len(w.Notes()) > 0 || t.Failed() {
				t.Errorf("%s has the notes %q", file, w.Notes())
			}
			if err := w.CheckPortable(); (err != nil) != strings.Contains(file, "pixel.png") {
				t.Errorf("%s: for pods, got %v", file, err)
			}
			if other, seen := digests[w.Digest()]; seen && other != fmt.Sprint(want) {
				t.Errorf("%s has the digest of %s", file, other)
			}
			digests[w.Digest()] = fmt.Sprint(want)
		})
	}
}

// The files were written by pyarrow 26, the last through pandas.
func TestParquetRowsAreSent(t *testing.T) {
	spec := unsalted(t, "", 1000)
	for _, name := range []string{"chats-snappy", "chats-zstd", "chats-v2"} {
		spec.Dataset = "testdata/" + name + ".parquet"
		_, got := sent(t, spec, loadgen.Options{})
		sameBodies(t, got, body(`"temperature": 0.5, "max_tokens": 500,`, says("system", "Be brief."), says("user", "Which café?")),
			body(`"tools": [`+ferryTool+`],`, ferryCall), body("", `{"role": "user", "content": [`+pixelPart+`, {"type": "text", "text": "What is this?"}]}`))
		if !strings.Contains(strings.Join(got, ""), `{"to":{"type":"string"},"day":`) {
			t.Errorf("%s: the tool's properties lost their order: %s", name, got)
		}
	}
	spec.Dataset = "testdata/pandas.parquet"
	w, got := sent(t, spec, loadgen.Options{})
	sameBodies(t, got, body(`"max_tokens": 5, "top_p": 0.9,`, says("user", "a b")), body("", says("user", "c")))
	wantNote(t, w, "were skipped; fill them in or remove them (rows: 1, the first at line 3)")
	wantNote(t, w, `not used: "when";`)
}

func TestARowsFieldsReplaceSamplingAndGiveWayToTheExtraBody(t *testing.T) {
	spec := unsalted(t, `{"prompt": "Hi", "temperature": 0, "seed": 1, "top_k": 2, "stop": "x", "chat_template_kwargs": {"a": 1, "b": 1}}`, 100)
	spec.Forced = true
	w, got := sent(t, spec, loadgen.Options{
		Forced: true, Sampling: loadgen.Sampling{Temperature: new(1.0), TopP: new(0.5)},
		ExtraBody: map[string]any{"seed": 7, "top_k": nil, "chat_template_kwargs": map[string]any{"b": 2}},
	})
	sameBodies(t, got, body(`"temperature": 0, "top_p": 0.5, "seed": 7, "ignore_eos": true, "chat_template_kwargs": {"a": 1, "b": 2},`, says("user", "Hi")))
	wantNote(t, w, "stop words are not sent")
}

func TestARowWithToolsIsSaltedAndNeverCut(t *testing.T) {
	spec := unsalted(t, body(`"tools": [`+ferryTool+`], "max_tokens": 500,`, `{"role": "user", "content": [`+linkedPart+`]}`), 10)
	spec.ReusePrompts = false
	w, got := sent(t, spec, loadgen.Options{})
	if !strings.Contains(got[0], `"content":[{"text":"the `) || !strings.Contains(got[0], "a.png") || !w.ChatOnly() {
		t.Errorf("sent %s", got)
	}
	wantNote(t, w, "are sent whole")
	if input, output := w.Longest(); input < 1000 || output != 500 {
		t.Errorf("the context is planned for %d and %d tokens", input, output)
	}
}

// These digests are the release's, by which its stored runs are matched.
func TestRowsThatAreSentAsBeforeKeepTheirDigest(t *testing.T) {
	for want, spec := range map[string]Spec{
		"12cadb2f2a305ec1": unsalted(t, `{"prompt": "Hi", "id": 1, "session_id": "a"}`+persona("m", "p", "a", "b")+
			body("", says("system", "S"), says("user", "a"), says("tool", "b"), says("assistant", "c")), 100),
		"f0344c5df7a470da": {Trace: save(t, `{"timestamp": 0, "input_length": 600, "output_length": 1, "hash_ids": [1, 2]}
			{"timestamp": 300, "input_length": 5, "output_length": 1, "session_id": "a"}`)},
	} {
		if w, _ := start(t, spec, wordServer); !strings.HasPrefix(w.Digest(), want) {
			t.Errorf("got %s, want %s", w.Digest(), want)
		}
	}
}

func TestADigestDoesNotDependOnHowToolsWereSaved(t *testing.T) {
	a, _ := start(t, unsalted(t, `{"prompt":"Hi","tools":[{"name":"café"}]}`, 100), wordServer)
	b, _ := start(t, unsalted(t, `{"tools": "[ {\"name\": \"caf\\u00e9\"} ]", "prompt": "Hi"}`, 100), wordServer)
	if a.Digest() != b.Digest() {
		t.Errorf("got %s and %s", a.Digest(), b.Digest())
	}
}

func TestASampleKeepsSessionsWhole(t *testing.T) {
	var file strings.Builder
	for turn := range 2 {
		for session := range 2500 {
			fmt.Fprintf(&file, `{"session_id": %d, "text": "s%d-%d", "delay": 250}`+"\n", session, session, turn)
		}
	}
	w, source := start(t, unsalted(t, file.String(), 100), SourceOptions{Chat: true})
	for i := range w.Rows() {
		first := source("s", i)
		next, think := first.Next("Yes.")
		if want := strings.Replace(first.Messages[0].Content, "-0", "-1", 1); next.Messages[2].Content != want || next.Next != nil || think != 250*time.Millisecond {
			t.Fatalf("%v is followed by %v after %v", first.Messages, next.Messages, think)
		}
	}
	if turns, think := w.Conversations(); w.Rows() != 1000 || turns != 2 || think != 250*time.Millisecond {
		t.Errorf("%d sessions of %d turns, %v apart", w.Rows(), turns, think)
	}
}

func TestShortLinesAreNamedOrJoined(t *testing.T) {
	spec := unsalted(t, strings.Repeat("Shall I compare thee to a day?\n", 300), 550)
	spec.InputChosen = true
	w, _ := start(t, spec, wordServer)
	wantNote(t, w, "about 7 tokens")
	spec.JoinLines = true
	w, source := start(t, spec, wordServer)
	for i := range w.Rows() {
		if words := len(strings.Fields(source("s", i).Prompt)); words != 550 || len(w.Notes()) > 0 {
			t.Errorf("prompt %d has %d tokens, with the notes %q", i, words, w.Notes())
		}
	}
}
