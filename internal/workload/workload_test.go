package workload

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/loadgen"
)

func save(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// textOf joins all that a request holds.
func textOf(request loadgen.Request) string {
	text := request.Prompt
	for _, message := range request.Messages {
		text += message.Content + " "
	}
	return text
}

// countWords is a tokenizer of one token a word.
func countWords(_ context.Context, request loadgen.Request) (int, error) {
	return len(strings.Fields(textOf(request))), nil
}

var wordServer = SourceOptions{Vocabulary: Vocabulary{words: commonWords, overhead: 1, tokensPerWord: 1}, Count: countWords}

func start(t *testing.T, spec Spec, options SourceOptions) (*Workload, loadgen.Source) {
	t.Helper()
	w, err := Load(spec)
	if err != nil {
		t.Fatal(err)
	}
	source, err := w.Source(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return w, source
}

func wantNote(t *testing.T, w *Workload, want string) {
	t.Helper()
	if notes := strings.Join(w.Notes(), "\n"); !strings.Contains(notes, want) {
		t.Errorf("the notes %q lack %q", notes, want)
	}
}

func TestPromptsRepeatOnlyWhenAsked(t *testing.T) {
	for name, spec := range map[string]Spec{
		"synthetic":       {InputTokens: 200, OutputTokens: 1},
		"dataset":         {InputTokens: 200, OutputTokens: 1, Dataset: save(t, "a b\nc d\n")},
		"trace":           {Trace: save(t, "Timestamp,Request tokens,Response tokens\n0,20,1\n1,30,1\n")},
		"trace of blocks": {Trace: save(t, `{"timestamp": 0, "input_length": 20, "output_length": 1, "hash_ids": [4]}`)},
	} {
		for _, spec.ReusePrompts = range []bool{false, true} {
			const requests = 500 // the files wrap round many times
			beginnings, firstPoint := map[string]bool{}, map[int]string{}
			for spec.Salt = 1; spec.Salt <= 2; spec.Salt++ {
				_, source := start(t, spec, wordServer)
				for _, series := range []string{"batch-1", "batch-2"} {
					for index := range requests {
						prompt := source(series, index).Prompt
						words := strings.Fields(prompt)
						beginnings[strings.Join(words[:min(9, len(words))], " ")] = true
						if firstPoint[index] == "" {
							firstPoint[index] = prompt
						}
						if prompt != source(series, index).Prompt || spec.ReusePrompts && prompt != firstPoint[index] {
							t.Fatalf("%s: request %d of %s changed", name, index, series)
						}
					}
				}
			}
			if !spec.ReusePrompts && len(beginnings) != 4*requests {
				t.Errorf("%s: %d distinct beginnings of %d", name, len(beginnings), 4*requests)
			}
		}
	}
}

func TestSettingsThatWouldBeIgnoredAreRefused(t *testing.T) {
	for want, spec := range map[string]Spec{
		"not both":                  {Trace: "t", Dataset: "d"},
		"a trace sets its own":      {Trace: "t", Turns: 2},
		"--trace-speed":             {Trace: "t", TraceSpeed: -1},
		"must be at least 1":        {InputTokens: 1},
		"must be from 0 to 1":       {InputTokens: 9, OutputTokens: 1, OutputSpread: 20},
		"leave out --input-spread":  {InputTokens: 9, OutputTokens: 1, InputSpread: 0.1, Dataset: "d"},
		"the shortest has 50 token": {InputTokens: 100, OutputTokens: 1, InputSpread: 0.5, SharedPrefix: 50},
	} {
		if _, err := Load(spec); !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
