package pipeline

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/target/local"
	"github.com/servebench/servebench/internal/weights/checkpoint"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/internal/weights/quantize"
)

// model is the weights as the stages hand them on.
type model struct {
	// path is a folder or a GGUF file: the source, and after the quantize stage what is served.
	path string
	// sourceID is repo@commit for a model from the Hub.
	sourceID string
	// sourceBytes is the size of the source's files.
	sourceBytes int64
	// layout is what config.json says of the model's memory; layoutErr says why there is none.
	layout    *gpu.Model
	layoutErr error
	// downloadWeights is set while the source's weights are still on the Hub.
	downloadWeights func(context.Context) error
	// unread is set for a GGUF file that stays on the Hub.
	unread bool
	// ready is the source's own quantization, if it is served as it is for that reason.
	ready string
	// conversion is the job that turns the source into what is served, and result what came of it.
	conversion quantize.Job
	result     quantize.Result
}

// isLocal relies on scenarios making the paths of local models absolute.
func isLocal(name string) bool { return filepath.IsAbs(name) }

func checkModelName(name string) error {
	if isLocal(name) {
		if _, err := os.Stat(name); err != nil {
			return failure.Input("cannot open the model: %w", err)
		}
	} else if !hub.ValidRepo(name) {
		return failure.Input("the model %q is neither a folder nor a Hub repo such as org/name", name)
	}
	return nil
}

func (j *job) skipWithoutWeights() error {
	if target := j.scenario.Deploy.Target; !deploy.NeedsWeights(target) && !isCluster(j.scenario) {
		return skip("target " + target + " needs no weights")
	}
	if claim := j.scenario.Deploy.Kubernetes.Volume.Claim; claim != "" {
		return skip("the weights are on the volume " + claim)
	}
	return nil
}

// fetch leaves the weights on the Hub when their conversion has been done before.
func (j *job) fetch(ctx context.Context) error {
	if err := j.skipWithoutWeights(); err != nil {
		return err
	}
	if err := j.checkStores(ctx); err != nil {
		return err
	}
	if err := j.examineModel(ctx); err != nil {
		return err
	}
	if err := j.checkFit(); err != nil {
		return err
	}
	if _, cached := quantize.Lookup(j.model.conversion); cached || j.weightsStayAway() {
		return nil
	}
	if store, err := j.findPublished(ctx); store != nil || err != nil {
		return err
	}
	return j.fetchWeights(ctx)
}

// examineModel takes only the small files.
func (j *job) examineModel(ctx context.Context) error {
	j.model = model{path: j.scenario.Model}
	if isLocal(j.model.path) {
		info, err := checkpoint.Inspect(j.model.path)
		if j.model.sourceBytes = info.Bytes; err != nil {
			return err
		}
	} else if err := j.fetchMetadata(ctx); err != nil {
		return err
	}
	if j.model.layout, j.model.layoutErr = readLayout(j.model.path); j.model.layout != nil {
		j.record.ModelNumParameters = j.model.layout.Parameters()
	}
	return j.planConversion()
}

func readLayout(dir string) (*gpu.Model, error) {
	config, err := checkpoint.ReadFile(filepath.Join(dir, "config.json"))
	if err != nil {
		return nil, errors.New("the model's config.json is not at hand")
	}
	layout, err := gpu.ParseModel(config)
	if err != nil {
		return nil, err
	}
	return &layout, nil
}

func (j *job) fetchMetadata(ctx context.Context) error {
	client, err := hub.FromEnvironment()
	if err != nil {
		return err
	}
	client.Log = j.log
	// A resumed run keeps the commit that it started with.
	snapshot, err := client.Resolve(ctx, j.scenario.Model, cmp.Or(j.record.ModelRevision, j.scenario.Revision))
	if err != nil {
		return err
	}
	if snapshot.Stale {
		j.note("The Hub could not be reached, so the cached commit %s was used. Set revision to pin it.", snapshot.Commit)
	}
	j.record.ModelRevision, j.model.sourceBytes = snapshot.Commit, snapshot.Size()
	j.model.path, j.model.sourceID = cmp.Or(snapshot.GGUF, snapshot.Dir), snapshot.ID()
	j.model.downloadWeights = func(ctx context.Context) error { return snapshot.Fetch(ctx, j.byteProgress()) }
	if snapshot.GGUF != "" {
		// A file's type is known only from the file.
		if j.model.unread = j.metadataOnly || j.cluster != nil && !j.stagesWeights(); j.model.unread {
			return nil
		}
		return j.fetchWeights(ctx)
	}
	return snapshot.FetchMetadata(ctx)
}

func (j *job) fetchWeights(ctx context.Context) error {
	if j.model.downloadWeights != nil {
		return j.model.downloadWeights(ctx)
	}
	return nil
}

// describeModel reads the served weights, since the source's may never have been downloaded.
func (j *job) describeModel() error {
	if j.weightsStayAway() {
		config, _ := checkpoint.ReadConfig(j.model.path)
		j.record.ModelArchitecture = config.Architecture
		return nil
	}
	info, err := checkpoint.Inspect(j.model.path)
	if err != nil {
		return err
	}
	if source, err := checkpoint.ReadConfig(j.model.conversion.Source); err == nil {
		info.Architecture = source.Architecture
	}
	j.record.ModelArchitecture, j.record.ModelNumParameters = info.Architecture, info.Parameters
	params := j.scenario.GenerationParams
	if need := params.MaxInputTokens + params.MaxOutputTokens; info.ContextLength > 0 && need > info.ContextLength {
		j.note("Requests take %d tokens and the model was trained on %d. Lower max_input_tokens if the server refuses them.", need, info.ContextLength)
	}
	return nil
}
