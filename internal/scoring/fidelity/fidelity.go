// Package fidelity owns the comparison of two deployments' predictions on the same prompts.
// Record and Compare are separate phases, so the two need not be up together.
package fidelity

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/results"
)

const (
	maxTokens  = 4096
	maxPrompts = 100_000
)

// Server posts JSON to a route such as /v1/completions. Its errors are *loadgen.Failure.
type Server interface {
	Post(ctx context.Context, route string, body, reply any) error
}

// Side is one of the two deployments.
type Side struct {
	Server Server
	Model  string
}

// Options shape a phase. Compare takes its prompts and tokens from the reference.
type Options struct {
	Prompts []string
	// Tokens is the longest reply.
	Tokens int
	// Concurrency is the number of prompts in work at once; zero means one.
	Concurrency int
	// Timeout bounds each request; zero means two minutes.
	Timeout time.Duration
	// Progress counts prompts. Its calls never overlap.
	Progress func(done, total int)
}

// Record writes the baseline's greedy replies and their log-probabilities to path, or adds those that it lacks.
func Record(ctx context.Context, baseline Side, path string, o Options) error {
	prompts := distinct(o.Prompts)
	switch {
	case len(prompts) == 0 || len(prompts) > maxPrompts:
		return failure.Input("a comparison takes 1 to %d prompts, not %d", maxPrompts, len(prompts))
	case o.Tokens < 1 || o.Tokens > maxTokens:
		return failure.Input("a comparison takes replies of 1 to %d tokens, not %d", maxTokens, o.Tokens)
	case slices.Contains(prompts, ""):
		return failure.Input("prompt %d is empty", slices.Index(o.Prompts, "")+1)
	}
	reference, err := resume[entry](path, header{
		Kind: referenceKind, Model: baseline.Model, Tokens: o.Tokens,
		Prompts: len(prompts), Repeats: len(o.Prompts) - len(prompts), Source: digest(prompts),
	})
	if err != nil {
		return err
	}
	m := &model{Side: baseline, timeout: o.Timeout}
	err = fill(ctx, m, reference, o, func(ctx context.Context, index int) (e entry, err error) {
		e.Prompt = prompts[index]
		if e.PromptIDs, err = m.tokenize(ctx, e.Prompt); err != nil {
			return e, err
		}
		own, err := m.greedy(ctx, e.PromptIDs, o.Tokens)
		e.reply = own.reply()
		return e, err
	})
	if err != nil {
		return fmt.Errorf("baseline: %w", err)
	}
	return nil
}

// Compare measures the candidate against a complete reference. It keeps its work in progressPath, and resumes from there.
func Compare(ctx context.Context, candidate Side, referencePath, progressPath string, o Options) (results.Fidelity, error) {
	reference, err := read[entry](referencePath, referenceKind)
	if err != nil {
		return results.Fidelity{}, err
	}
	if len(reference.items) < reference.Prompts {
		return results.Fidelity{}, failure.Input("%s holds %d of its %d prompts; record the baseline again to finish it",
			referencePath, len(reference.items), reference.Prompts)
	}
	wanted := reference.header
	wanted.Kind, wanted.Model, wanted.Source = progressKind, candidate.Model, digest(reference.items)
	progress, err := resume[outcome](progressPath, wanted)
	if err != nil {
		return results.Fidelity{}, err
	}
	m := &model{Side: candidate, timeout: o.Timeout}
	err = fill(ctx, m, progress, o, func(ctx context.Context, index int) (outcome, error) {
		return m.follow(ctx, reference.items[index], reference.Tokens)
	})
	if err != nil {
		return results.Fidelity{}, fmt.Errorf("candidate: %w", err)
	}
	for index, e := range reference.items {
		if len(progress.items[index].Chosen) != len(e.IDs) {
			return results.Fidelity{}, failure.Input("%s does not match the reference at prompt %d; remove it to start again", progressPath, index+1)
		}
	}
	return summarize(reference, progress), nil
}

// fill does the work for each prompt that the journal lacks. A full journal needs no server.
func fill[T item](ctx context.Context, m *model, j *worklog[T], o Options, work func(context.Context, int) (T, error)) error {
	report := func() {
		if o.Progress != nil {
			o.Progress(len(j.items), j.Prompts)
		}
	}
	report()
	var missing []int
	for index := range j.Prompts {
		if _, done := j.items[index]; !done {
			missing = append(missing, index)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	if err := m.meet(ctx); err != nil {
		return err
	}
	if j.Probe != nil && !slices.Equal(j.Probe, m.probe) {
		return otherTokenizer("a test text", j.Probe, m.probe)
	}
	j.Probe = m.probe
	if err := j.rewrite(); err != nil {
		return err
	}
	// One prompt's failure starts no more, but lets those in work finish and be kept.
	group, open := errgroup.WithContext(ctx)
	group.SetLimit(max(o.Concurrency, 1))
	var saving sync.Mutex
	for _, index := range missing {
		group.Go(func() error {
			if err := open.Err(); err != nil {
				return err
			}
			result, err := work(ctx, index)
			if err != nil {
				return fmt.Errorf("prompt %d: %w", index+1, err)
			}
			saving.Lock()
			defer saving.Unlock()
			defer report()
			return j.add(index, result)
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("%w (%d of %d prompts are kept in %s)", err, len(j.items), j.Prompts, j.path)
	}
	return nil
}

// distinct drops repeats: a greedy reply to the same prompt is no new evidence.
func distinct(prompts []string) (kept []string) {
	seen := map[string]bool{}
	for _, prompt := range prompts {
		if !seen[prompt] {
			seen[prompt], kept = true, append(kept, prompt)
		}
	}
	return kept
}
