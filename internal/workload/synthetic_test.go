package workload

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"
)

// pickyTokenizer has a template of 30 tokens, and splits words of over seven letters in two.
func pickyTokenizer(_ context.Context, prompt string) (int, error) {
	tokens := 30
	for word := range strings.FieldsSeq(prompt) {
		tokens += 1 + len(word)/8
	}
	return tokens, nil
}

func TestPromptsHaveTheExactLength(t *testing.T) {
	vocabulary, err := Calibrate(t.Context(), pickyTokenizer, true, 1)
	if err != nil {
		t.Fatal(err)
	}
	for _, spec := range []Spec{{InputTokens: 32}, {InputTokens: 40}, {InputTokens: 1024}, {InputTokens: 1024, SharedPrefix: 1000}} {
		spec.OutputTokens = 9
		_, source := start(t, spec, SourceOptions{Vocabulary: vocabulary})
		for index := range 20 {
			request := source("a", index)
			if got, _ := pickyTokenizer(t.Context(), request.Prompt); got != spec.InputTokens || request.MaxTokens != 9 {
				t.Fatalf("%d tokens, want %d", got, spec.InputTokens)
			}
		}
	}
}

func TestPromptsThatAreTooShortAreNoted(t *testing.T) {
	vocabulary, _ := Calibrate(t.Context(), pickyTokenizer, true, 1)
	for tokens, want := range map[int]string{20: "sent longer", 33: "some will repeat"} {
		w, _ := start(t, Spec{InputTokens: tokens, OutputTokens: 1}, SourceOptions{Vocabulary: vocabulary})
		wantNote(t, w, want)
	}
}

func TestTwoCountsGetTheMeanLengthRight(t *testing.T) {
	counts := 0
	vocabulary, _ := Calibrate(t.Context(), func(ctx context.Context, prompt string) (int, error) {
		counts++
		return pickyTokenizer(ctx, prompt)
	}, false, 1)
	_, source := start(t, Spec{InputTokens: 1000, OutputTokens: 1}, SourceOptions{Vocabulary: vocabulary})
	total := 0
	for index := range 100 {
		tokens, _ := pickyTokenizer(t.Context(), source("a", index).Prompt)
		total += tokens
	}
	if counts != 2 || total < 99_500 || total > 100_500 {
		t.Errorf("%d counts, %d tokens in 100 prompts", counts, total)
	}
}

func TestOnlyTheSaltDiffersBetweenRuns(t *testing.T) {
	_, first := start(t, Spec{InputTokens: 40, OutputTokens: 1, Salt: 1}, wordServer)
	_, second := start(t, Spec{InputTokens: 40, OutputTokens: 1, Salt: 2}, wordServer)
	a, b := strings.Fields(first("a", 3).Prompt), strings.Fields(second("a", 3).Prompt)
	if slices.Equal(a[:9], b[:9]) || !slices.Equal(a[9:], b[9:]) {
		t.Errorf("got %v and %v", a, b)
	}
}

func TestSpreadLengthsAreEvenAndTheSameAtEveryPoint(t *testing.T) {
	w, source := start(t, Spec{InputTokens: 50, InputSpread: 0.2, OutputTokens: 10, OutputSpread: 0.5}, wordServer)
	inputs, outputs := map[int]int{}, map[int]int{}
	for index := range 4200 {
		a, b := source("a", index), source("b", index)
		length := len(strings.Fields(a.Prompt))
		if length != len(strings.Fields(b.Prompt)) || a.MaxTokens != b.MaxTokens {
			t.Fatalf("request %d has other lengths at another point", index)
		}
		inputs[length]++
		outputs[a.MaxTokens]++
	}
	for length := 40; length <= 60; length++ {
		if inputs[length] < 150 || inputs[length] > 250 {
			t.Errorf("%d prompts of %d tokens, want about 200", inputs[length], length)
		}
	}
	if input, output := w.Longest(); len(inputs) != 21 || len(outputs) != 11 || outputs[5] == 0 || outputs[15] == 0 || input != 60 || output != 15 {
		t.Errorf("inputs %v, outputs %v, longest %d and %d", inputs, outputs, input, output)
	}
}

func sharedWords(a, b string) int {
	first, second, shared := strings.Fields(a), strings.Fields(b), 0
	for shared < min(len(first), len(second)) && first[shared] == second[shared] {
		shared++
	}
	return shared
}

func TestThePrefixIsSharedWithinARunOnly(t *testing.T) {
	_, source := start(t, Spec{InputTokens: 100, OutputTokens: 1, SharedPrefix: 60, Salt: 1}, wordServer)
	_, nextRun := start(t, Spec{InputTokens: 100, OutputTokens: 1, SharedPrefix: 60, Salt: 2}, wordServer)
	first := source("a", 0).Prompt
	if within, across := sharedWords(first, source("b", 1).Prompt), sharedWords(first, nextRun("a", 0).Prompt); within != 60 || across != 1 {
		t.Errorf("%d words shared within a run, %d across runs", within, across)
	}
}

func TestSyntheticConversationsGrowByReplyAndTurn(t *testing.T) {
	for _, chat := range []bool{false, true} {
		options := wordServer
		options.Chat = chat
		w, source := start(t, Spec{InputTokens: 20, OutputTokens: 3, Turns: 3, ThinkTime: 2 * time.Second}, options)
		request := source("a", 0)
		for _, want := range []int{43, 66} {
			next, think := request.Next(" x y z")
			if got, _ := countWords(t.Context(), next); got != want || !request.KeepText || think < time.Second || think > 3*time.Second ||
				!strings.HasPrefix(textOf(next), textOf(request)+" x y z") {
				t.Errorf("chat %t: %d tokens after %v, want %d: %q", chat, got, think, want, textOf(next))
			}
			request = next
		}
		if longest, _ := w.Longest(); request.Next != nil || longest < 66 || chat && request.Messages[3].Role != "assistant" {
			t.Errorf("chat %t: longest %d, last request %+v", chat, longest, request)
		}
	}
}
