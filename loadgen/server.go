package loadgen

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http/httptrace"
	"strings"
	"time"

	"github.com/servebench/servebench/results"
)

// questionTimeout bounds each call that generates nothing.
const questionTimeout = 8 * time.Second

// Model is one that a server lists.
type Model struct {
	ID string
	// ContextLength and Parameters are zero where the server does not say.
	ContextLength int
	Parameters    int64
	// Simulated is set when the server is servebench's simulator.
	Simulated *Simulation
}

// Simulation is what a simulator stands in for. Card is empty with fixed timings.
type Simulation struct {
	Card  string
	Count int
}

// Models lists the server's models. Its error is a *Failure.
func (c *Client) Models(ctx context.Context) ([]Model, error) {
	var listing struct {
		Data []struct {
			ID          string `json:"id"`
			MaxModelLen int    `json:"max_model_len"`
			Meta        struct {
				Context    int   `json:"n_ctx"`
				Parameters int64 `json:"n_params"`
			} `json:"meta"`
			Simulated *struct {
				Simulation
				Parameters int64
			} `json:"simulated"`
		} `json:"data"`
		// Names is KServe's list; llama.cpp has objects under the same key.
		Names []any `json:"models"`
	}
	if err := c.ask(ctx, c.endpoint.api+"/models", nil, &listing); err != nil {
		return nil, err
	}
	var models []Model
	for _, entry := range listing.Data {
		model := Model{ID: entry.ID, ContextLength: max(entry.MaxModelLen, entry.Meta.Context), Parameters: entry.Meta.Parameters}
		if entry.Simulated != nil {
			model.Simulated, model.Parameters = &entry.Simulated.Simulation, entry.Simulated.Parameters
		}
		models = append(models, model)
	}
	for _, entry := range listing.Names {
		if name, ok := entry.(string); ok && len(listing.Data) == 0 {
			models = append(models, Model{ID: name})
		}
	}
	return models, nil
}

// ServerVersion returns the version that vLLM or llama.cpp gives, or "".
func (c *Client) ServerVersion(ctx context.Context) string {
	var answer struct {
		Version   string `json:"version"`
		BuildInfo string `json:"build_info"`
	}
	if c.ask(ctx, c.endpoint.root+"/version", nil, &answer) == nil && answer.Version != "" {
		return excerpt([]byte(answer.Version))
	}
	if c.ask(ctx, c.endpoint.root+"/props", nil, &answer) == nil && answer.BuildInfo != "" {
		return "llama.cpp " + excerpt([]byte(answer.BuildInfo))
	}
	return ""
}

// CountTokens asks the server's tokenizer for the request's length as the model will
// see it, with special tokens and the chat template.
func (c *Client) CountTokens(ctx context.Context, request Request) (int, error) {
	if c.options.API != Chat {
		return c.tokenizeText(ctx, request.Prompt, true)
	}
	chat := map[string]any{"model": c.options.Model, "messages": request.chat()}
	if n, err := c.tokenize(ctx, chat); err == nil {
		return n, nil
	}
	// llama.cpp applies the template on a route of its own.
	var rendered struct{ Prompt string }
	if err := c.ask(ctx, c.endpoint.root+"/apply-template", chat, &rendered); err != nil {
		return 0, err
	}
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

// Post sends JSON to another of the server's routes, such as /v1/moderations or /classify, and decodes
// the JSON answer into reply. A failed request gives a *Failure.
func (c *Client) Post(ctx context.Context, route string, body, reply any) error {
	path := c.endpoint.root + route
	if rest, versioned := strings.CutPrefix(route, "/v1"); versioned {
		path = c.endpoint.api + rest
	}
	return c.exchangeJSON(ctx, path, body, reply)
}

func (c *Client) ask(ctx context.Context, path string, question, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, questionTimeout)
	defer cancel()
	return c.exchangeJSON(ctx, path, question, answer)
}

// exchangeJSON makes a GET, or a POST of the question, and decodes the JSON answer.
func (c *Client) exchangeJSON(ctx context.Context, path string, question, answer any) (err error) {
	var body []byte
	if question != nil {
		if body, err = json.Marshal(question); err != nil {
			return err
		}
	}
	response, err := c.roundTrip(ctx, new(httptrace.ClientTrace), path, body)
	if err != nil {
		return classify(ctx, err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return statusFailure(response)
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, maxEventBytes))
	if err != nil {
		return classify(ctx, err)
	}
	if json.Unmarshal(data, answer) != nil {
		return failf(results.ClassMalformed, "%s did not answer with the expected JSON: %s", c.endpoint.show(path), excerpt(data))
	}
	return nil
}
