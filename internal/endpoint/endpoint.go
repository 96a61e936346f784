// Package endpoint connects to the server under test: it finds the routes and the model, learns which form of
// request the server takes, and fits the prompts to its tokenizer.
package endpoint

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/endpoint/routes"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// Address says how a server is reached.
type Address struct {
	// URLs has one for each replica.
	URLs []string
	// Keys has the API key for each URL that takes one.
	Keys map[string]string
	// Patience is how long a new route to the server may take to appear.
	Patience time.Duration
}

// Endpoint is the connection to the server under test, and what it says about itself.
type Endpoint struct {
	Address
	// Client asks the first replica, and has the Options.
	Client  *loadgen.Client
	Options loadgen.Options
	// Models are those that the server lists. Model is the one under test; only its ID is set if it is not among them.
	Models []loadgen.Model
	Model  loadgen.Model
	// Simulated is set if any replica is the simulator.
	Simulated bool
	// API is the one to record: that of the requests which were taken, or else the one that was asked for.
	API string
	// ProbeTook is the duration of one request on the idle server; zero if unknown.
	ProbeTook time.Duration

	plan     plan.Plan
	progress *progress.Reporter
	clients  []*loadgen.Client
	listErr  error
	prompts  prompts
	// classes send the requests of a mix.
	classes []*Endpoint
}

func (e *Endpoint) clientOptions() loadgen.Options {
	params, workload := e.plan.Scenario.GenerationParams, e.plan.Scenario.Workload
	headers := http.Header{}
	given := e.plan.Load.Headers
	// A gateway may want a class's credential for its list of models too.
	if len(given) == 0 {
		given = e.plan.Parts()[0].Load.Headers
	}
	for name, value := range given {
		headers.Set(name, value)
	}
	var hide func(string) string
	if e.plan.Scenario.Sweep.SaveReplies {
		hide = func(text string) string { return e.progress.Secrets().Hide(text) }
	}
	return loadgen.Options{
		SaveReplies: hide, SessionHeader: workload.SessionHeader,
		ExtraBody: workload.ExtraBody, Headers: headers, API: loadgen.API(e.plan.API()),
		Stream: workload.Stream, Choices: params.BestOf, Forced: workload.Output == "forced",
		Sampling: loadgen.Sampling{
			Temperature: params.Temperature, TopP: params.TopP, MinP: params.MinP, TopK: params.TopK,
			PresencePenalty: params.PresencePenalty, FrequencyPenalty: params.FrequencyPenalty, Stop: params.StoppingWords,
		},
	}
}

// use replaces the clients with ones that have these options.
func (e *Endpoint) use(options loadgen.Options) error {
	var clients []*loadgen.Client
	for _, options.URL = range e.URLs {
		options.APIKey = e.Keys[options.URL]
		client, err := loadgen.NewClient(options)
		if err != nil {
			return failure.Input("%w", err)
		}
		clients = append(clients, client)
	}
	for _, old := range e.clients {
		old.Close()
	}
	options.URL, options.APIKey = e.URLs[0], e.Keys[e.URLs[0]]
	e.Options, e.Client, e.clients = options, clients[0], clients
	return nil
}

// hasTwoReadings is true unless the URL itself says where the OpenAI routes are, as one that ends in /v1 does.
func (e *Endpoint) hasTwoReadings() bool {
	address, err := url.Parse(strings.TrimSpace(e.URLs[0]))
	if err != nil {
		return false
	}
	_, api := routes.Prefixes(address.Path)
	return api != routes.Bare(address.Path)
}

// findRoutes lists the first server's models under /v1, or else right under the URL's path, and keeps the reading that worked.
func (e *Endpoint) findRoutes(ctx context.Context) ([]loadgen.Model, error) {
	models, err := e.Client.Models(ctx)
	refusal, refused := errors.AsType[*loadgen.Failure](err)
	if !refused || refusal.Status == 0 && refusal.Class != results.ClassMalformed || !e.hasTwoReadings() {
		return models, err
	}
	options := e.Options
	options.BarePath, options.URL = true, e.URLs[0]
	bare, bareErr := loadgen.NewClient(options)
	if bareErr != nil {
		return nil, err
	}
	defer bare.Close()
	if models, _ = bare.Models(ctx); len(models) == 0 {
		return nil, err
	}
	return models, e.use(options)
}

// Close ends the idle connections.
func (e *Endpoint) Close() {
	for _, client := range e.clients {
		client.Close()
	}
	for _, class := range e.classes {
		class.Close()
	}
}

// Sender spreads requests over the replicas.
func (e *Endpoint) Sender() loadgen.Sender {
	if len(e.classes) > 0 {
		return e.mixedSender()
	}
	senders := make([]loadgen.Sender, len(e.clients))
	for i, client := range e.clients {
		senders[i] = client
	}
	return loadgen.Replicas(senders...)
}

// Variant is a connection to the same server with other options. The caller closes it.
func (e *Endpoint) Variant(options loadgen.Options) (*Endpoint, error) {
	other := &Endpoint{Address: e.Address}
	return other, other.use(options)
}

// Listed reports whether the server lists the model under test.
func (e *Endpoint) Listed() bool { return e.lists(e.Models) }

func (e *Endpoint) lists(models []loadgen.Model) bool {
	return slices.ContainsFunc(models, func(m loadgen.Model) bool { return m.ID == e.Model.ID })
}

// ModelNames names the server's first models, for a message.
func (e *Endpoint) ModelNames() string {
	const shown = 5
	var names []string
	for _, model := range e.Models[:min(len(e.Models), shown)] {
		names = append(names, ShownName(model.ID))
	}
	if len(e.Models) > shown {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}

// ShownName keeps a model's name on its line of a message.
func ShownName(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}

// Hiding returns a sender whose failures do not repeat a secret.
func Hiding(next loadgen.Sender, secrets secret.Set) loadgen.Sender {
	return &hidingSender{secrets, next}
}

type hidingSender struct {
	secret.Set
	next loadgen.Sender
}

func (h *hidingSender) Send(ctx context.Context, request loadgen.Request) loadgen.Reply {
	reply := h.next.Send(ctx, request)
	if reply.Sample.Detail != "" {
		reply.Sample.Detail = h.Hide(reply.Sample.Detail)
	}
	return reply
}
