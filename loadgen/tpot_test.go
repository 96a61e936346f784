package loadgen_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

func delta(fields string) string { return event(`{"choices":[{"index":0,"delta":{` + fields + `}}]}`) }

func runningAt(tokens int, fields string) string {
	return event(fmt.Sprintf(`{"choices":[{"index":0,"delta":{%s}}],"usage":{"prompt_tokens":7,"completion_tokens":%d}}`, fields, tokens))
}

func closing(counts string) string {
	return finish(0, "length") + event(`{"choices":[],"usage":{"prompt_tokens":7,`+counts+`}}`) + done
}

// made is a model that makes 12 tokens, the first at 100 ms and then one each 30 ms. say gives what is sent after each.
func made(say func(token int) string, end string) script {
	reply := script{70 * ms}
	for token := 1; token <= 12; token++ {
		reply = append(reply, 30*ms, say(token))
	}
	return append(reply, end)
}

// then sends one event for each of the first tokens, and another for each of the rest.
func then(count int, first, rest string) func(int) string {
	return func(token int) string {
		if token <= count {
			return first
		}
		return rest
	}
}

// sentAfter holds the tokens back until one of those numbers.
func sentAfter(release func(held, sent int) string, numbers ...int) func(int) string {
	return func(token int) string {
		i := slices.Index(numbers, token)
		if i < 0 {
			return ""
		}
		return release(token-append([]int{0}, numbers...)[i], token)
	}
}

func TestEveryFormOfTheSameWorkGivesItsTokenTime(t *testing.T) {
	word, thought, all := delta(`"content":" ab"`), delta(`"reasoning":" hm"`), closing(`"completion_tokens":12`)
	reasoned := func(completion int, more string) string {
		return closing(fmt.Sprintf(`"completion_tokens":%d,"completion_tokens_details":{"reasoning_tokens":8}%s`, completion, more))
	}
	joined := func(held, _ int) string { return text(0, strings.Repeat(" ab", held)) }
	apart := func(held, _ int) string { return strings.Repeat(word, held) }
	estimated := []results.Mark{results.MarkEstimatedTPOT}
	for name, c := range map[string]struct {
		reply script
		ttft  float64
		gaps  int
		marks []results.Mark
	}{
		"text":                      {made(then(12, word, ""), all), 0.1, 11, nil},
		"a tail without text":       {made(then(5, word, text(0, "")), all), 0.1, 11, nil},
		"a tail of empty deltas":    {made(then(5, word, delta("")), all), 0.1, 11, nil},
		"a start without text":      {made(then(3, text(0, ""), word), all), 0.1, 11, nil},
		"no text after the role":    {slices.Concat(script{delta(`"role":"assistant"`)}, made(then(12, delta(`"content":""`), ""), all)), 0.1, 11, nil},
		"a finish that is a token":  {made(then(11, word, ""), all), 0.1, 11, nil},
		"heartbeats between tokens": {made(then(12, word+delta(""), ""), all), 0.1, 11, nil},
		"only running counts":       {made(func(n int) string { return runningAt(n, "") }, all), 0.1, 11, nil},
		"a count on the role":       {slices.Concat(script{runningAt(1, `"role":"assistant"`)}, made(then(12, word, ""), all)), 0.1, 11, nil},
		"a tool call that is counted": {made(sentAfter(func(_, sent int) string {
			return runningAt(sent, `"tool_calls":[{"function":{"name":"f"}}]`)
		}, 9, 12), all), 0.34, 1, nil},
		"an index that counts tokens":   {made(func(n int) string { return text(n, " ab") }, all), 0.1, 11, nil},
		"hidden reasoning":              {made(then(8, "", word), reasoned(12, "")), 0.34, 3, nil},
		"hidden reasoning, apart":       {made(then(8, "", word), reasoned(4, "")), 0.34, 3, nil},
		"reasoning":                     {made(then(8, thought, word), reasoned(12, `,"total_tokens":19`)), 0.1, 11, nil},
		"reasoning in the text":         {made(then(12, word, ""), reasoned(12, "")), 0.1, 11, nil},
		"reasoning, apart":              {made(then(8, thought, word), reasoned(4, `,"total_tokens":19`)), 0.1, 11, nil},
		"reasoning only in the total":   {made(then(8, thought, word), closing(`"completion_tokens":4,"total_tokens":19`)), 0.1, 11, nil},
		"reasoning that is not counted": {made(then(8, thought, word), closing(`"completion_tokens":4,"total_tokens":11`)), 0.1, 11, nil},
		"a little reasoning, apart": {made(then(2, thought, word),
			closing(`"completion_tokens":10,"completion_tokens_details":{"reasoning_tokens":2}`)), 0.1, 11, nil},
		"a summary of the reasoning": {made(func(n int) string {
			return then(7, "", then(8, thought, word)(n))(n)
		}, reasoned(12, "")), 0.31, 4, nil},
		"a first token, then bundles": {made(sentAfter(joined, 1, 5, 10, 12), all), 0.1, 3, estimated},
		"a bundle, then tokens":       {made(sentAfter(joined, 9, 10, 11, 12), all), 0.34, 3, estimated},
		"heartbeats between bundles": {made(func(n int) string {
			return sentAfter(joined, 1, 7, 12)(n) + map[int]string{3: delta("")}[n]
		}, all), 0.1, 2, estimated},
		"steps of three events": {made(sentAfter(apart, 3, 6, 9, 12), all), 0.16, 11, estimated},
		"a tail without events": {made(then(4, word, ""), all), 0.1, 3, estimated},
	} {
		t.Run(name, func(t *testing.T) {
			sample := exchange(t, c.reply, forced, 12)
			figures{c.ttft, 0.43, []float64{0.03}, 12, results.TokensFromUsage}.check(t, sample)
			if len(sample.GapsMicros) != c.gaps || !slices.Equal(sample.Marks, c.marks) {
				t.Errorf("gaps %v and marks %v", sample.GapsMicros, sample.Marks)
			}
		})
	}
}

func TestAStreamThatHidesItsTokenTimeGivesNone(t *testing.T) {
	word, all := delta(`"content":" ab"`), closing(`"completion_tokens":12`)
	apart := func(held, _ int) string { return strings.Repeat(word, held) }
	held, hidden := []results.Mark{results.MarkHeld, results.MarkNoTPOT}, []results.Mark{results.MarkNoTPOT}
	for name, c := range map[string]struct {
		reply script
		marks []results.Mark
	}{
		"held to the end":        {made(sentAfter(apart, 12), all), held},
		"held in two bursts":     {made(sentAfter(apart, 7, 12), all), held},
		"let go write by write":  {slices.Concat(script{430 * ms}, slices.Repeat(script{word, 80 * time.Microsecond}, 12), script{all}), held},
		"one chunk":              {made(then(11, "", text(0, strings.Repeat(" ab", 12))), all), hidden},
		"more tokens than bytes": {made(then(10, "", word), all), hidden},
		"only hidden reasoning":  {made(then(12, "", ""), all), []results.Mark{results.MarkNoTPOT, results.MarkNoOutput}},
	} {
		sample := exchange(t, c.reply, forced, 12)
		if !sample.OK() || sample.TPOT != nil || !slices.Equal(sample.Marks, c.marks) || sample.Marked(results.MarkHeld) && sample.GapsMicros != nil {
			t.Errorf("%s: %+v", name, sample)
		}
	}
}

func TestASecondChoiceIsNotTakenForATokenIndex(t *testing.T) {
	for _, reply := range []script{
		{text(0, "a"), text(1, "b"), text(0, "c"), done},
		{text(0, "a"), finish(0, "stop"), text(1, "b"), done},
	} {
		if sample := exchange(t, reply, loadgen.Options{Stream: true}, 3); sample.Error != results.ClassMalformed {
			t.Errorf("sample = %+v", sample)
		}
	}
}

func TestToolCallsAreCountedByTheirText(t *testing.T) {
	call := delta(`"tool_calls":[{"id":"call-1","function":{"name":"go","arguments":"abcd"}}]`)
	reply, natural := script{100 * ms, call, 60 * ms, call, finish(0, "tool_calls"), done}, loadgen.Options{Stream: true}
	figures{0.1, 0.16, []float64{0.06}, 2, results.TokensFromChunks}.check(t, exchange(t, reply, natural, 64))
	figures{0.1, 0.16, []float64{0.01}, 12, results.TokensFromTokenizer}.check(t, exchange(t, withTokenizer(reply), natural, 64))
}

func TestTextsAndMarksOfAReply(t *testing.T) {
	next := func(string) (loadgen.Request, time.Duration) { return loadgen.Request{}, 0 }
	for name, c := range map[string]struct {
		request loadgen.Request
		fields  string
		text    string
		marks   []results.Mark
	}{
		"parts": {loadgen.Request{}, `"content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]},` +
			`{"type":"text","text":"a\n"},{"type":"text","text":"b"}]`, "a\nb", nil},
		"only reasoning":   {loadgen.Request{Next: next}, `"reasoning":"hm"`, "", []results.Mark{results.MarkNoAnswer}},
		"many words":       {loadgen.Request{Prompt: strings.Repeat("word ", 30)}, `"content":"a"`, "a", []results.Mark{results.MarkPromptCut}},
		"a known length":   {loadgen.Request{Prompt: "言葉", InputTokens: 30}, `"content":"a"`, "a", []results.Mark{results.MarkPromptCut}},
		"nearly that many": {loadgen.Request{InputTokens: 9}, `"content":"a"`, "a", nil},
	} {
		c.request.KeepText = true
		reply := newClient(t, script{delta(c.fields), finish(0, "stop"), usage(1), done}, loadgen.Options{}).Send(t.Context(), c.request)
		if diff := cmp.Diff([]string{c.text}, reply.Texts) + cmp.Diff(c.marks, reply.Sample.Marks, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	long := made(then(12, text(0, "a"), ""), closing(`"completion_tokens":12`))
	if sample := exchange(t, long, loadgen.Options{Stream: true}, 4); !sample.OK() || !sample.Marked(results.MarkTooLong) {
		t.Errorf("12 tokens for 4 gave %+v", sample)
	}
}
