package loadgen

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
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

// SequenceCap returns how many sequences SGLang was asked to run at once, and how many its memory lets it. Other servers give zeros.
func (c *Client) SequenceCap(ctx context.Context) (asked, effective int) {
	var info struct {
		Asked  int `json:"max_running_requests"`
		States []struct {
			Effective int `json:"effective_max_running_requests_per_dp"`
		} `json:"internal_states"`
	}
	_ = c.ask(ctx, c.endpoint.root+"/server_info", nil, &info)
	for _, state := range info.States {
		effective += max(state.Effective, 0)
	}
	return info.Asked, effective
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
	response, err := c.roundTrip(ctx, new(passage), path, body)
	if err != nil {
		return classify(ctx, err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		failure := statusFailure(response)
		if failure.Status == http.StatusNotFound {
			failure.Detail += ", at " + path
		}
		return failure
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
