package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/target/cluster/kube"
	"github.com/servebench/servebench/internal/weights"
	"github.com/servebench/servebench/internal/weights/checkpoint"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/internal/weights/publish"
	"github.com/servebench/servebench/internal/weights/quantize"
)

func (c *cluster) Weights() *weights.Supply { return c.supply }

// routeWeights says how they get to the pods. That changes once this machine is known to be inside the cluster.
func (c *cluster) routeWeights() {
	k := c.Plan.Scenario.Deploy.Kubernetes
	if k.Volume.Claim != "" {
		c.supply.Unneeded = failure.Skip("the weights are on the volume " + k.Volume.Claim)
	}
	if c.stagesWeights() {
		c.supply.Bucket = k.Bucket
	}
	c.supply.StaysAway, c.supply.ConvertElsewhere = !c.stagesWeights() || c.convertsInJob(), nil
	if c.convertsInJob() {
		c.supply.ConvertElsewhere = func(ctx context.Context, model weights.Model, log io.Writer) error {
			return c.runTask(ctx, c.quantizeTask(model), log)
		}
	}
}

// stagesWeights is true where pods cannot take the weights from the Hub or a volume as they are.
func (c *cluster) stagesWeights() bool {
	s := c.Plan.Scenario
	return s.Deploy.Kubernetes.Volume.Claim == "" && (weights.IsLocal(s.Model) || s.Quantize.Mode != "none" || s.Publish.S3 != "")
}

// convertsInJob spares a laptop the download. The runner's image has no outside quantizer.
func (c *cluster) convertsInJob() bool {
	s := c.Plan.Scenario
	return c.stagesWeights() && !weights.IsLocal(s.Model) && !quantize.NeedsProgram(s.Quantize.Mode) && !strings.Contains(s.Model, ":") && !c.isInside()
}

// weightsOf says where pods get a model. A draft has placeholders for what only the Hub can tell.
func (c *cluster) weightsOf(model weights.Model) (source kube.Weights, err error) {
	s := c.Plan.Scenario
	source.Bytes = model.SourceBytes
	switch volume := s.Deploy.Kubernetes.Volume; {
	case volume.Claim != "":
		source.Claim, source.Path = volume.Claim, volume.Path
	case c.stagesWeights() && c.supply.S3() == nil:
		source.S3 = "s3://{bucket}/"
	case c.stagesWeights():
		published := publish.Model{Name: c.supply.PublishedName(), Key: s.Quantize.Mode + "-KEY"}
		if model.Path != "" {
			published, err = c.supply.PublishedAs(model)
		}
		source.S3 = c.supply.S3().Location(published)
	case !engine.Named(s.Deploy.Engine).Downloads:
		source.Hub = s.Model + "@" + cmp.Or(model.Commit, s.Revision, "main")
	}
	return source, err
}

func (c *cluster) plannedWeights(ctx context.Context) (kube.Weights, []error) {
	if c.stagesWeights() && c.supply.S3() == nil {
		return kube.Weights{}, []error{errors.New("pods have no way to get local or quantized weights; set publish.s3 to s3://bucket/prefix")}
	}
	source, _ := c.weightsOf(c.supply.Draft()) // a draft has no key that could fail
	if fromHub := source.Claim == "" && (source.S3 == "" || c.convertsInJob()); !fromHub {
		return source, nil
	}
	// What the Hub does not tell here, the fetch stage reports.
	if client, err := hub.FromEnvironment(); err == nil {
		source.Gated = client.NeedsToken(ctx, c.supply.Source)
	}
	if !c.stagesWeights() {
		if snapshot, err := c.supply.Resolve(ctx); err == nil {
			source.Bytes = snapshot.Size()
		}
	}
	return source, nil
}

func (c *cluster) quantizeTask(model weights.Model) kube.Task {
	s, conversion := c.Plan.Scenario, model.Conversion
	args := []string{"quantize", s.Model, "--mode=" + conversion.Mode, "--revision=" + cmp.Or(model.Commit, s.Revision, "main")}
	if bucket := c.supply.S3(); bucket != nil {
		args = append(args, "--s3="+bucket.Client.URL(bucket.Prefix))
	}
	if s.Publish.Hub != "" {
		args = append(args, "--hub="+s.Publish.Hub, fmt.Sprint("--public=", s.Publish.Public))
	}
	for _, pattern := range conversion.Ignore {
		args = append(args, "--ignore="+pattern)
	}
	return kube.Task{Name: "quantize", Args: args, Workers: 1, DiskBytes: 2 * model.SourceBytes}
}

// pathInPod is the model as the engine is given it.
func (c *cluster) pathInPod(model weights.Model, source kube.Weights) string {
	mode := cmp.Or(model.Conversion.Mode, c.Plan.Scenario.Quantize.Mode)
	switch gguf, _ := checkpoint.FindGGUF(model.Path); {
	case source.Claim != "" && strings.HasSuffix(c.Plan.Scenario.Model, ".gguf"):
		return kube.ModelDir + "/" + filepath.Base(c.Plan.Scenario.Model)
	case source.S3 == "" && source.Hub == "" && source.Claim == "":
		return c.Plan.Scenario.Model
	case model.Unread:
		return kube.ModelDir + "/" + filepath.Base(model.Path)
	case gguf != "":
		return kube.ModelDir + "/" + filepath.Base(gguf)
	case quantize.FormatOf(mode) == quantize.GGUF:
		return kube.ModelDir + "/" + quantize.GGUFName(mode)
	}
	return kube.ModelDir
}
