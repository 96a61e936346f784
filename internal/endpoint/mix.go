package endpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/workload"
	"github.com/servebench/servebench/loadgen"
)

// connectClasses gives each class of a mix a connection of its own, with its own model and form of request.
func (e *Endpoint) connectClasses(ctx context.Context) error {
	for _, p := range e.plan.Load.Classes {
		e.classes = append(e.classes, &Endpoint{Address: e.Address, API: p.API(), Models: e.Models, Model: e.Model, plan: p, progress: e.progress})
	}
	return e.eachClass(func(i int, class *Endpoint) error {
		wanted := e.plan.Scenario.Workload.Mix[i].Model
		if wanted != "" && wanted != e.Model.ID {
			class.Model = loadgen.Model{ID: wanted}
			if at := slices.IndexFunc(e.Models, func(m loadgen.Model) bool { return m.ID == wanted }); at >= 0 {
				class.Model = e.Models[at]
			}
		}
		options := class.clientOptions()
		options.TLS, options.BarePath, options.Model = e.Options.TLS, e.Options.BarePath, class.Model.ID
		if err := class.use(options); err != nil {
			return err
		}
		if wanted != "" {
			if err := class.checkListed(ctx); err != nil {
				return err
			}
		}
		return class.checkContext()
	})
}

// checkListed asks every replica, since some servers answer a name that they do not know with their own model.
func (e *Endpoint) checkListed(ctx context.Context) error {
	for i, client := range e.clients {
		address, name := secret.PublicURL(e.URLs[i]), ShownName(e.Model.ID)
		models, _ := client.Models(ctx)
		if len(models) == 0 {
			e.progress.Note("%s lists no models, so bench could not confirm that it serves %s. Check the name in workload.mix.", address, name)
		} else if !e.lists(models) {
			return failure.Input("%s lists %s and not %s; correct the class's model, or load that adapter", address, (&Endpoint{Models: models}).ModelNames(), name)
		}
	}
	return ctx.Err()
}

func (e *Endpoint) eachClass(do func(i int, class *Endpoint) error) error {
	for i, class := range e.classes {
		if err := do(i, class); err != nil {
			return fmt.Errorf("the class %s: %w", e.plan.Scenario.Workload.Mix[i].Name, err)
		}
	}
	return nil
}

// negotiateClasses sends a first request of each class, so that a rare one is not first refused under load.
func (e *Endpoint) negotiateClasses(ctx context.Context, try func(loadgen.Source) error) error {
	mix := e.plan.Mix()
	var took float64
	err := e.eachClass(func(i int, class *Endpoint) error {
		if err := class.Probe(ctx); err != nil {
			return err
		}
		took += mix[i].Weight * float64(class.ProbeTook)
		if class.Options.API != e.Options.API || class.Model.ID != e.Model.ID {
			return nil
		}
		// Scoring sends its own requests, in the form that the server took.
		options := e.Options
		options.BarePath, options.Usage, options.MaxTokensField = class.Options.BarePath, class.Options.Usage, class.Options.MaxTokensField
		return e.useOptions(options)
	})
	if err != nil {
		return err
	}
	e.ProbeTook, e.prompts.accepted = time.Duration(took), true
	source, err := e.mixedPrompts(ctx, false)
	if err == nil && try != nil {
		err = try(source)
	}
	if refusal, refused := errors.AsType[*loadgen.Failure](err); refused {
		return e.explain(e.URLs[0], refusal)
	}
	return err
}

func (e *Endpoint) mixedPrompts(ctx context.Context, mayGenerate bool) (loadgen.Source, error) {
	sources := make([]loadgen.Source, len(e.classes))
	err := e.eachClass(func(i int, class *Endpoint) (err error) {
		sources[i], err = class.Prompts(ctx, mayGenerate)
		return err
	})
	return workload.Mix(e.plan.Scenario.Workload.Seed, e.plan.Mix(), sources), err
}

// byClass passes a request to the sender of its class.
type byClass map[string]loadgen.Sender

func (e *Endpoint) mixedSender() loadgen.Sender {
	senders := byClass{}
	for i, class := range e.classes {
		senders[e.plan.Scenario.Workload.Mix[i].Name] = class.Sender()
	}
	return senders
}

func (b byClass) Send(ctx context.Context, request loadgen.Request) loadgen.Reply {
	return b[request.Class].Send(ctx, request)
}
