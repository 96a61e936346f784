package pipeline

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/textfile"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

func (j *job) attach(ctx context.Context) error {
	if j.scenario.Deploy.Target != "attach" {
		return nil
	}
	if err := j.connect(ctx, append([]string{j.scenario.Deploy.URL}, j.scenario.Deploy.Replicas...), ""); err != nil {
		return err
	}
	j.scenario.Model = j.publicName(j.server.model.ID)
	return nil
}

// connect asks each replica for its models, which also proves the address and the key.
// That is for a server of ours; each attached one gets the key that is meant for its address.
func (j *job) connect(ctx context.Context, urls []string, key string) (err error) {
	s := &server{urls: urls, keys: map[string]string{}}
	for _, address := range urls {
		if s.keys[address] = key; j.scenario.Deploy.Target == "attach" {
			s.keys[address] = secret.KeyFor(address, os.Getenv).Value
		}
	}
	options := j.clientOptions()
	if options.TLS, err = trusting(j.scenario.Deploy.CACert); err != nil {
		return err
	}
	if err := s.use(options); err != nil {
		return err
	}
	j.server = s
	for i := range urls {
		list := s.clients[i].Models
		if i == 0 {
			list = s.findRoutes
		}
		models, listErr := list(ctx)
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
			return failure.Input("the replica %s does not serve %s; give only URLs of one model", publicURL(urls[i]), shownName(s.model.ID))
		}
	}
	options.Model, options.BarePath = s.model.ID, s.options.BarePath
	return cmp.Or(j.checkContext(), s.use(options))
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
	// Scoring sends conversations of its own, and no load.
	if s := j.scenario; s.Stress.Skip && s.Sweep.Skip {
		return nil
	}
	input, output := j.workload.Longest()
	if limit := j.server.model.ContextLength; limit > 0 && input+output > limit && (j.scenario.Workload.Dataset == "" || j.workload.OnlyLengths()) {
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
	names := j.secrets.SparingWords()
	listed := slices.IndexFunc(s.models, func(m loadgen.Model) bool { return m.ID == wanted || names.Hide(m.ID) == wanted })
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
			j.note("The server lists %s and not %s, so the figures may be another model's. Check --model.", s.modelNames(), shownName(wanted))
		}
	}
	return nil
}

// describeServer puts what the server says about itself into the record. One that has changed since the run's earlier points is refused.
func (j *job) describeServer(ctx context.Context) error {
	record, model := j.record, j.server.model
	version := ""
	if j.deployment != nil {
		version = j.deployment.EngineVersion()
	}
	if version == "" {
		version = j.server.client.ServerVersion(ctx)
	}
	version, earlier := j.secrets.Hide(version), record.Environment.EngineVersion
	if len(record.Points()) > 0 && earlier != "" && version != "" && version != earlier {
		return failure.Input("the engine's version is %q, and the run's points were measured on %q; start a new run", version, earlier)
	}
	record.Environment.EngineVersion = cmp.Or(version, earlier)
	for _, client := range j.server.clients {
		record.Environment.Proxy = cmp.Or(record.Environment.Proxy, client.Proxy())
	}
	if record.ModelNumParameters == 0 {
		record.ModelNumParameters = model.Parameters
	}
	j.readSequenceCap(ctx)
	if record.Simulated = record.Simulated || j.server.simulated; model.Simulated == nil {
		return nil
	}
	if card, found := gpu.Lookup(model.Simulated.Card); found {
		record.Setup.GPU, record.GPUCounts = card.Name, map[string]int{card.NVMLName: max(model.Simulated.Count, 1) * len(j.server.urls)}
	}
	return nil
}
