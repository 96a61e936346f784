package endpoint

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/textfile"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// Connect asks each replica for its models, which also proves the address and the key.
// An attached server's list may come with the error.
func Connect(ctx context.Context, p plan.Plan, address Address, reporter *progress.Reporter) (*Endpoint, error) {
	if address.Patience > 0 {
		reporter.Say("waiting for the service's address to answer")
	}
	for deadline := time.Now().Add(address.Patience); ; time.Sleep(time.Second) {
		e := &Endpoint{Address: address, API: p.API(), plan: p, progress: reporter}
		err := e.connect(ctx)
		refusal, refused := errors.AsType[*loadgen.Failure](cmp.Or(err, e.listErr))
		if !refused || refusal.Status > 0 && refusal.Status < 500 || ctx.Err() != nil || time.Now().After(deadline) {
			return e, err
		}
		e.Close()
	}
}

func (e *Endpoint) connect(ctx context.Context) (err error) {
	options := e.clientOptions()
	if options.TLS, err = trusting(e.plan.Scenario.Deploy.CACert); err != nil {
		return err
	}
	if err := e.use(options); err != nil {
		return err
	}
	for i, url := range e.URLs {
		list := e.clients[i].Models
		if i == 0 {
			list = e.findRoutes
		}
		models, listErr := list(ctx)
		if err := cmp.Or(ctx.Err(), e.checkListing(url, listErr)); err != nil {
			return err
		}
		e.Simulated = e.Simulated || slices.ContainsFunc(models, func(m loadgen.Model) bool { return m.Simulated != nil })
		if i == 0 {
			e.Models, e.listErr = models, listErr
			if err := e.chooseModel(); err != nil {
				return err
			}
		} else if e.Listed() && len(models) > 0 && !e.lists(models) {
			return failure.Input("the replica %s does not serve %s; give only URLs of one model", secret.PublicURL(url), ShownName(e.Model.ID))
		}
	}
	options.Model, options.BarePath = e.Model.ID, e.Options.BarePath
	if err := e.use(options); err != nil {
		return err
	}
	if len(e.plan.Load.Classes) > 0 {
		return e.connectClasses(ctx)
	}
	return e.checkContext()
}

// checkListing lets a missing or forbidden list pass, as gateways have; only a generation can then tell.
func (e *Endpoint) checkListing(address string, listErr error) error {
	refusal, failed := errors.AsType[*loadgen.Failure](listErr)
	if failed && (refusal.Status == 0 && refusal.Class != results.ClassMalformed ||
		refusal.Status == http.StatusUnauthorized || e.plan.Scenario.Model == "" && refusal.Class == results.ClassAuth) {
		return e.explain(address, refusal)
	}
	return nil
}

// checkContext leaves datasets to the server, since their prompts may all be far below the limit.
func (e *Endpoint) checkContext() error {
	// Scoring sends conversations of its own, and no load.
	if s := e.plan.Scenario; s.Stress.Skip && s.Sweep.Skip {
		return nil
	}
	input, output := e.plan.Load.Workload.Longest()
	if limit := e.Model.ContextLength; limit > 0 && input+output > limit && (e.plan.Scenario.Workload.Dataset == "" || e.plan.Load.Workload.OnlyLengths()) {
		return failure.Input("a request takes up to %d tokens and the server's context holds %d; %s", input+output, limit, e.contextRemedy())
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

func (e *Endpoint) chooseModel() error {
	wanted := e.plan.Scenario.Model
	attached := e.plan.Target.Attached
	if !attached {
		wanted = e.plan.ModelName()
	}
	names := e.progress.Secrets().SparingWords()
	listed := slices.IndexFunc(e.Models, func(m loadgen.Model) bool { return m.ID == wanted || names.Hide(m.ID) == wanted })
	switch {
	case listed >= 0:
		e.Model = e.Models[listed]
	case len(e.Models) > 0 && (wanted == "" || !attached):
		e.Model = e.Models[0]
	case wanted == "":
		return fmt.Errorf("%s lists no models (%w); check the URL, or name the model with --model",
			secret.PublicURL(e.URLs[0]), cmp.Or(e.listErr, errors.New("the list is empty")))
	default:
		e.Model = loadgen.Model{ID: wanted}
		if len(e.Models) > 0 {
			e.Model.Simulated = e.Models[0].Simulated
			e.progress.Note("The server lists %s and not %s, so the results may be another model's. Check --model.", e.ModelNames(), ShownName(wanted))
		}
	}
	return nil
}
