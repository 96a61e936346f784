package loadgen

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/servebench/servebench/results"
)

// CountTokens asks the server's tokenizer for the request's length as the model will
// see it, with special tokens and the chat template.
func (c *Client) CountTokens(ctx context.Context, request Request) (int, error) {
	if !c.template.api.Chat {
		return c.tokenizeText(ctx, request.Prompt, true)
	}
	chat := map[string]any{"model": c.options.Model, "messages": request.chat()}
	for _, name := range []string{"tools", "chat_template_kwargs", "add_generation_prompt", "continue_final_message"} {
		if value := request.Fields[name]; value != nil {
			chat[name] = value
		}
	}
	var directErr error
	if !c.templatesApart.Load() {
		n, err := c.tokenize(ctx, chat)
		if directErr = err; err == nil {
			return n, nil
		}
	}
	var rendered struct{ Prompt string }
	if err := c.ask(ctx, c.endpoint.root+"/apply-template", chat, &rendered); err != nil {
		// Where the second route does not exist, the first one's answer names the cause.
		if failure, ok := errors.AsType[*Failure](err); ok && failure.Status == http.StatusNotFound && directErr != nil {
			return 0, directErr
		}
		return 0, err
	}
	c.templatesApart.Store(true)
	return c.tokenizeText(ctx, rendered.Prompt, true)
}

func (c *Client) countText(ctx context.Context, text string) (int, error) {
	if text == "" {
		return 0, nil
	}
	n, err := c.tokenizeText(ctx, text, false)
	if failure, ok := errors.AsType[*Failure](err); ok && failure.Class != results.ClassCancelled {
		c.noTokenizer.Store(true)
	}
	return n, err
}

// tokenizeText sends the fields of vLLM and of llama.cpp together; each ignores the other's.
func (c *Client) tokenizeText(ctx context.Context, text string, special bool) (int, error) {
	return c.tokenize(ctx, map[string]any{
		"model": c.options.Model, "prompt": text, "add_special_tokens": special, "content": text, "add_special": special,
	})
}

func (c *Client) tokenize(ctx context.Context, question map[string]any) (int, error) {
	var answer struct {
		Count  int
		Tokens []json.RawMessage
	}
	if err := c.ask(ctx, c.endpoint.root+"/tokenize", question, &answer); err != nil {
		return 0, err
	}
	// llama.cpp answers a field that it does not know with no tokens.
	if n := max(answer.Count, len(answer.Tokens)); n > 0 {
		return n, nil
	}
	return 0, failf(results.ClassEmpty, "the tokenizer route gave no tokens")
}
