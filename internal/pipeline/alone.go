package pipeline

import (
	"cmp"
	"context"
	"io"

	"github.com/servebench/servebench/internal/weights/quantize"
	"github.com/servebench/servebench/scenarios"
)

// alone is set on a job that makes weights and serves nothing, so it has no run folder.
type alone struct {
	out string
	log io.Writer
}

// Quantized is what Quantize made.
type Quantized struct {
	quantize.Receipt
	Path      string   `json:"path"`
	Reused    bool     `json:"reused"`
	Published []string `json:"published,omitempty"`
}

// Quantize runs the stages up to publish, into a new folder or, if out is empty, the cache.
// log takes an outside quantizer's output.
func Quantize(ctx context.Context, scenario *scenarios.Scenario, out string, log io.Writer, view View) (*Quantized, error) {
	j := newJob(scenario, Options{View: view}, false)
	j.alone, j.save = &alone{out, log}, func() error { return nil }
	defer j.releaseWeights()
	err := j.checkWeights()
	if out != "" {
		err = cmp.Or(err, quantize.CheckOut(out))
	}
	stages := []stage{{"fetch", sparingMemory(j.fetch)}, {"quantize", sparingMemory(j.quantize)}}
	if scenario.Publish != (scenarios.Publish{}) {
		stages = append(stages, stage{"publish", j.publish})
	}
	if err == nil {
		err = j.runAll(ctx, stages)
	}
	if j.record.Weights == nil {
		return nil, j.labelled(err)
	}
	result := j.model.result
	return &Quantized{Receipt: result.Receipt, Path: result.Path, Reused: result.Reused, Published: j.record.Weights.Published}, j.labelled(err)
}
