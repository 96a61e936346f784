package pipeline

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/endpoint/routes"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// server is the connection to the server under test, and what it says about itself.
type server struct {
	// urls has the address of each replica. The first answers questions through client.
	urls []string
	// keys has the API key for each of them, and options are the first's.
	keys    map[string]string
	options loadgen.Options
	client  *loadgen.Client
	clients []*loadgen.Client
	// simulated is set if any replica is the simulator.
	simulated bool
	models    []loadgen.Model
	listErr   error
	// model is the entry of the one under test; only its ID is set if the server does not list it.
	model loadgen.Model
}

// api is the one asked for, or else the one whose whole route the URL names.
func (j *job) api() string {
	byURL := "completions"
	if strings.HasSuffix(strings.TrimRight(publicURL(j.scenario.Deploy.URL), "/"), "/chat/completions") {
		byURL = "chat"
	}
	return cmp.Or(j.scenario.Workload.API, byURL)
}

func (j *job) clientOptions() loadgen.Options {
	params, workload := j.scenario.GenerationParams, j.scenario.Workload
	headers := http.Header{}
	for name, value := range j.expanded.headers {
		headers.Set(name, value)
	}
	return loadgen.Options{
		ExtraBody: workload.ExtraBody, Headers: headers, API: loadgen.API(j.api()),
		Stream: workload.Stream, Choices: params.BestOf, Forced: workload.Output == "forced",
		Sampling: loadgen.Sampling{
			Temperature: params.Temperature, TopP: params.TopP, MinP: params.MinP, TopK: params.TopK,
			PresencePenalty: params.PresencePenalty, FrequencyPenalty: params.FrequencyPenalty, Stop: params.StoppingWords,
		},
	}
}

// use replaces the clients with ones that have these options.
func (s *server) use(options loadgen.Options) error {
	var clients []*loadgen.Client
	for _, options.URL = range s.urls {
		options.APIKey = s.keys[options.URL]
		client, err := loadgen.NewClient(options)
		if err != nil {
			return failure.Input("%w", err)
		}
		clients = append(clients, client)
	}
	s.close()
	options.URL, options.APIKey = s.urls[0], s.keys[s.urls[0]]
	s.options, s.client, s.clients = options, clients[0], clients
	return nil
}

// hasTwoReadings is true unless the URL itself says where the OpenAI routes are, as one that ends in /v1 does.
func (s *server) hasTwoReadings() bool {
	address, err := url.Parse(strings.TrimSpace(s.urls[0]))
	if err != nil {
		return false
	}
	_, api := routes.Prefixes(address.Path)
	return api != routes.Bare(address.Path)
}

// findRoutes lists the first server's models under /v1, or else right under the URL's path, and keeps the reading that worked.
func (s *server) findRoutes(ctx context.Context) ([]loadgen.Model, error) {
	models, err := s.client.Models(ctx)
	refusal, refused := errors.AsType[*loadgen.Failure](err)
	if !refused || refusal.Status == 0 && refusal.Class != results.ClassMalformed || !s.hasTwoReadings() {
		return models, err
	}
	options := s.options
	options.BarePath, options.URL = true, s.urls[0]
	bare, bareErr := loadgen.NewClient(options)
	if bareErr != nil {
		return nil, err
	}
	defer bare.Close()
	if models, _ = bare.Models(ctx); len(models) == 0 {
		return nil, err
	}
	return models, s.use(options)
}

func (s *server) close() {
	for _, client := range s.clients {
		client.Close()
	}
}

func (s *server) sender() loadgen.Sender {
	senders := make([]loadgen.Sender, len(s.clients))
	for i, client := range s.clients {
		senders[i] = client
	}
	return loadgen.Replicas(senders...)
}

func (s *server) lists(models []loadgen.Model) bool {
	return slices.ContainsFunc(models, func(m loadgen.Model) bool { return m.ID == s.model.ID })
}

func (s *server) modelNames() string {
	const shown = 5
	var names []string
	for _, model := range s.models[:min(len(s.models), shown)] {
		names = append(names, shownName(model.ID))
	}
	if len(s.models) > shown {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}

// shownName keeps a model's name on its line of a message.
func shownName(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}

func publicURL(raw string) string { return new(secret.Finder).URL(bareURL(raw)) }

// bareURL keeps the whole path, and so still reaches its server.
func bareURL(raw string) string {
	parsed, err := url.Parse(raw)
	if err != nil {
		return ""
	}
	parsed.User, parsed.RawQuery, parsed.Fragment = nil, "", ""
	return parsed.String()
}
