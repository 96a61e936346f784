package fidelity

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/retry"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// probeText tells tokenizers apart where the prompts might not. It ends in a plain word.
const probeText = "Zürich, 東京 and Київ: 12345 + 0.5 🙂\n\n\tif (x_1 != y) { don't }  the end"

var retries = retry.Policy{Tries: 4, Delay: 500 * time.Millisecond, Retryable: transient}

type object = map[string]any

// model asks one side for tokens and predictions.
type model struct {
	Side
	timeout time.Duration

	// meet sets these before any work starts.
	probe                   []int
	noTokenizer, onlyNative bool
}

// meet finds how the server gives token ids and log-probabilities.
func (m *model) meet(ctx context.Context) (err error) {
	if m.probe, err = m.tokenize(ctx, probeText); lacksRoute(err) {
		m.noTokenizer = true
		m.probe, err = m.tokenize(ctx, probeText)
	}
	if err != nil {
		return err
	}
	if _, err = m.next(ctx, question{prefix: m.probe}); errors.Is(err, errNoIDs) {
		m.onlyNative = true
		if _, err = m.next(ctx, question{prefix: m.probe}); lacksRoute(err) {
			return errNoIDs
		}
	}
	return err
}

func (m *model) tokenize(ctx context.Context, text string) ([]int, error) {
	var reply struct {
		Tokens  []int
		Choices []struct {
			IDs []int `json:"prompt_token_ids"`
		}
	}
	// llama-server reads content and add_special; vLLM and SGLang read prompt, and add them by default.
	route, body := "/tokenize", object{"model": m.Model, "prompt": text, "content": text, "add_special": true}
	if m.noTokenizer {
		route, body = "/v1/completions", object{"model": m.Model, "prompt": text, "max_tokens": 1, "return_token_ids": true}
	}
	if err := m.post(ctx, route, body, &reply); err != nil {
		return nil, err
	}
	if len(reply.Choices) > 0 {
		reply.Tokens = reply.Choices[0].IDs
	}
	if len(reply.Tokens) == 0 {
		return nil, errors.New("the server gives no token ids, so its prefixes cannot be matched; it needs /tokenize, or return_token_ids")
	}
	return reply.Tokens, nil
}

func (m *model) post(ctx context.Context, route string, body, reply any) error {
	return retries.DoWithin(ctx, cmp.Or(m.timeout, 2*time.Minute), func(ctx context.Context) error {
		return m.Server.Post(ctx, route, body, reply)
	})
}

func hasClass(err error, classes ...results.ErrorClass) bool {
	failed, ok := errors.AsType[*loadgen.Failure](err)
	return ok && slices.Contains(classes, failed.Class)
}

func lacksRoute(err error) bool { return hasClass(err, results.ClassRejected, results.ClassMalformed) }

func transient(err error) bool {
	return !brokenText(err) && hasClass(err, results.ClassTimeout, results.ClassConnect, results.ClassReset,
		results.ClassRateLimited, results.ClassServer, results.ClassTruncated)
}

// brokenText recognizes llama-server's refusal to return a reply that starts inside a character.
func brokenText(err error) bool {
	return hasClass(err, results.ClassServer) && strings.Contains(err.Error(), "Failed to parse input")
}

func otherTokenizer(text string, want, got []int) error {
	at := 0
	for at < min(len(want), len(got)) && want[at] == got[at] {
		at++
	}
	return failure.Input("its tokenizer is not the reference's, so their predictions cannot be compared: from token %d, %s is %v there and %v here",
		at+1, text, want[at:min(at+4, len(want))], got[at:min(at+4, len(got))])
}
