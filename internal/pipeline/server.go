package pipeline

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/textfile"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// server is the connection to the server under test, and what it says about itself.
type server struct {
	// urls has the address of each replica. The first answers questions through client.
	urls    []string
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

func (j *job) attach(ctx context.Context) error {
	if j.scenario.Deploy.Target != "attach" {
		return nil
	}
	if err := j.connect(ctx, append([]string{j.scenario.Deploy.URL}, j.scenario.Deploy.Replicas...), j.options.APIKey); err != nil {
		return err
	}
	j.scenario.Model = j.secrets.Hide(j.server.model.ID)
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

func (j *job) clientOptions(key string) loadgen.Options {
	params, workload := j.scenario.GenerationParams, j.scenario.Workload
	headers := http.Header{}
	for name, value := range workload.Headers {
		headers.Set(name, value)
	}
	return loadgen.Options{
		ExtraBody: workload.ExtraBody, APIKey: key, Headers: headers, API: loadgen.API(j.api()),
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
		client, err := loadgen.NewClient(options)
		if err != nil {
			return failure.Input("%w", err)
		}
		clients = append(clients, client)
	}
	s.close()
	s.options, s.client, s.clients = options, clients[0], clients
	return nil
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

// connect asks each replica for its models, which also proves the address and the key.
func (j *job) connect(ctx context.Context, urls []string, key string) (err error) {
	s := &server{urls: urls}
	options := j.clientOptions(key)
	if options.TLS, err = trusting(j.scenario.Deploy.CACert); err != nil {
		return err
	}
	if err := s.use(options); err != nil {
		return err
	}
	j.server = s
	for i, client := range s.clients {
		models, listErr := client.Models(ctx)
		if err := cmp.Or(ctx.Err(), j.checkListing(urls[i], listErr)); err != nil {
			return err
		}
		s.simulated = s.simulated || slices.ContainsFunc(models, func(m loadgen.Model) bool { return m.Simulated != nil })
		if i == 0 {
			s.models, s.listErr = models, listErr
			if err := j.chooseModel(listErr); err != nil {
				return err
			}
		} else if s.lists(s.models) && len(models) > 0 && !s.lists(models) {
			return failure.Input("the replica %s does not serve %s; give only URLs of one model", publicURL(urls[i]), s.model.ID)
		}
	}
	options.Model = s.model.ID
	return cmp.Or(j.checkContext(), s.use(options))
}

func (s *server) lists(models []loadgen.Model) bool {
	return slices.ContainsFunc(models, func(m loadgen.Model) bool { return m.ID == s.model.ID })
}

// checkListing lets a missing or forbidden list pass, as gateways have; only a generation can then tell.
func (j *job) checkListing(address string, listErr error) error {
	refusal, failed := errors.AsType[*loadgen.Failure](listErr)
	if failed && (refusal.Status == 0 && refusal.Class != results.ClassMalformed ||
		refusal.Status == http.StatusUnauthorized || j.scenario.Model == "" && refusal.Class == results.ClassAuth) {
		return j.explain(address, refusal)
	}
	return nil
}

// checkContext leaves datasets to the server, since their prompts may all be far below the limit.
func (j *job) checkContext() error {
	input, output := j.workload.Longest()
	if limit := j.server.model.ContextLength; limit > 0 && input+output > limit && j.scenario.Workload.Dataset == "" {
		return failure.Input("a request takes up to %d tokens and the server's context holds %d; %s", input+output, limit, j.contextRemedy())
	}
	return nil
}

// trusting returns the TLS settings for a private authority, or nil for the system's.
func trusting(pemFile string) (*tls.Config, error) {
	if pemFile == "" {
		return nil, nil
	}
	const maxPEMBytes = 4 << 20
	pem, err := textfile.Read(pemFile, maxPEMBytes)
	if err != nil {
		return nil, err
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if !pool.AppendCertsFromPEM(pem) {
		return nil, failure.Input("%s holds no certificate; --ca-cert (deploy.ca_cert) takes a PEM file", pemFile)
	}
	return &tls.Config{RootCAs: pool}, nil
}

func (j *job) chooseModel(listErr error) error {
	s, wanted := j.server, j.scenario.Model
	attached := j.scenario.Deploy.Target == "attach"
	if !attached {
		wanted = j.repoName()
	}
	listed := slices.IndexFunc(s.models, func(m loadgen.Model) bool { return m.ID == wanted || j.secrets.Hide(m.ID) == wanted })
	switch {
	case listed >= 0:
		s.model = s.models[listed]
	case len(s.models) > 0 && (wanted == "" || !attached):
		s.model = s.models[0]
	case wanted == "":
		return fmt.Errorf("%s lists no models (%w); check the URL, or name the model with --model",
			publicURL(s.urls[0]), cmp.Or(listErr, errors.New("the list is empty")))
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

func publicURL(raw string) string {
	parsed, err := url.Parse(raw)
	if err != nil {
		return ""
	}
	parsed.User, parsed.RawQuery, parsed.Fragment = nil, "", ""
	return parsed.String()
}

// describeServer puts what the server says about itself into the record.
func (j *job) describeServer(ctx context.Context) {
	record, model := j.record, j.server.model
	if record.ModelNumParameters == 0 {
		record.ModelNumParameters = model.Parameters
	}
	if record.Environment.EngineVersion == "" {
		record.Environment.EngineVersion = j.secrets.Hide(j.server.client.ServerVersion(ctx))
	}
	if record.Simulated = record.Simulated || j.server.simulated; model.Simulated == nil {
		return
	}
	if card, found := gpu.Lookup(model.Simulated.Card); found {
		record.Setup.GPU, record.GPUCounts = card.Name, map[string]int{card.NVMLName: max(model.Simulated.Count, 1) * len(j.server.urls)}
	}
}
