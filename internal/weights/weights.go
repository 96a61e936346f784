// Package weights takes a model from its source to the files that a server loads: it fetches, quantizes and publishes them.
package weights

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/weights/checkpoint"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/internal/weights/publish"
	"github.com/servebench/servebench/internal/weights/quantize"
	"github.com/servebench/servebench/results"
	"github.com/servebench/servebench/scenarios"
)

const worstLayers = 5

// Spec says which weights are wanted.
type Spec struct {
	// Source is a Hub repo or an absolute path, and Name what the record calls it.
	Source, Revision, Name string
	Quantize               scenarios.Quantize
	Publish                scenarios.Publish
	// WorkDir is where an outside quantizer starts.
	WorkDir string
	// Engine loads the result.
	Engine string
	// Standalone is for weights that are made for their own sake. A setting that does not apply is then an error.
	Standalone bool
	// Out, if set, is a new folder that takes the result in place of the cache.
	Out string
}

// Supply brings the weights of a Spec to one server. Its target says how, with the fields after Progress.
type Supply struct {
	Spec
	Progress *progress.Reporter

	// Unneeded is the reason why the server takes no weights from here.
	Unneeded failure.Skip
	// Bucket is where the server fetches them, if Publish names no other.
	Bucket string
	// StaysAway says that this machine never needs more than the small files.
	StaysAway bool
	// ConvertElsewhere, if set, has another machine quantize and publish them.
	ConvertElsewhere func(context.Context, Model, io.Writer) error

	// Stores are set by Open.
	Stores []publish.Store
	// holds keep the weights in the cache until Release.
	holds []func()
}

// Model is what is known of the weights. Each step returns it with more filled in.
type Model struct {
	// Path is a folder or a GGUF file: the source, and once quantized what is served. It is empty in a draft.
	Path string
	// Commit is set for a model from the Hub.
	Commit      string
	SourceBytes int64
	// Layout is what config.json says of the model's memory; LayoutErr says why there is none.
	Layout    *gpu.Model
	LayoutErr error
	// Unread is set for a GGUF file that stays on the Hub.
	Unread bool
	// Ready is the source's own quantization, if it is served as it is for that reason.
	Ready string
	// Conversion turns the source into what is served, and Result is what came of it.
	Conversion quantize.Job
	Result     quantize.Result
	// Served describes the weights that the server gets, once they are quantized.
	Served *checkpoint.Info
	// Published lists the places that have them.
	Published []string

	// download is set while the source's weights are still on the Hub.
	download           func(context.Context) error
	publishedElsewhere bool
}

// IsLocal relies on scenarios making the paths of local models absolute.
func IsLocal(name string) bool { return filepath.IsAbs(name) }

// Check needs no network.
func (s *Supply) Check() error {
	mode := s.Quantize.Mode
	if engine.Named(s.Engine).NeedsGGUF && quantize.FormatOf(mode) == quantize.CompressedTensors {
		return failure.Input("engine %s loads only GGUF files, and mode %s writes none; set quantize.mode to q8_0, or change deploy.engine", s.Engine, mode)
	}
	return cmp.Or(checkModelName(s.Source), s.Open())
}

func checkModelName(name string) error {
	if IsLocal(name) {
		if _, err := os.Stat(name); err != nil {
			return failure.Input("cannot open the model: %w", err)
		}
	} else if !hub.ValidRepo(name) {
		return failure.Input("the model %q is neither a folder nor a Hub repo such as org/name", name)
	}
	return nil
}

// Draft is the model before anything of it has been read.
func (s *Supply) Draft() Model { return Model{Conversion: s.conversion("", "")} }

// Release lets the cache drop the weights again.
func (s *Supply) Release() {
	for _, release := range s.holds {
		release()
	}
}

// Describe writes what is known of the weights into a record.
func (m Model) Describe(record *results.Record) error {
	record.ModelRevision = cmp.Or(m.Commit, record.ModelRevision)
	if m.Layout != nil {
		record.ModelNumParameters = m.Layout.Parameters()
	}
	if m.Served == nil {
		return nil
	}
	record.ModelArchitecture = m.Served.Architecture
	record.ModelNumParameters = cmp.Or(m.Served.Parameters, record.ModelNumParameters)
	record.Setup.Quantization = cmp.Or(m.Ready, m.Conversion.Mode)
	key, err := m.Conversion.Key()
	receipt := m.Result.Receipt
	record.Weights = &results.Weights{Key: key, SourceBytes: receipt.SourceBytes, Bytes: receipt.Bytes, WorstLayers: map[string]float64{}, Published: m.Published}
	record.Weights.CameQuantized = !quantize.IsFullPrecision(m.Ready)
	// Of weights that are served as they are and never came here, only the Hub's listing tells.
	if receipt.Bytes == 0 && m.Conversion.Mode == "none" {
		record.Weights.SourceBytes, record.Weights.Bytes = m.SourceBytes, m.SourceBytes
	}
	for _, layer := range receipt.Worst(worstLayers) {
		record.Weights.WorstLayers[layer.Name] = layer.Error
	}
	return err
}
