package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/servebench/servebench/internal/checkpoint"
	"github.com/servebench/servebench/internal/deploy"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/hub"
	"github.com/servebench/servebench/internal/quantize"
)

// model is the weights as the stages hand them on.
type model struct {
	// path is a folder or a GGUF file.
	path string
	// sourceID is repo@commit for a model from the Hub.
	sourceID string
	info     checkpoint.Info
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
	if target := j.scenario.Deploy.Target; !deploy.NeedsWeights(target) {
		return skip("target " + target + " needs no weights")
	}
	return nil
}

func (j *job) fetch(ctx context.Context) (err error) {
	if err := j.skipWithoutWeights(); err != nil {
		return err
	}
	if j.model.path = j.scenario.Model; !isLocal(j.model.path) {
		if err := j.download(ctx); err != nil {
			return err
		}
	}
	if j.model.info, err = checkpoint.Inspect(j.model.path); err != nil {
		return err
	}
	info := j.model.info
	j.record.ModelArchitecture, j.record.ModelNumParameters = info.Architecture, info.Parameters
	params := j.scenario.GenerationParams
	if need := params.MaxInputTokens + params.MaxOutputTokens; info.ContextLength > 0 && need > info.ContextLength {
		j.note("Requests take %d tokens and the model was trained on %d. Lower max_input_tokens if the server refuses them.", need, info.ContextLength)
	}
	return j.checkServable(info.GGUF != "")
}

func (j *job) download(ctx context.Context) error {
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
	j.record.ModelRevision = snapshot.Commit
	j.model.path, j.model.sourceID = cmp.Or(snapshot.GGUF, snapshot.Dir), snapshot.Repo+"@"+snapshot.Commit
	if err := snapshot.FetchMetadata(ctx); err != nil {
		return err
	}
	if err := j.checkServable(snapshot.GGUF != ""); err != nil {
		return err
	}
	return snapshot.Fetch(ctx, j.byteProgress())
}

// checkServable needs only the small files, so a hopeless model costs no download.
func (j *job) checkServable(isGGUF bool) error {
	mode, engine := j.scenario.Quantize.Mode, j.scenario.Deploy.Engine
	switch {
	case isGGUF:
		return nil
	case mode != "none":
		if config, err := checkpoint.ReadConfig(j.model.path); err == nil && config.Quantization != "" && !deploy.NeedsGGUF(engine) {
			return nil
		}
		return quantize.Check(j.model.path, mode)
	case deploy.NeedsGGUF(engine):
		return failure.Input("engine %s loads only GGUF files; set quantize.mode to q8_0 or f16, or name a GGUF model", engine)
	}
	return nil
}

func (j *job) quantize(ctx context.Context) error {
	if err := j.skipWithoutWeights(); err != nil {
		return err
	}
	info, mode := j.model.info, j.scenario.Quantize.Mode
	if info.GGUF != "" || info.Quantization != "" {
		j.model.path = cmp.Or(info.GGUF, j.model.path)
		j.record.Setup.Quantization = cmp.Or(info.Quantization, "none")
		if mode != "none" && !strings.EqualFold(mode, info.Quantization) {
			j.note("The model is already %s and was served as it is, not as %s. Set quantize.mode to none, or name its source.",
				cmp.Or(info.Quantization, "a GGUF file"), mode)
		}
		return skip("the model is already " + cmp.Or(info.Quantization, "a GGUF file"))
	}
	if mode == "none" {
		return skip("quantize.mode is none")
	}
	result, err := quantize.Cached(ctx, quantize.Job{Source: j.model.path, SourceID: j.model.sourceID, Mode: mode, Progress: j.byteProgress()})
	if err != nil {
		return err
	}
	if j.model.path = result.Path; result.Reused {
		return skip("the " + mode + " weights are in the cache")
	}
	j.log.Info(fmt.Sprintf("quantize: %s to %s of %s", humanize.Bytes(uint64(result.SourceBytes)), humanize.Bytes(uint64(result.Bytes)), mode))
	return nil
}

// byteProgress reports bytes done, with the time left at the rate since its first call.
func (j *job) byteProgress() func(done, total int64) {
	var started time.Time
	var initial int64
	return func(done, total int64) {
		if started.IsZero() {
			started, initial = time.Now(), done
		}
		var remaining time.Duration
		if done > initial {
			remaining = time.Duration(float64(time.Since(started)) * float64(total-done) / float64(done-initial))
		}
		j.report(humanize.Bytes(uint64(done))+" of "+humanize.Bytes(uint64(total)), remaining)
	}
}
