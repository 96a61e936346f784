package fidelity

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// counter is a model whose tokens are bytes. It predicts the last token plus one at 0.8, and plus two at 0.1.
// A damaged one swaps the two after every fourth token.
type counter struct {
	damaged, sglang, silent bool
	offset                  int
	// budget, if set, is how many more requests are answered.
	budget   *int
	requests int
}

func (c *counter) Post(_ context.Context, route string, body, reply any) error {
	if c.requests++; c.budget != nil {
		if *c.budget--; *c.budget < 0 {
			return &loadgen.Failure{Class: results.ClassConnect, Detail: "connection refused"}
		}
	}
	asked, answer := body.(object), object{}
	switch route {
	case "/tokenize":
		var ids []int
		for _, b := range []byte(asked["prompt"].(string)) {
			ids = append(ids, int(b)+c.offset)
		}
		answer["tokens"] = ids
	case "/generate":
		var chosen, top []any
		c.generate(asked["input_ids"].([]int), asked["sampling_params"].(object)["max_new_tokens"].(int), func(first, second int) {
			chosen, top = append(chosen, []any{math.Log(0.8), first, nil}), append(top, [][]any{{math.Log(0.8), first, nil}, {math.Log(0.1), second, nil}})
		})
		answer = object{"text": "x", "meta_info": object{"output_token_logprobs": chosen, "output_top_logprobs": top}}
	default:
		name := map[bool]string{false: "token_id:%d", true: "word%d"}[c.sglang]
		var tokens, chosen, top []any
		c.generate(asked["prompt"].([]int), asked["max_tokens"].(int), func(first, second int) {
			tokens, chosen = append(tokens, fmt.Sprintf(name, first)), append(chosen, math.Log(0.8))
			top = append(top, object{fmt.Sprintf(name, first): math.Log(0.8), fmt.Sprintf(name, second): math.Log(0.1)})
		})
		choice := object{"text": "x", "logprobs": object{"tokens": tokens, "token_logprobs": chosen, "top_logprobs": top}}
		if c.silent {
			choice["logprobs"] = nil
		}
		answer["choices"] = []any{choice}
	}
	data, _ := json.Marshal(answer)
	return json.Unmarshal(data, reply)
}

func (c *counter) generate(prefix []int, tokens int, emit func(first, second int)) {
	for last := prefix[len(prefix)-1]; tokens > 0; tokens-- {
		first, second := last+1, last+2
		if c.damaged && last%4 == 0 {
			first, second = second, first
		}
		emit(first, second)
		last = first
	}
}

func recorded(t *testing.T, baseline *counter) (reference, progress string) {
	t.Helper()
	reference, progress = filepath.Join(t.TempDir(), "reference"), filepath.Join(t.TempDir(), "progress")
	must(t, Record(t.Context(), Side{Server: baseline}, reference, Options{Prompts: strings.Fields("a b c d e f a"), Tokens: 12}))
	return reference, progress
}

func TestOneDisagreementCountsOnce(t *testing.T) {
	for _, sglang := range []bool{false, true} {
		reference, progress := recorded(t, &counter{sglang: sglang})
		f, err := Compare(t.Context(), Side{Server: &counter{damaged: true, sglang: sglang}}, reference, progress, Options{})
		must(t, err)
		// A quarter of the positions fall from 0.8 to 0.1.
		if want := math.Log(8) / 4; f.Positions != 72 || *f.Agreement != 0.75 || math.Abs(*f.LogprobDiff+want) > 1e-9 || math.Abs(*f.LogprobAbsDiff-want) > 1e-9 {
			t.Errorf("%d positions, agreement %v, difference %v and %v", f.Positions, *f.Agreement, *f.LogprobDiff, *f.LogprobAbsDiff)
		}
	}
}

func TestWhatCannotBeComparedGivesNoFigure(t *testing.T) {
	for want, candidate := range map[string]*counter{"tokenizer is not the reference's": {offset: 1}, "no log-probabilities": {silent: true}} {
		reference, progress := recorded(t, &counter{})
		if f, err := Compare(t.Context(), Side{Server: candidate}, reference, progress, Options{}); err == nil || !strings.Contains(err.Error(), want) || f.Agreement != nil {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAComparisonResumes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reference, progress := recorded(t, &counter{})
		if _, err := Compare(t.Context(), Side{Server: &counter{budget: new(2 + 2*4)}}, reference, progress, Options{}); err == nil || !strings.Contains(err.Error(), "4 of 6 prompts are kept") {
			t.Fatalf("got %v", err)
		}
		kept, err := os.ReadFile(progress)
		must(t, err)
		must(t, os.WriteFile(progress, append(kept, `{"index":5,"ite`...), 0o600))
		again := &counter{}
		f, err := Compare(t.Context(), Side{Server: again}, reference, progress, Options{})
		must(t, err)
		if *f.Agreement != 1 || again.requests != 2+2*2 {
			t.Errorf("agreement %v after %d more requests", *f.Agreement, again.requests)
		}
	})
}

// SciPy's binomtest(k, 20).proportion_ci() gives these.
func TestSharesOfSinglePositionsAreClopperPearson(t *testing.T) {
	for hits, want := range map[int][2]float64{20: {0.83157, 1}, 5: {0.08657, 0.49105}} {
		all := make(clusters, 20)
		for i := range all {
			all[i] = cluster{float64(min(max(hits-i, 0), 1)), 1}
		}
		if _, got := all.share(); math.Abs(got[0]-want[0]) > 1e-4 || math.Abs(got[1]-want[1]) > 1e-4 {
			t.Errorf("%d of 20: got %v, want %v", hits, *got, want)
		}
	}
}

func TestLoops(t *testing.T) {
	for text, want := range map[string]bool{"xyzabcdabcdabcd": true, "xaaaaaaaaaaaa": true, "xyzwabababab": false, "abcdabcdabcdx": false, "xyzwvabcdeabcde": false} {
		var r reply
		for _, letter := range text {
			r.IDs = append(r.IDs, int(letter))
		}
		if r.loops() != want {
			t.Errorf("%s: got %v", text, !want)
		}
	}
}
