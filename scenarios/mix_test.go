package scenarios

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

const mixStart = "model: m\ndeploy: {target: sim}\nworkload:\n  mix:\n    - {name: chat, weight: 3}\n"

func TestABadMixIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"    - {name: chat, weight: 1}":                                       `workload.mix[1].name: "chat" is the name of an earlier class`,
		"    - {name: My.Class, weight: 1}":                                   "workload.mix[1].name: must be at most 32 lower-case letters",
		"    - {name: gpu, weight: 1}":                                        "workload.mix[1].name: gpu already begins",
		"    - {weight: 1}":                                                   "workload.mix[1].name: must be",
		"    - {name: b}":                                                     "workload.mix[1].weight: must be a number above 0",
		"    - {name: b, weight: -1}":                                         "workload.mix[1].weight: must be a number above 0",
		"    - {name: b, wieght: 1}":                                          "workload.mix[1].wieght: unknown key; did you mean weight?",
		"    - {name: b, weight: 1, turn: 2}":                                 "workload.mix[1].turn: unknown key; did you mean turns?",
		"    - {name: b, weight: 1, mix: []}":                                 "workload.mix[1].mix: cannot be inside a class",
		"    - {name: b, weight: 1, trace: t.csv}":                            "workload.mix[1].trace: cannot be part of a mix",
		"    - {name: b, weight: 1, api: chats}":                              `workload.mix[1].api: unknown API "chats"`,
		"    - {name: b, weight: 1, input_tokens: 0}":                         "workload.mix[1].input_tokens: must be from 1",
		"    - {name: b, weight: 1, dataset: gone.jsonl}":                     "workload.mix[1].dataset: cannot open",
		"    - {name: b, weight: 1, extra_body: {max_tokens: 1}}":             "workload.mix[1].extra_body.max_tokens: cannot hold max_tokens",
		"    - {name: b, weight: 1, turns: many}":                             "turns: must be a whole number",
		"    - {name: b, weight: 1, limits: {ttft_p95: 1s}, api: embeddings}": "b.ttft_p95: needs streamed replies",
		"    - {name: b, weight: 1, limits: {throughput: 1}}":                 "b.throughput: only latency, TTFT, TPOT and ITL can have a limit",
		"    - {name: b, weight: 1, limits: {ttft_p9x: 1s}}":                  "did you mean b.ttft_p9",
		"    - {name: b, weight: 1, limits: {latency_p95: 500}}":              "b.latency_p95: can never be broken",
		"    - chat":                           "workload.mix[1]: must hold keys",
		"  think_time: 1s":                     `needs workload.turns of 2 or more (in the class "chat")`,
		"sweep: {limits: {chta.ttft_p95: 1s}}": `unknown class "chta"; did you mean chat?`,
		"gate: {require: [long.failed<=0]}":    `unknown class "long"`,
	} {
		_, err := load([]byte(mixStart+text), "s.yaml", "", nil)
		if err == nil || !strings.HasPrefix(err.Error(), "s.yaml:6: ") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s\ngives %v\nwant one problem on line 6: %s", text, err, want)
		}
	}
}

func TestClassesInheritWhatTheyDoNotSet(t *testing.T) {
	dir := t.TempDir()
	rows := filepath.Join(dir, "a: b.jsonl")
	if err := os.WriteFile(rows, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	loaded, err := load([]byte(`model: m
deploy: {target: sim}
generation_params: {max_output_tokens: 9}
workload:
  api: chat
  turns: 2
  headers: {X-Priority: "1"}
  mix:
    - {name: chat, weight: 3, limits: {ttft_p95: 1s}, headers: {X-Tier: "2"}, tools: [{type: function, function: {name: f}}]}
    - {name: faq, weight: 1, dataset: "a: b.jsonl", input_tokens: 7, turns: 0, stream: false}
    - {name: embed, weight: 1, api: embeddings, turns: 0}
`), "s.yaml", dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	cells, _ := loaded.Expand()
	if sweep := cells[0].Sweep; sweep.SLO != 0 || !reflect.DeepEqual(sweep.Limits, map[string]time.Duration{"chat.ttft_p95": time.Second}) {
		t.Errorf("the limits are %v and %v, want the class's alone", sweep.SLO, sweep.Limits)
	}
	classes := cells[0].Classes()
	chat, faq, embed := classes[0].Workload, classes[1].Workload, classes[2].Workload
	if chat.Turns != 2 || len(chat.Headers) != 2 || !chat.Stream || chat.Tools != `[{"type":"function","function":{"name":"f"}}]` {
		t.Errorf("chat is %+v", chat)
	}
	if params := classes[1].GenerationParams; faq.Dataset != rows || faq.API != "chat" || faq.Turns != 0 || faq.Stream || faq.Output != "natural" ||
		len(faq.Headers) != 1 || params.MaxInputTokens != 7 || params.MaxOutputTokens != 9 {
		t.Errorf("faq is %+v with %+v", faq, params)
	}
	if embed.Stream || embed.Inputs != 1 {
		t.Errorf("embed is %+v", embed)
	}
	stored, _ := cells[0].Marshal()
	again, err := load(stored, "stored.yaml", "", nil)
	if err != nil {
		t.Fatal(err)
	}
	if cells, _ = again.Expand(); cells[0].Classes()[0].Workload.Tools != chat.Tools || !reflect.DeepEqual(cells[0].Classes()[2].Workload.API, embed.API) || cells[0].Classes()[1].Workload.Dataset != rows {
		t.Errorf("the stored scenario has other classes:\n%s", stored)
	}
}
