package fidelity

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// counter is a model whose tokens are bytes. It predicts the last token plus one at 0.8, and plus two at 0.1.
// A damaged one swaps the two after every fourth token.
type counter struct {
	damaged, sglang, silent, noTokenizer bool
	// rewrite, if set, changes each position's chosen token and listed probabilities. forced is -1 without a bias.
	rewrite func(s step, forced int) step
	offset  int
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
	text, isText := asked["prompt"].(string)
	switch {
	case route == "/tokenize" && c.noTokenizer:
		return &loadgen.Failure{Class: results.ClassRejected, Status: 404}
	case isText:
		var ids []int
		for _, b := range []byte(text) {
			ids = append(ids, int(b)+c.offset)
		}
		if route == "/tokenize" {
			answer["tokens"] = ids
		} else if asked["return_token_ids"] == true {
			answer["choices"] = []any{object{"prompt_token_ids": ids}}
		}
	case route == "/generate":
		var chosen, top []any
		c.generate(asked["input_ids"].([]int), asked["sampling_params"].(object)["max_new_tokens"].(int), func(first, second int) {
			chosen, top = append(chosen, []any{math.Log(0.8), first, nil}), append(top, [][]any{{math.Log(0.8), first, nil}, {math.Log(0.1), second, nil}})
		})
		answer = object{"text": "x", "meta_info": object{"output_token_logprobs": chosen, "output_top_logprobs": top}}
	default:
		name := map[bool]string{false: "token_id:%d", true: "word%d"}[c.sglang]
		var tokens, chosen, top []any
		c.generate(asked["prompt"].([]int), asked["max_tokens"].(int), func(first, second int) {
			s, listed := step{first, math.Log(0.8), map[int]float64{first: math.Log(0.8), second: math.Log(0.1)}}, object{}
			if c.rewrite != nil {
				s = c.rewrite(s, forcedIn(asked))
			}
			for id, value := range s.top {
				listed[fmt.Sprintf(name, id)] = value
			}
			tokens, chosen, top = append(tokens, fmt.Sprintf(name, s.id)), append(chosen, s.logprob), append(top, listed)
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

func forcedIn(asked object) int {
	bias, _ := asked["logit_bias"].(object)
	for name := range bias {
		id, _ := strconv.Atoi(name)
		return id
	}
	return -1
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
	for want, candidate := range map[string]*counter{
		"tokenizer is not the reference's": {offset: 1},
		"no log-probabilities":             {silent: true},
		"reports logits":                   {rewrite: func(s step, _ int) step { return step{s.id, 17, map[int]float64{s.id: 17, s.id + 1: 15}} }},
		"probabilities after sampling":     {rewrite: func(s step, _ int) step { return step{s.id, 0, map[int]float64{s.id: 0, s.id + 1: -9999}} }},
		"did not choose its likeliest":     {rewrite: func(s step, _ int) step { return step{s.id + 1, s.top[s.id+1], s.top} }},
	} {
		reference, progress := recorded(t, &counter{})
		if f, err := Compare(t.Context(), Side{Server: candidate}, reference, progress, Options{}); err == nil || !strings.Contains(err.Error(), want) || f.Agreement != nil {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestATokenThatIsNotListedIsForcedOrElseBounded(t *testing.T) {
	for name, c := range map[string]struct {
		whenForced func(forced int, unbiased step) step
		chance     float64
		bounded    int
	}{
		"the server reports what came before the bias": {func(forced int, s step) step { return step{forced, math.Log(0.001), s.top} }, 0.001, 0},
		"it reports what came after":                   {func(forced int, s step) step { return step{forced, 0, map[int]float64{forced: 0, s.id: -90}} }, 0.05, 72},
		"it ignores the bias":                          {func(_ int, s step) step { return s }, 0.05, 72},
	} {
		candidate := &counter{rewrite: func(_ step, forced int) step {
			s := step{1000, math.Log(0.9), map[int]float64{1000: math.Log(0.9), 1001: math.Log(0.05)}}
			if forced >= 0 {
				return c.whenForced(forced, s)
			}
			return s
		}}
		reference, progress := recorded(t, &counter{})
		f, err := Compare(t.Context(), Side{Server: candidate}, reference, progress, Options{})
		must(t, err)
		warned := strings.Contains(strings.Join(f.Warnings, " "), "understated")
		if f.BoundedPositions != c.bounded || warned != (c.bounded > 0) || *f.Agreement != 0 || math.Abs(*f.LogprobDiff-math.Log(c.chance/0.8)) > 1e-9 {
			t.Errorf("%s: %d bounded, agreement %v, difference %v, warnings %q", name, f.BoundedPositions, *f.Agreement, *f.LogprobDiff, f.Warnings)
		}
	}
}

func TestAServerWithoutATokenizerRouteGivesIDsWithACompletion(t *testing.T) {
	reference, progress := recorded(t, &counter{})
	f, err := Compare(t.Context(), Side{Server: &counter{damaged: true, noTokenizer: true}}, reference, progress, Options{})
	must(t, err)
	if f.Positions != 72 || *f.Agreement != 0.75 {
		t.Errorf("%d positions, agreement %v", f.Positions, *f.Agreement)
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
