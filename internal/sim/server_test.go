package sim

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestStreamHasFixedTimingsAndInterleavedChoices(t *testing.T) {
	onVirtualTime(t, fixedConfig(), func(t *testing.T, c *client) {
		body := forced(5, 3, 2, true)
		body["stream_options"] = object{"include_usage": true}
		e := c.complete(body)
		if len(e.lines) != 8 {
			t.Fatalf("want 6 tokens, usage and [DONE], got:\n%s", e.text())
		}
		for i, due := range []time.Duration{100, 100, 110, 110, 120, 120} {
			choice := e.answer(t, i).Choices[0]
			equal(t, "time", e.times[i], due*ms)
			equal(t, "index", choice.Index, i%2)
			equal(t, "words", len(strings.Fields(choice.Text)), 1)
			equal(t, "finished", choice.FinishReason == "length", i >= 4)
		}
		contains(t, e.lines[6], `"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":6,"total_tokens":11}`)
		equal(t, "last line", e.lines[7], "data: [DONE]")
		equal(t, "prompt counter", c.metric("prompt_tokens_total"), 5)
		equal(t, "output counter", c.metric("generation_tokens_total"), 6)
	})
}

func TestChat(t *testing.T) {
	onVirtualTime(t, fixedConfig(), func(t *testing.T, c *client) {
		body := object{"max_completion_tokens": 2, "ignore_eos": true, "messages": []object{
			{"role": "system", "content": "be brief"},
			{"role": "user", "content": []object{{"type": "text", "text": "one"}, {"type": "text", "text": "two three"}}},
		}}
		e := c.call("/v1/chat/completions", body)
		whole := e.answer(t, 0)
		equal(t, "latency", e.elapsed, 110*ms)
		equal(t, "object", whole.Object, "chat.completion")
		equal(t, "prompt tokens", whole.Usage.Prompt, 1+2*3+5)
		equal(t, "tokenizer's count", c.call("/tokenize", body).answer(t, 0).Count, whole.Usage.Prompt)

		body["stream"], body["stream_options"] = true, object{"include_usage": true, "continuous_usage_stats": true}
		e = c.call("/v1/chat/completions", body)
		contains(t, e.lines[0], `"delta":{"role":"assistant","content":""}`)
		equal(t, "streamed text", e.answer(t, 1).Choices[0].Delta.Content+e.answer(t, 2).Choices[0].Delta.Content, whole.Choices[0].Message.Content)
		for i := range 3 {
			equal(t, "running count", e.answer(t, i).Usage.Completion, i)
		}
	})
}

func TestPromptForms(t *testing.T) {
	onVirtualTime(t, fixedConfig(), func(t *testing.T, c *client) {
		ids := c.call("/tokenize", object{"prompt": " a\tb\n a "}).answer(t, 0).Tokens
		equal(t, "same word, same token", ids[1], ids[3])
		for _, prompt := range []any{"a b c", []string{"a b c"}, ids, [][]int{ids}} {
			equal(t, "prompt tokens", c.complete(object{"prompt": prompt}).answer(t, 0).Usage.Prompt, 4)
		}
		equal(t, "truncated", c.complete(object{"prompt": ids, "truncate_prompt_tokens": 2}).answer(t, 0).Usage.Prompt, 2)
		equal(t, "bare count", c.call("/tokenize", object{"prompt": "a b", "add_special_tokens": false}).answer(t, 0).Count, 2)
		equal(t, "default length", c.complete(object{"prompt": "a", "ignore_eos": true}).answer(t, 0).Usage.Completion, 16)
	})
}

func TestPredict(t *testing.T) {
	onVirtualTime(t, fixedConfig(), func(t *testing.T, c *client) {
		for _, body := range []object{
			{"instances": []any{"a b"}, "parameters": object{"max_tokens": 7, "ignore_eos": true}},
			{"instances": []any{forced(3, 7, 1, false)}},
		} {
			e := c.call("/v1/models/org/m:predict", body)
			equal(t, "words", len(strings.Fields(e.answer(t, 0).Predictions[0])), 7)
			equal(t, "latency", e.elapsed, 160*ms)
		}
		contains(t, c.call("/v1/models/org/m", nil).text(), `"ready":true`)
	})
}

func TestNaturalLengthsAreSeeded(t *testing.T) {
	reply := func(seed int64) (texts string) {
		config := fixedConfig()
		config.Seed = seed
		onVirtualTime(t, config, func(t *testing.T, c *client) {
			a := c.complete(object{"prompt": "a", "n": 8, "max_tokens": 64}).answer(t, 0)
			for _, choice := range a.Choices {
				equal(t, "finish reason", choice.FinishReason, "stop")
				texts += choice.Text + "\n"
			}
			equal(t, "usage", a.Usage.Completion, len(strings.Fields(texts)))
		})
		return texts
	}
	first, again, other := reply(1), reply(1), reply(2)
	equal(t, "same seed, same reply", first == again, true)
	equal(t, "other seed, same reply", first == other, false)
}

func TestRefusals(t *testing.T) {
	config := fixedConfig()
	config.MaxModelLen = 100
	onVirtualTime(t, config, func(t *testing.T, c *client) {
		equal(t, "status at the context's edge", c.complete(forced(90, 10, 1, false)).status, 200)
		for _, test := range []struct {
			path   string
			body   any
			status int
			want   string
		}{
			{"/v1/completions", forced(90, 11, 1, true), 400, "maximum context length is 100"},
			{"/v1/completions", forced(5, 1<<63-1, 1, true), 400, "maximum context length"},
			{"/v1/completions", forced(5, 0, 1, true), 400, "max_tokens"},
			{"/v1/completions", forced(5, 5, 0, true), 400, "n must"},
			{"/v1/completions", forced(5, 5, 129, true), 400, "n must"},
			{"/v1/completions", object{"prompt": []string{"a", "b"}}, 400, "one prompt"},
			{"/v1/completions", object{"prompt": "a", "model": "other"}, 404, "org/m"},
			{"/v1/completions", "text", 400, "not valid"},
			{"/v1/completions", object{"prompt": strings.Repeat("a", 16<<20)}, 413, "16 MiB"},
			{"/v1/chat/completions", object{}, 400, "message"},
			{"/tokenize", object{}, 400, "prompt or messages"},
			{"/v1/models/other:predict", object{"instances": []string{"a"}}, 404, "org/m"},
			{"/v1/models/org/m:predict", object{}, 400, "one instance"},
			{"/nothing", nil, 404, "not found"},
		} {
			e := c.call(test.path, test.body)
			equal(t, test.want+": status", e.status, test.status)
			equal(t, "mark", e.header.Get("X-Servebench-Simulated"), "fixed timings")
			contains(t, e.text(), test.want)
		}
		time.Sleep(time.Second) // net/http lingers after a body that was too large.
	})
}

func TestServerSaysThatItIsSimulated(t *testing.T) {
	config := pageConfig(t, "a6000")
	config.APIKey = "secret"
	onVirtualTime(t, config, func(t *testing.T, c *client) {
		equal(t, "health without a key", c.call("/health", nil).status, http.StatusOK)
		contains(t, c.call("/version", nil).text(), "servebench-sim")
		e := c.call("/v1/models", nil)
		equal(t, "status without a key", e.status, http.StatusUnauthorized)
		equal(t, "mark", e.header.Get("X-Servebench-Simulated"), "NVIDIA RTX A6000")
		c.key = "secret"
		contains(t, c.call("/v1/models", nil).text(),
			`"max_model_len":32768,"object":"model","owned_by":"servebench-sim","simulated":{"card":"a6000","count":1,"parameters":24000000000}`)
	})
}

func TestCloseBreaksOffRequests(t *testing.T) {
	hanging := fixedConfig()
	hanging.Faults = []Fault{{Kind: FaultHang}}
	for _, config := range []Config{fixedConfig(), pageConfig(t, "a100"), hanging} {
		onVirtualTime(t, config, func(t *testing.T, c *client) {
			time.AfterFunc(200*ms, c.server.Close)
			e := c.complete(forced(5, 100, 1, true))
			equal(t, "failed", e.err != nil, true)
			equal(t, "time", e.elapsed, 200*ms)
			equal(t, "health", c.call("/health", nil).status, http.StatusServiceUnavailable)
		})
	}
}
