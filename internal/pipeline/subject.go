package pipeline

import (
	"context"
	"fmt"
	"time"

	"github.com/servebench/servebench/internal/workload"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/profiles"
	"github.com/servebench/servebench/results"
)

// subject readies the requests for the server's tokenizer.
func (j *job) subject(ctx context.Context) profiles.Subject {
	client := j.server.client
	vocabulary, err := workload.Calibrate(ctx, func(ctx context.Context, prompt string) (int, error) {
		return client.CountTokens(ctx, loadgen.Request{Prompt: prompt})
	}, true)
	if err != nil {
		j.log.Debug("the server's tokenizer cannot be asked: " + err.Error())
		vocabulary = workload.Uncalibrated()
	}
	params := j.scenario.GenerationParams
	prompts := workload.Synthetic{
		Vocabulary: vocabulary, InputTokens: params.MaxInputTokens, OutputTokens: params.MaxOutputTokens,
		Seed: j.scenario.Workload.Seed, Salt: j.salt,
	}
	return profiles.Subject{Sender: j.secrets.sender(client), Source: prompts.Request, Run: j.run, Watch: j.watch}
}

// probe sends one request before a load, and returns its duration if it succeeded.
func (j *job) probe(ctx context.Context, subject profiles.Subject) (time.Duration, error) {
	j.report("sending a first request", 0)
	probeCtx, cancel := context.WithTimeout(ctx, j.scenario.Sweep.Timeout)
	defer cancel()
	sample := subject.Sender.Send(probeCtx, subject.Source("probe", 0)).Sample
	if refusal := profiles.Refusal(&sample); refusal != nil {
		return 0, j.server.explain(refusal)
	}
	if !sample.OK() {
		return 0, ctx.Err()
	}
	return time.Duration(sample.Latency * float64(time.Second)), nil
}

func (j *job) watch(progress profiles.Progress) {
	status := fmt.Sprintf("%s, %d", progress.Label, progress.Done)
	if progress.Total > 0 {
		status += fmt.Sprintf(" of %d", progress.Total)
	}
	status += " requests"
	if progress.Failed > 0 {
		status += fmt.Sprintf(", %d failed", progress.Failed)
	}
	if progress.Done == 0 && progress.Sample != nil && progress.Sample.Phase == results.WarmUp {
		status = progress.Label + ", warming up"
	}
	j.report(status, progress.Remaining)
}
