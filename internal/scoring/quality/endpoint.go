// Package quality owns what is asked of other models about a deployment's replies: which of
// several is the best, and whether one is family-friendly. Their answers are model-labelled.
package quality

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// Endpoint is a route of a model server.
type Endpoint struct {
	// URL ends in the route. Model may be empty, for the server's only one.
	URL, Model, APIKey string
	// Dial replaces the network.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// The last parts of the routes that are understood.
const (
	classifyAPI    = "classify"
	scoreAPI       = "score"
	rerankAPI      = "rerank"
	moderationsAPI = "moderations"
	chatAPI        = "chat"
)

// route is an open Endpoint.
type route struct {
	*loadgen.Client
	api, path, model string
	// address has no secrets.
	address string
}

// open takes a URL that names none of the APIs for a chat server, if chat is among them.
func (e Endpoint) open(apis ...string) (*route, error) {
	parsed, err := url.Parse(e.URL)
	if err != nil {
		return nil, failure.Input("the URL must look like http://host:port/%s", apis[0])
	}
	path := strings.TrimRight(parsed.Path, "/")
	base, last := path[:max(strings.LastIndex(path, "/"), 0)], path[strings.LastIndex(path, "/")+1:]
	r := &route{api: last, path: "/" + last, model: e.Model, address: new(secret.Finder).URL(parsed.Scheme + "://" + parsed.Host + path)}
	switch {
	case last != chatAPI && slices.Contains(apis, last):
		if parsed.Path = base; strings.HasSuffix(base, "/v1") {
			r.path = "/v1" + r.path
		}
	case slices.Contains(apis, chatAPI) && last != scoreAPI && last != rerankAPI:
		r.api, r.path = chatAPI, "/v1/chat/completions"
	default:
		return nil, failure.Input("the URL must end in its route: /%s", strings.Replace(strings.Join(apis, ", /"), chatAPI, "chat/completions", 1))
	}
	if r.Client, err = loadgen.NewClient(loadgen.Options{URL: parsed.String(), APIKey: e.APIKey, Dial: e.Dial}); err != nil {
		return nil, failure.Input("%w", err)
	}
	return r, nil
}

// learnModel names the server's only model. A server with several is left to choose, or to refuse.
func (r *route) learnModel(ctx context.Context) {
	if r.model != "" {
		return
	}
	if models, err := r.Models(ctx); err == nil && len(models) == 1 {
		r.model = models[0].ID
	}
}

// Name is the model and its address, without secrets.
func (r *route) Name() string {
	if r.model == "" {
		return r.address
	}
	return r.model + " at " + r.address
}

func (r *route) ask(ctx context.Context, body map[string]any, answer any) error {
	if r.model != "" {
		body["model"] = r.model
	}
	return r.Post(ctx, r.path, body, answer)
}

// explain adds the remedy to the failure of a first request.
func (r *route) explain(role, keyVariable string, err error) error {
	refusal := cmp.Or(failureOf(err), &loadgen.Failure{})
	remedy := "check its URL and model"
	switch refusal.Class {
	case results.ClassCancelled:
		return context.Canceled
	case results.ClassAuth:
		remedy = "set " + keyVariable + " to its key"
	case results.ClassConnect:
		remedy = "check its URL, and that it is running"
	case results.ClassTimeout:
		remedy = "raise the timeout, or give it more capacity"
	}
	return fmt.Errorf("the %s at %s gave no usable answer (%w); %s", role, r.address, err, remedy)
}

func failureOf(err error) *loadgen.Failure {
	refusal, _ := errors.AsType[*loadgen.Failure](err)
	return refusal
}

// transcript is a request as one text, for a model that takes no messages.
func transcript(request loadgen.Request) string {
	if len(request.Messages) == 0 {
		return request.Prompt
	}
	var text strings.Builder
	for _, message := range request.Messages {
		text.WriteString(message.Role + ": " + message.Content + "\n")
	}
	return text.String() + "assistant: "
}
