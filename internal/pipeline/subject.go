package pipeline

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/workload"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// prompts is the workload as fitted to the server.
type prompts struct {
	source loadgen.Source
	// calibrated is set once the lengths rest on the server's own counts.
	calibrated bool
	// accepted is set once the server has taken a request in its present form.
	accepted bool
}

func (j *job) loadWorkload() (err error) {
	w, params := j.scenario.Workload, j.scenario.GenerationParams
	usual := scenarios.Default().GenerationParams
	unit, _ := time.ParseDuration("1" + w.TraceUnit) // 0 without one
	j.workload, err = workload.Load(workload.Spec{
		TraceUnit: unit, JoinLines: w.JoinLines, Forced: w.Output == "forced",
		InputChosen: params.MaxInputTokens != usual.MaxInputTokens, OutputChosen: params.MaxOutputTokens != usual.MaxOutputTokens,
		Dataset: w.Dataset, Trace: w.Trace, TraceSpeed: w.TraceSpeed, TraceStart: w.TraceStart, TraceEnd: w.TraceEnd,
		InputTokens: params.MaxInputTokens, OutputTokens: params.MaxOutputTokens, InputSpread: w.InputSpread, OutputSpread: w.OutputSpread,
		SharedPrefix: w.SharedPrefix, Turns: w.Turns, ThinkTime: w.ThinkTime,
		Formatter: results.Formatter(j.scenario.Formatter), ReusePrompts: w.ReusePrompts, Seed: w.Seed, Salt: j.salt,
	})
	if err == nil {
		err = j.suitDataset()
	}
	return cmp.Or(err, j.loadGraders())
}

// suitDataset fills in the settings that follow from the rows.
func (j *job) suitDataset() error {
	w := &j.scenario.Workload
	if j.workload.OnlyLengths() && j.scenario.OutputIsDefault() && w.API != string(loadgen.Predict) {
		w.Output = "forced"
	}
	if !j.workload.ChatOnly() {
		return nil
	}
	if w.API = cmp.Or(w.API, string(loadgen.Chat)); w.API != string(loadgen.Chat) {
		return failure.Input("%s has chat requests, tools, formats or images, which the %s API cannot carry; use --api chat (workload.api)", w.Dataset, w.API)
	}
	return nil
}

// subject fits the requests to the server's tokenizer. Where that has no route of its
// own, mayGenerate allows two short generations, whose usage tells the same.
func (j *job) subject(ctx context.Context, mayGenerate bool) (profiles.Subject, error) {
	if j.prompts.source == nil || mayGenerate && !j.prompts.calibrated {
		if err := j.fitPrompts(ctx, mayGenerate); err != nil {
			return profiles.Subject{}, err
		}
	}
	return profiles.Subject{Sender: j.ranked(j.server.sender()), Source: j.prompts.source, Run: j.run, Clock: j.clock()}, nil
}

func (j *job) fitPrompts(ctx context.Context, mayGenerate bool) error {
	client, api := j.server.client, j.server.options.API
	options := workload.SourceOptions{Chat: api == loadgen.Chat, Count: client.CountTokens, Progress: j.countingProgress}
	var err error
	options.Vocabulary, err = workload.Calibrate(ctx, func(ctx context.Context, prompt string) (int, error) {
		return client.CountTokens(ctx, loadgen.Request{Prompt: prompt})
	}, true, j.salt)
	if err != nil {
		j.log.Debug("the server's tokenizer cannot be asked: " + err.Error())
		if options.Count = nil; mayGenerate && api != loadgen.Predict {
			options.Vocabulary, err = workload.Calibrate(ctx, j.countByUsage, false, j.salt)
		}
	}
	if j.prompts.calibrated = err == nil; err != nil {
		if options.Vocabulary = workload.Uncalibrated(); mayGenerate && j.record.Workload.Source == "synthetic" {
			j.note("The server did not count a prompt's tokens, so lengths assume one token a word. Turn on its usage reports for exact lengths.")
		}
	}
	j.prompts.source, err = j.workload.Source(ctx, options)
	j.noteAll(j.workload.Notes())
	return cmp.Or(ctx.Err(), err)
}

func (j *job) countByUsage(ctx context.Context, prompt string) (int, error) {
	if tokens := j.sendAlone(ctx, loadgen.Request{Prompt: prompt, MaxTokens: 1}).InputTokens; tokens != nil {
		return *tokens, nil
	}
	return 0, errors.New("the reply has no usage")
}

// sendAlone sends a request outside any measurement.
func (j *job) sendAlone(ctx context.Context, request loadgen.Request) results.Sample {
	ctx, cancel := context.WithTimeout(ctx, j.clock().Wall(j.scenario.Sweep.Timeout))
	defer cancel()
	sample := j.secrets.sender(j.server.client).Send(ctx, request).Sample
	j.clock().Convert(&sample)
	return sample
}

// clock starts with the run, so that a resumed one's windows follow its earlier ones.
func (j *job) clock() loadgen.Clock {
	return loadgen.Clock{Speed: j.record.Setup.SimSpeed, Start: j.record.Timestamp}
}
