package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// server is the connection to the server under test, and what it says about itself.
type server struct {
	options loadgen.Options
	client  *loadgen.Client
	models  []loadgen.Model
	// model is the entry of the one under test; only its ID is set if the server does not list it.
	model loadgen.Model
}

func (j *job) attach(ctx context.Context) error {
	if j.scenario.Deploy.Target != "attach" {
		return nil
	}
	if err := j.connect(ctx, j.scenario.Deploy.URL, j.options.APIKey); err != nil {
		return err
	}
	j.scenario.Model = j.server.model.ID
	return nil
}

// api is the one asked for, or else the one whose whole route the URL names.
func (j *job) api() string {
	byURL := "completions"
	if strings.HasSuffix(strings.TrimRight(publicURL(j.scenario.Deploy.URL), "/"), "/chat/completions") {
		byURL = "chat"
	}
	return cmp.Or(j.scenario.Workload.API, byURL)
}

func (j *job) clientOptions(address, key string) loadgen.Options {
	params, workload := j.scenario.GenerationParams, j.scenario.Workload
	headers := http.Header{}
	for name, value := range workload.Headers {
		headers.Set(name, value)
	}
	return loadgen.Options{
		URL: address, APIKey: key, Headers: headers, API: loadgen.API(j.api()),
		Stream: workload.Stream, Choices: params.BestOf, Forced: workload.Output == "forced",
		Sampling: loadgen.Sampling{
			Temperature: params.Temperature, TopP: params.TopP, MinP: params.MinP, TopK: params.TopK,
			PresencePenalty: params.PresencePenalty, FrequencyPenalty: params.FrequencyPenalty, Stop: params.StoppingWords,
		},
	}
}

func (s *server) use(options loadgen.Options) error {
	client, err := loadgen.NewClient(options)
	if err != nil {
		return failure.Input("%w", err)
	}
	if s.client != nil {
		s.client.Close()
	}
	s.options, s.client = options, client
	return nil
}

// connect asks the server for its models, which also proves the address and the key.
func (j *job) connect(ctx context.Context, address, key string) error {
	s := &server{}
	if err := s.use(j.clientOptions(address, key)); err != nil {
		return err
	}
	j.server = s
	var listErr error
	s.models, listErr = s.client.Models(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// Gateways may lack the list or forbid it; then only a generation can tell.
	if refusal, ok := errors.AsType[*loadgen.Failure](listErr); ok && (refusal.Status == 0 && refusal.Class != results.ClassMalformed ||
		refusal.Status == http.StatusUnauthorized || j.scenario.Model == "" && refusal.Class == results.ClassAuth) {
		return s.explain(refusal)
	}
	if err := j.chooseModel(listErr); err != nil {
		return err
	}
	params := j.scenario.GenerationParams
	if need, limit := params.MaxInputTokens+params.MaxOutputTokens, s.model.ContextLength; limit > 0 && need > limit {
		return failure.Input("a request takes %d tokens and the server's context holds %d; %s", need, limit, contextRemedy)
	}
	options := s.options
	options.Model = s.model.ID
	return s.use(options)
}

const contextRemedy = "lower --input-tokens or --output-tokens (generation_params.max_input_tokens, max_output_tokens), or give the server a longer context"

func (j *job) chooseModel(listErr error) error {
	s, wanted := j.server, j.scenario.Model
	attached := j.scenario.Deploy.Target == "attach"
	if !attached {
		wanted = j.repoName()
	}
	listed := slices.IndexFunc(s.models, func(m loadgen.Model) bool { return m.ID == wanted })
	switch {
	case listed >= 0:
		s.model = s.models[listed]
	case len(s.models) > 0 && (wanted == "" || !attached):
		s.model = s.models[0]
	case wanted == "":
		return fmt.Errorf("%s lists no models (%w); check the URL, or name the model with --model",
			s.address(), cmp.Or(listErr, errors.New("the list is empty")))
	default:
		s.model = loadgen.Model{ID: wanted}
		if len(s.models) > 0 {
			s.model.Simulated = s.models[0].Simulated
			j.note("The server lists %s and not %s, so the figures may be another model's. Check --model.", s.modelNames(), wanted)
		}
	}
	return nil
}

func (s *server) modelNames() string {
	const shown = 5
	var names []string
	for _, model := range s.models[:min(len(s.models), shown)] {
		names = append(names, model.ID)
	}
	if len(s.models) > shown {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}

// address is the URL without credentials or query.
func (s *server) address() string { return publicURL(s.options.URL) }

func publicURL(raw string) string {
	parsed, err := url.Parse(raw)
	if err != nil {
		return ""
	}
	parsed.User, parsed.RawQuery, parsed.Fragment = nil, "", ""
	return parsed.String()
}

// explain turns a failure that no load would cure into one line with its remedy.
func (s *server) explain(refusal *loadgen.Failure) error {
	switch {
	case refusal.Class == results.ClassAuth && s.options.APIKey == "":
		return fmt.Errorf("%s wants an API key (%w); set OPENAI_API_KEY", s.address(), refusal)
	case refusal.Class == results.ClassAuth:
		return fmt.Errorf("%s refused the API key (%w); check OPENAI_API_KEY", s.address(), refusal)
	case refusal.Class == results.ClassContextLength:
		return failure.Input("a request does not fit the server's context (%w); %s", refusal, contextRemedy)
	case refusal.Status == 0:
		return fmt.Errorf("cannot reach %s (%w); check the URL and that the server is running", s.address(), refusal)
	case len(s.models) > 0 && !slices.ContainsFunc(s.models, func(m loadgen.Model) bool { return m.ID == s.model.ID }):
		return failure.Input("the server refused the model %s (%w); --model may be %s", s.model.ID, refusal, s.modelNames())
	default:
		return fmt.Errorf("%s refused the first request (%w); check the URL, --api and --model", s.address(), refusal)
	}
}

// describeServer puts what the server says about itself into the record.
func (j *job) describeServer(ctx context.Context) {
	record, model := j.record, j.server.model
	if record.ModelNumParameters == 0 {
		record.ModelNumParameters = model.Parameters
	}
	if record.Environment.EngineVersion == "" {
		record.Environment.EngineVersion = j.server.client.ServerVersion(ctx)
	}
	if model.Simulated == nil {
		return
	}
	record.Simulated = true
	if card, found := gpu.Lookup(model.Simulated.Card); found {
		record.Setup.GPU, record.GPUCounts = card.Name, map[string]int{card.NVMLName: max(model.Simulated.Count, 1)}
	}
}
