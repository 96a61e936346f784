package pipeline

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/weights"
	"github.com/servebench/servebench/internal/weights/quantize"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

// Quantized is what Quantize made.
type Quantized struct {
	quantize.Receipt
	Path      string   `json:"path"`
	Reused    bool     `json:"reused"`
	Published []string `json:"published,omitempty"`
}

// Quantize runs the stages up to publish, for weights that no run is waiting for. log takes an outside quantizer's output.
func Quantize(ctx context.Context, scenario *scenarios.Scenario, out string, log io.Writer, view progress.View) (*Quantized, error) {
	p := plan.Outline(scenario)
	reporter := progress.New(view, "", p.Secrets())
	supply := &weights.Supply{Spec: p.Weights(), Progress: reporter}
	supply.Standalone, supply.Engine, supply.Out = true, "", out
	defer supply.Release()
	err := supply.Check()
	if out != "" {
		err = cmp.Or(err, quantize.CheckOut(out))
	}
	if err != nil {
		return nil, reporter.Public(err)
	}
	var model weights.Model
	stages := []stage{{"fetch", func(ctx context.Context) (err error) {
		if err := supply.CheckStores(ctx); err != nil {
			return err
		}
		if model, err = supply.Examine(ctx, true); err != nil {
			return err
		}
		return supply.Download(ctx, model)
	}}, {"quantize", func(ctx context.Context) (err error) {
		model, err = supply.Convert(ctx, model, log)
		return err
	}}}
	if scenario.Publish != (scenarios.Publish{}) {
		stages = append(stages, stage{"publish", func(ctx context.Context) (err error) {
			model, err = supply.Upload(ctx, model)
			return err
		}})
	}
	unsaved := sequence{stages: new([]results.Stage), save: func() error { return nil }, progress: reporter}
	for _, next := range stages {
		unsaved.planned = append(unsaved.planned, next.name)
	}
	err = reporter.Public(unsaved.runAll(ctx, stages...))
	if model.Served == nil {
		return nil, err
	}
	return &Quantized{Receipt: model.Result.Receipt, Path: model.Result.Path, Reused: model.Result.Reused, Published: model.Published}, err
}

// FetchInto fills a pod's volume from a published model's S3 address, or from repo@commit.
func FetchInto(ctx context.Context, source, dir string, view progress.View) (err error) {
	// A restarted pod runs its init containers again.
	marker := filepath.Join(dir, ".fetched")
	if _, err := os.Stat(marker); err == nil {
		return nil
	}
	s := scenarios.Default()
	if strings.HasPrefix(source, "s3://") {
		err = weights.DownloadPublished(ctx, source, dir, progress.New(view, "", plan.Outline(s).Secrets()))
	} else {
		s.Model, s.Revision, _ = strings.Cut(source, "@")
		_, err = Quantize(ctx, s, dir, os.Stderr, view)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(marker, nil, 0o644)
}
