package loadgen_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

var forced = loadgen.Options{Stream: true, Forced: true}

func cleanStream() script {
	return script{100 * ms, text(0, "a"), 20 * ms, text(0, "é"), 40 * ms, text(0, "c"), 5 * ms, finish(0, "length"), usage(3), 5 * ms, done}
}

func (s script) rewritten(change func(string) string) script {
	changed := slices.Clone(s)
	for i, step := range changed {
		if text, ok := step.(string); ok {
			changed[i] = change(text)
		}
	}
	return changed
}

func TestSpellingsOfAStreamGiveTheSameFigures(t *testing.T) {
	forEachStream(t, checkSpellings)
}

func checkSpellings(t *testing.T, forced loadgen.Options) {
	clean := cleanStream().as(forced.API)
	replacing := func(old, with string) script {
		return clean.rewritten(func(s string) string { return strings.ReplaceAll(s, old, with) })
	}
	var byteByByte script
	for _, step := range clean {
		if text, ok := step.(string); ok {
			for i := range len(text) {
				byteByByte = append(byteByByte, text[i:i+1])
			}
		} else {
			byteByByte = append(byteByByte, step)
		}
	}
	for name, reply := range map[string]script{
		"LF":                        clean,
		"CRLF":                      replacing("\n", "\r\n"),
		"CR":                        replacing("\n", "\r"),
		"no space":                  replacing("data: ", "data:"),
		"comments":                  slices.Concat(script{": ping\n\n"}, replacing("data: ", ": ping\ndata: ")),
		"id and event lines":        replacing("data: ", "id: 7\nevent: message\nretry: 10\ndata: "),
		"multi-line data":           replacing(`":`, "\":\ndata: "),
		"split inside a character":  byteByByte,
		"a 1 MB event":              replacing(`"é"`, `"`+strings.Repeat("x", 1<<20)+`"`),
		"[DONE] as content":         replacing(`"é"`, `"data: [DONE]"`),
		"the word error as content": replacing(`"é"`, `"{\"error\":{\"message\":1}}"`),
		"a null error":              replacing(`data: {`, `data: {"error":null,`),
		"spaces in the JSON":        replacing(`":`, `" : `),
		"a byte order mark":         slices.Concat(script{"\ufeff"}, clean),
		"no [DONE]":                 clean[:len(clean)-1],
		"no last blank line":        slices.Concat(clean[:len(clean)-1], script{strings.TrimSpace(clean[len(clean)-1].(string))}),
		"a reset after the end":     slices.Concat(clean[:len(clean)-1], script{reset}),
		"left open after [DONE]":    slices.Concat(clean, script{time.Hour}),
		"an empty first event":      slices.Concat(script{text(0, ""), event(`{"choices":[]}`), "data:\n\n"}.as(forced.API), clean),
	} {
		t.Run(name, func(t *testing.T) {
			sample := exchange(t, reply, forced, 3)
			figures{0.1, 0.165, []float64{0.03}, 3, results.TokensFromUsage}.check(t, sample)
			if !slices.Equal(sample.GapsMicros, []int64{20000, 40000}) || *sample.InputTokens != 7 {
				t.Errorf("sample = %+v", sample)
			}
		})
	}
}

func TestWhatStopsTheTTFTClock(t *testing.T) {
	for delta, want := range map[string]float64{
		`{"role":"assistant"}`:                                                       0.3,
		`{"role":"assistant","content":""}`:                                          0.3,
		`{"content":null,"reasoning":null,"tool_calls":[]}`:                          0.3,
		`{"content":" "}`:                                                            0.1,
		`{"refusal":"no"}`:                                                           0.1,
		`{"audio":{"data":"UklG"}}`:                                                  0.1,
		`{"reasoning_details":[{"type":"reasoning.text","text":"hm"}]}`:              0.1,
		`{"reasoning_details":[{"type":"reasoning.encrypted","data":"gAAA"}]}`:       0.1,
		`{"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]}]}`: 0.1,
		`{"content":[{"type":"text","text":""}]}`:                                    0.3,
		`{"reasoning":"hm"}`:                                                         0.1,
		`{"content":"","reasoning_content":"hm"}`:                                    0.1,
		`{"tool_calls":[{"index":5,"function":{"name":"get"}}]}`:                     0.1,
	} {
		sample := exchange(t, script{
			100 * ms, event(`{"choices":[{"index":0,"delta":` + delta + `}]}`),
			200 * ms, event(`{"choices":[{"index":0,"delta":{"content":"x"},"finish_reason":"stop"}]}`), done,
		}, loadgen.Options{API: loadgen.Chat, Stream: true}, 9)
		near(t, delta, sample.TTFT, want, 1e-9)
	}
}

func TestSeveralTokensInAChunk(t *testing.T) {
	even := script{100 * ms, text(0, "abcd"), 40 * ms, text(0, "efgh"), 40 * ms, text(0, "ijkl"), finish(0, "length"), usage(12), done}
	figures{0.1, 0.18, []float64{0.01}, 12, results.TokensFromUsage}.check(t, exchange(t, even, forced, 12))

	counted := func(tokens int) string {
		return event(fmt.Sprintf(`{"choices":[{"index":0,"text":"x"}],"usage":{"completion_tokens":%d}}`, tokens))
	}
	uneven := script{100 * ms, counted(1), 40 * ms, counted(5), 40 * ms, counted(9), finish(0, "length"), usage(9), done}
	figures{0.1, 0.18, []float64{0.01}, 9, results.TokensFromUsage}.check(t, exchange(t, uneven, forced, 9))

	one := script{100 * ms, text(0, "abcd"), finish(0, "length"), usage(4), done}
	figures{0.1, 0.1, nil, 4, results.TokensFromUsage}.check(t, exchange(t, one, forced, 4))
}

func TestEightChoicesAllCount(t *testing.T) {
	// Choice i writes i+2 tokens, 10 ms apart: 44 in all.
	stream := func(ending func(choice, tokens int) string, last string) script {
		reply := script{90 * ms}
		for step := range 9 {
			reply = append(reply, 10*ms)
			for choice := max(0, step-1); choice < 8; choice++ {
				if reply = append(reply, text(choice, "x")); step == choice+1 {
					reply = append(reply, ending(choice, choice+2))
				}
			}
		}
		return append(reply, last+done)
	}
	for name, reply := range map[string]script{
		"vLLM":           stream(func(choice, _ int) string { return finish(choice, "stop") }, usage(44)),
		"llama.cpp chat": stream(func(choice, tokens int) string { return finish(choice, "stop") + usage(tokens) }, ""),
		"llama.cpp completions": stream(func(choice, tokens int) string {
			return event(fmt.Sprintf(`{"choices":[{"text":"","index":%d,"finish_reason":"stop"}],"usage":{"completion_tokens":%d}}`, choice, tokens))
		}, ""),
		"the sum on the last choice": stream(func(choice, _ int) string {
			if choice < 7 {
				return finish(choice, "stop")
			}
			return event(`{"choices":[{"index":7,"finish_reason":"stop"}],"usage":{"completion_tokens":44}}`)
		}, ""),
	} {
		t.Run(name, func(t *testing.T) {
			sample := exchange(t, reply, loadgen.Options{Stream: true, Choices: 8}, 64)
			figures{0.1, 0.18, slices.Repeat([]float64{0.01}, 8), 44, results.TokensFromUsage}.check(t, sample)
			if len(sample.GapsMicros) != 36 || slices.Min(sample.GapsMicros) != 10000 {
				t.Errorf("gaps must be within a choice: %v", sample.GapsMicros)
			}
		})
	}
}

// withTokenizer counts a text's letters as its tokens.
func withTokenizer(reply script) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", reply)
	mux.HandleFunc("/tokenize", func(w http.ResponseWriter, r *http.Request) {
		var question struct{ Content string }
		_ = json.NewDecoder(r.Body).Decode(&question)
		fmt.Fprintf(w, `{"count":%d}`, len(question.Content))
	})
	return mux
}

func TestWithoutUsageTheCountIsNotTheRequestedLength(t *testing.T) {
	natural := loadgen.Options{Stream: true}
	reply := script{100 * ms, text(0, "a\n"), 20 * ms, text(0, "c\n"), finish(0, "stop"), done}
	figures{0.1, 0.12, []float64{0.02}, 2, results.TokensFromChunks}.check(t, exchange(t, reply, natural, 64))
	figures{0.1, 0.12, []float64{0.01}, 4, results.TokensFromTokenizer}.check(t, exchange(t, withTokenizer(reply), natural, 64))
	zeros := slices.Insert(slices.Clone(reply), 5, any(usage(0)))
	figures{0.1, 0.12, []float64{0.02}, 2, results.TokensFromChunks}.check(t, exchange(t, zeros, natural, 64))

	if sample := exchange(t, script{`{"choices":[{"text":"abc","finish_reason":"stop"}]}`}, loadgen.Options{}, 64); !sample.OK() || sample.OutputTokens != nil {
		t.Errorf("an unstreamed reply without any count gave %+v", sample)
	}
}

func TestUnstreamedReplies(t *testing.T) {
	whole := func(reason, rest string) script {
		return script{100 * ms, `{"choices":[{"text":"abcd","index":0,"finish_reason":"length"},`, 50 * ms,
			`{"text":"ef","index":1,"finish_reason":"` + reason + `"}],` + rest + "}\n"}
	}
	pair := loadgen.Options{Choices: 2, Forced: true}
	both := figures{latency: 0.15, tokens: 8, source: results.TokensFromUsage}
	both.check(t, exchange(t, whole("length", `"usage":{"completion_tokens":8}`), pair, 4))
	const llamaCpp = `"usage":{"completion_tokens":4},"timings":{"predicted_n":4}`
	both.check(t, exchange(t, whole("length", llamaCpp), pair, 4))
	pair.Forced = false
	figures{latency: 0.15, tokens: 6, source: results.TokensFromTokenizer}.check(t, exchange(t, withTokenizer(whole("stop", llamaCpp)), pair, 4))
}

func TestFailuresByClass(t *testing.T) { forEachStream(t, checkFailures) }

func checkFailures(t *testing.T, forced loadgen.Options) {
	start := script{100 * ms, text(0, "a"), 100 * ms}
	after := func(steps ...any) script { return slices.Concat(start, steps) }
	for name, c := range map[string]struct {
		reply   script
		class   results.ErrorClass
		seconds float64
		detail  string
	}{
		"error object in a stream": {after(event(`{"error":{"message":"engine died"}}`), done), results.ClassErrorBody, 0.2, "engine died"},
		"error after the finish":   {after(finish(0, "length"), usage(3), event(`{"error":"late"}`), done), results.ClassErrorBody, 0.2, "late"},
		"error event":              {after("event: error\ndata: overloaded\n\n"), results.ClassErrorBody, 0.2, "overloaded"},
		"error field":              {after("error: {\"message\":\"no slot\"}\n\n"), results.ClassErrorBody, 0.2, "no slot"},
		"bare error in a stream":   {after(`{"error":{"message":"upstream"}}`), results.ClassErrorBody, 0.2, "upstream"},
		"aborted choice":           {after(finish(0, "abort"), done), results.ClassErrorBody, 0.2, "abort"},
		"error as the whole body":  {script{`{"object":"error","message":"old style"}`}, results.ClassErrorBody, 0, "old style"},
		"early clean end":          {start, results.ClassTruncated, 0.2, "without a finish reason"},
		"end inside an event":      {after(`data: {"choices":[{"te`), results.ClassTruncated, 0.2, "middle of an event"},
		"empty body":               {script{}, results.ClassEmpty, 0, "no output"},
		"only [DONE]":              {script{done}, results.ClassEmpty, 0, "no output"},
		"another API's JSON":       {script{`{"status":"ok"}`}, results.ClassEmpty, 0, "no output"},
		"HTML":                     {script{"<html>\n<h1>Log in</h1></html>"}, results.ClassMalformed, 0, "<html>"},
		"broken JSON":              {after(event(`{"choices":[{"text":"a`), done), results.ClassMalformed, 0.2, "other than a reply"},
		"hang before the headers":  {script{time.Hour}, results.ClassTimeout, 10, "timeout"},
		"hang after the headers":   {after(time.Hour), results.ClassTimeout, 10, "timeout"},
		"reset before the headers": {script{reset}, results.ClassReset, 0, "closed the connection"},
		"reset in mid-stream":      {after(reset), results.ClassReset, 0.2, "closed the connection"},
		"429":                      {script{429, "slow down"}, results.ClassRateLimited, 0, "HTTP 429: slow down"},
		"503":                      {script{50 * ms, 503, "\x1b[31mdown\n"}, results.ClassServer, 0.05, "HTTP 503: [31mdown"},
		"401":                      {script{401}, results.ClassAuth, 0, "Unauthorized"},
		"redirect":                 {script{307}, results.ClassRejected, 0, "redirected"},
		"prompt too long":          {script{400, `{"error":{"message":"This model's maximum context length is 512"}}`}, results.ClassContextLength, 0, "512"},
		"short by usage":           {after(finish(0, "length"), usage(1), done), results.ClassWrongLength, 0.2, "1 tokens where 3"},
		"short without usage":      {after(finish(0, "stop"), done), results.ClassWrongLength, 0.2, "stopped before"},
		"an event past the limit":  {script{"data: " + strings.Repeat("x", 17<<20), time.Hour}, results.ClassTooLarge, 0, "16 MB"},
		"a body past the limit":    {script{"{" + strings.Repeat(" ", 17<<20), time.Hour}, results.ClassTooLarge, 0, "16 MB"},
	} {
		t.Run(name, func(t *testing.T) {
			sample := exchange(t, c.reply.as(forced.API), forced, 3)
			if sample.Error != c.class || !strings.Contains(sample.Detail, c.detail) {
				t.Errorf("got %q (%s), want %s (%s)", sample.Error, sample.Detail, c.class, c.detail)
			}
			near(t, "time to the failure", &sample.Latency, c.seconds, 1e-9)
		})
	}
}

func TestMissingChoicesFail(t *testing.T) {
	pair := loadgen.Options{Stream: true, Choices: 2}
	if sample := exchange(t, script{text(0, "a"), finish(0, "stop"), done}, pair, 3); sample.Error != results.ClassWrongLength {
		t.Errorf("a server that ignores n gave %+v", sample)
	}
	if sample := exchange(t, script{text(0, "a"), text(1, "b"), finish(0, "stop")}, pair, 3); sample.Error != results.ClassTruncated {
		t.Errorf("an unfinished choice gave %+v", sample)
	}
}

func TestEmptyReplyWithAFinishReasonSucceeds(t *testing.T) {
	sample := exchange(t, script{100 * ms, finish(0, "stop"), usage(1), 50 * ms, done}, loadgen.Options{Stream: true}, 3)
	figures{ttft: 0.1, latency: 0.1, tokens: 1, source: results.TokensFromUsage}.check(t, sample)
	if !sample.Marked(results.MarkNoOutput) {
		t.Errorf("marks = %v", sample.Marks)
	}
}
