package workload

import (
	"context"
	"strings"
	"testing"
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
	for _, length := range []int{32, 40, 1024} {
		for index := range 20 {
			request := Synthetic{Vocabulary: vocabulary, InputTokens: length, OutputTokens: 9}.Request("a", index)
			if got, _ := pickyTokenizer(t.Context(), request.Prompt); got != length || request.MaxTokens != 9 {
				t.Fatalf("%d tokens, want %d", got, length)
			}
		}
	}
}

func TestTwoCountsGetTheMeanLengthRight(t *testing.T) {
	counts := 0
	vocabulary, _ := Calibrate(t.Context(), func(ctx context.Context, prompt string) (int, error) {
		counts++
		return pickyTokenizer(ctx, prompt)
	}, false, 1)
	total := 0
	for index := range 100 {
		tokens, _ := pickyTokenizer(t.Context(), Synthetic{Vocabulary: vocabulary, InputTokens: 1000}.Request("a", index).Prompt)
		total += tokens
	}
	if counts != 2 || total < 99_700 || total > 100_300 {
		t.Errorf("%d counts, %d tokens in 100 prompts", counts, total)
	}
}

func TestOnlyTheSaltDiffersBetweenRuns(t *testing.T) {
	beginnings := map[string]bool{}
	for _, series := range []string{"batch-1", "batch-2"} {
		for index := range 3000 {
			first := Synthetic{Vocabulary: Uncalibrated(), InputTokens: 40, Salt: 1}
			second := first
			second.Salt = 2
			a, b := strings.Fields(first.Request(series, index).Prompt), strings.Fields(second.Request(series, index).Prompt)
			if strings.Join(a[9:], " ") != strings.Join(b[9:], " ") || strings.Join(a, " ") != first.Request(series, index).Prompt {
				t.Fatal("a request must be a function of seed, series and index")
			}
			beginnings[strings.Join(a[:7], " ")], beginnings[strings.Join(b[:7], " ")] = true, true
		}
	}
	if len(beginnings) != 12000 {
		t.Errorf("%d distinct beginnings of 12000", len(beginnings))
	}
}
