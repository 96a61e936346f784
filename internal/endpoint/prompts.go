package endpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/workload"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

// prompts is the workload as fitted to the server.
type prompts struct {
	source loadgen.Source
	// calibrated is set once the lengths rest on the server's own counts.
	calibrated bool
	// accepted is set once the server has taken a request in its present form.
	accepted bool
}

// Prompts fits the requests to the server's tokenizer. Where that has no route of its
// own, mayGenerate allows two short generations, whose usage tells the same.
func (e *Endpoint) Prompts(ctx context.Context, mayGenerate bool) (loadgen.Source, error) {
	if len(e.classes) > 0 {
		return e.mixedPrompts(ctx, mayGenerate)
	}
	if e.prompts.source == nil || mayGenerate && !e.prompts.calibrated {
		if err := e.fitPrompts(ctx, mayGenerate); err != nil {
			return nil, err
		}
	}
	return e.prompts.source, nil
}

// TakePromptsFrom changes to those of a plan with another salt.
func (e *Endpoint) TakePromptsFrom(p plan.Plan) {
	e.plan, e.prompts.source = p, nil
	for i, class := range e.classes {
		class.TakePromptsFrom(p.Load.Classes[i])
	}
}

func (e *Endpoint) fitPrompts(ctx context.Context, mayGenerate bool) error {
	api, count := e.Options.API.Traits(), e.counter()
	options := workload.SourceOptions{Chat: api.Chat, Count: count, Progress: e.ShowCounting}
	var err error
	options.Vocabulary, err = workload.Calibrate(ctx, func(ctx context.Context, prompt string) (int, error) {
		return count(ctx, loadgen.Request{Prompt: prompt})
	}, true, e.plan.Given.Salt)
	if err != nil {
		e.progress.Log.Debug("the server's tokenizer cannot be asked: " + err.Error())
		if options.Count = nil; mayGenerate && (api.Limits || api.Pools) {
			options.Vocabulary, err = workload.Calibrate(ctx, e.countByUsage, false, e.plan.Given.Salt)
		}
	}
	if e.prompts.calibrated = err == nil; err != nil {
		if options.Vocabulary = (workload.Vocabulary{}); mayGenerate && e.plan.Load.Workload.Name() == "synthetic" {
			e.progress.Note("The server did not count a prompt's tokens, so lengths assume one token a word. Turn on its usage reports for exact lengths.")
		}
	}
	e.prompts.source, err = e.plan.Load.Workload.Source(ctx, options)
	e.progress.NoteAll(e.plan.Load.Workload.Notes())
	return cmp.Or(ctx.Err(), err)
}

// counter asks the server's tokenizer. That knows nothing of a reranker's query, nor of the template that a pooling
// model puts around each input, so the usage of one short request tells what those add.
func (e *Endpoint) counter() func(context.Context, loadgen.Request) (int, error) {
	count := e.Client.CountTokens
	if !e.Options.API.Traits().Pools {
		return count
	}
	var once sync.Once
	added := 0
	return func(ctx context.Context, request loadgen.Request) (int, error) {
		tokens, err := count(ctx, request)
		if err != nil {
			return 0, err
		}
		once.Do(func() {
			if used, err := e.countByUsage(ctx, request.Prompt); err == nil {
				added = used - tokens
			}
		})
		return tokens + added, nil
	}
}

// ShowCounting is the progress of counting a dataset's tokens.
func (e *Endpoint) ShowCounting(done, total int) {
	e.progress.Status(0, "counting tokens", fmt.Sprintf("%d of %d prompts", done, total))
}

func (e *Endpoint) countByUsage(ctx context.Context, prompt string) (int, error) {
	if tokens := e.sendAlone(ctx, e.plan.Load.Workload.Alone(prompt)).InputTokens; tokens != nil {
		return *tokens, nil
	}
	return 0, errors.New("the reply has no usage")
}

// Probe makes sure that the server takes our requests, unless it has taken one already.
func (e *Endpoint) Probe(ctx context.Context) error {
	if e.prompts.accepted {
		return nil
	}
	if len(e.classes) > 0 {
		return e.negotiateClasses(ctx, nil)
	}
	e.progress.Say("sending a first request")
	probes := 0
	return e.Negotiate(ctx, func(source loadgen.Source) error {
		probes++
		sample := e.sendAlone(ctx, source(fmt.Sprint("probe-", probes), 0))
		if refusal := profiles.Refusal(&sample); refusal != nil {
			return refusal
		}
		if sample.OK() {
			e.ProbeTook = time.Duration(sample.Latency * float64(time.Second))
		}
		return ctx.Err()
	})
}

// sendAlone sends a request outside any measurement.
func (e *Endpoint) sendAlone(ctx context.Context, request loadgen.Request) results.Sample {
	clock := loadgen.Clock{Speed: e.plan.SimSpeed()}
	ctx, cancel := context.WithTimeout(ctx, clock.Wall(e.plan.Scenario.Sweep.Timeout))
	defer cancel()
	sample := Hiding(e.Client, e.progress.Secrets()).Send(ctx, request).Sample
	clock.Convert(&sample)
	return sample
}
