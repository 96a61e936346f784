package workload

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed"
)

func TestATraceIsSlicedInItsOwnTimeAndThenSpedUp(t *testing.T) {
	path := save(t, "Timestamp,Request tokens,Response tokens\n100,10,1\n110,20,2\n114,30,3\n120,40,4\n")
	w, source := start(t, Spec{Trace: path, TraceStart: 10 * time.Second, TraceEnd: 20 * time.Second, TraceSpeed: 8}, wordServer)
	if got := w.Arrivals(); !slices.Equal(got, []time.Duration{0, 500 * time.Millisecond}) {
		t.Errorf("arrivals %v", got)
	}
	if input, output := w.Longest(); input != 30 || output != 3 {
		t.Errorf("the longest is %d and %d", input, output)
	}
	for index, want := range map[int]int{0: 2, 1: 3, 2: 2, 1001: 3, -1: 3} {
		if request := source("a", index); len(strings.Fields(request.Prompt)) != 10*want || request.MaxTokens != want {
			t.Errorf("request %d is %+v", index, request)
		}
	}
	if _, err := Load(Spec{Trace: path, TraceStart: time.Minute}); err == nil || !strings.Contains(err.Error(), "the last is at 20s") {
		t.Errorf("an empty slice gave %v", err)
	}
}

func TestEqualHashIDsAreASharedPrefix(t *testing.T) {
	vocabulary, _ := Calibrate(t.Context(), pickyTokenizer, true, 1)
	_, source := start(t, Spec{Trace: save(t, `{"timestamp": 0, "input_length": 1300, "output_length": 1, "hash_ids": [0, 1, 2]}
		{"timestamp": 0, "input_length": 1600, "output_length": 1, "hash_ids": [0, 1, 3, 4]}
		{"timestamp": 0, "input_length": 600, "output_length": 1, "hash_ids": [0]}`)}, SourceOptions{Vocabulary: vocabulary})
	for index, want := range []struct{ tokens, shared int }{{1300, 1300}, {1600, 1024}, {600, 512}, {1300, 31}} {
		prompt := source("a", index).Prompt
		tokens, _ := pickyTokenizer(t.Context(), prompt)
		if shared := 30 + sharedWords(prompt, source("a", 0).Prompt); tokens != want.tokens || shared != want.shared {
			t.Errorf("request %d has %d tokens and shares %d, want %v", index, tokens, shared, want)
		}
	}
}

// The expected figures were computed with Python's csv and json.
func TestPublicTraces(t *testing.T) {
	for name, want := range map[string]struct {
		rows, input, output int
		last                time.Duration
	}{
		"azure-2023-code.csv":                    {8819, 18059974, 245896, 3435948056 * time.Microsecond},
		"mooncake-conversation-first-1000.jsonl": {1000, 13732944, 349357, 330000 * time.Millisecond},
	} {
		w, source := start(t, Spec{Trace: filepath.Join(testbed.SharedData(t, "traces"), name)}, wordServer)
		arrivals, input, output := w.Arrivals(), 0, 0
		for index := range arrivals {
			request := source("a", index)
			input, output = input+1+strings.Count(request.Prompt, " "), output+request.MaxTokens
		}
		if last := arrivals[len(arrivals)-1]; len(arrivals) != want.rows || input != want.input || output != want.output || last != want.last {
			t.Errorf("%s: %d rows until %v, %d tokens in and %d out; want %v", name, len(arrivals), last, input, output, want)
		}
	}
}
