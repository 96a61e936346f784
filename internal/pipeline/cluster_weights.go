package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/servebench/servebench/internal/target/cluster/kube"
	"github.com/servebench/servebench/internal/target/local"
	"github.com/servebench/servebench/internal/weights/checkpoint"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/internal/weights/publish"
	"github.com/servebench/servebench/internal/weights/quantize"
)

// stagesWeights is true where pods cannot take the weights from the Hub or a volume as they are.
func (j *job) stagesWeights() bool {
	s := j.scenario
	return s.Deploy.Kubernetes.Volume.Claim == "" && (isLocal(s.Model) || s.Quantize.Mode != "none" || s.Publish.S3 != "")
}

// weightsBucket is the store that pods load from; nil if there is none.
func (j *job) weightsBucket() *publish.Bucket {
	for _, store := range j.stores {
		if bucket, ok := store.(*publish.Bucket); ok {
			return bucket
		}
	}
	return nil
}

// convertsInJob spares a laptop the download. The runner's image has no outside quantizer.
func (j *job) convertsInJob() bool {
	c, s := j.cluster, j.scenario
	return c != nil && j.stagesWeights() && !isLocal(s.Model) && !quantize.NeedsProgram(s.Quantize.Mode) &&
		!strings.Contains(s.Model, ":") && (c.Cluster == nil || !c.Inside)
}

// weightsAt says where pods get the weights, given their place in S3 and the source's commit.
func (j *job) weightsAt(location, commit string) kube.Weights {
	s := j.scenario
	switch volume := s.Deploy.Kubernetes.Volume; {
	case volume.Claim != "":
		return kube.Weights{Claim: volume.Claim, Path: volume.Path}
	case j.stagesWeights():
		return kube.Weights{S3: location}
	}
	spec, _ := j.spec()
	if container, _ := deploy.InPod(spec); container.Downloads {
		return kube.Weights{}
	}
	return kube.Weights{Hub: s.Model + "@" + commit}
}

// draftWeights has placeholders for what only the Hub can tell.
func (j *job) draftWeights() kube.Weights {
	location := "s3://{bucket}/"
	if bucket := j.weightsBucket(); bucket != nil {
		location = bucket.Location(publish.Model{Name: j.publishedName(), Key: j.scenario.Quantize.Mode + "-KEY"})
	}
	return j.weightsAt(location, cmp.Or(j.scenario.Revision, "main"))
}

func (j *job) plannedWeights(ctx context.Context) (kube.Weights, []error) {
	weights := j.draftWeights()
	if fromHub := weights.Claim == "" && (weights.S3 == "" || j.convertsInJob()); fromHub {
		if client, err := hub.FromEnvironment(); err == nil {
			weights.Gated = client.NeedsToken(ctx, j.scenario.Model)
			weights.Bytes = j.sizeOnHub(ctx, client)
		}
	}
	if j.stagesWeights() && j.weightsBucket() == nil {
		return kube.Weights{}, []error{errors.New("pods have no way to get local or quantized weights; set publish.s3 to s3://bucket/prefix")}
	}
	return weights, nil
}

// sizeOnHub is that of weights which are served as they are. It is 0 if unknown: the fetch stage says why.
func (j *job) sizeOnHub(ctx context.Context, client *hub.Client) int64 {
	if j.stagesWeights() {
		return 0
	}
	client.Log = j.log
	snapshot, err := client.Resolve(ctx, j.scenario.Model, cmp.Or(j.record.ModelRevision, j.scenario.Revision))
	if err != nil {
		return 0
	}
	return snapshot.Size()
}

// weightsStayAway is true where this machine never needs the weights.
func (j *job) weightsStayAway() bool {
	return j.cluster != nil && (!j.stagesWeights() || j.convertsInJob())
}

// conversions keeps the cells of a matrix from each starting a Job for the same weights.
var conversions sync.Map

// quantizeInJob has the cluster quantize and publish, unless every store has the result.
func (j *job) quantizeInJob(ctx context.Context) error {
	model, err := j.published()
	if err != nil {
		return err
	}
	turn, _ := conversions.LoadOrStore(model.Key, make(chan struct{}, 1))
	j.report("waiting for the same work of another run", 0)
	select {
	case turn.(chan struct{}) <- struct{}{}:
		defer func() { <-turn.(chan struct{}) }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if missing, err := j.storesWithout(ctx, model); err != nil {
		return err
	} else if len(missing) == 0 {
		return cmp.Or(j.adoptReceipt(ctx, model), error(skip("the weights are in "+j.weightsBucket().Location(model))))
	}
	log := j.secrets.Writer(appender(j.path(quantizeLogFile)))
	if err := errors.Join(j.runTask(ctx, j.quantizeTask(), log), log.Flush()); err != nil {
		return err
	}
	j.cluster.publishedByJob = true
	if missing, err := j.storesWithout(ctx, model); err != nil || len(missing) > 0 {
		return cmp.Or(err, errors.New("the Job ended, but its result is not published; give pods the same store, and a runner_image of this version"))
	}
	return j.adoptReceipt(ctx, model)
}

// adoptReceipt gives the record the sizes, errors and warnings of a conversion that ran elsewhere.
func (j *job) adoptReceipt(ctx context.Context, model publish.Model) error {
	if model.Mode == "none" {
		return nil
	}
	bucket := j.weightsBucket()
	folder := strings.TrimPrefix(bucket.Location(model), bucket.Client.URL(""))
	encoded, err := bucket.Client.Get(ctx, folder+quantize.ReceiptName, maxSnapshotBytes)
	if err == nil {
		err = json.Unmarshal(encoded, &j.model.result.Receipt)
	}
	if err != nil {
		return fmt.Errorf("cannot read %s in %s: %w", quantize.ReceiptName, bucket.Location(model), err)
	}
	return j.recordWeights()
}

func (j *job) quantizeTask() kube.Task {
	s, conversion := j.scenario, j.model.conversion
	args := []string{"quantize", s.Model, "--mode=" + conversion.Mode, "--revision=" + cmp.Or(j.record.ModelRevision, s.Revision, "main")}
	if bucket := j.weightsBucket(); bucket != nil {
		args = append(args, "--s3="+bucket.Client.URL(bucket.Prefix))
	}
	if s.Publish.Hub != "" {
		args = append(args, "--hub="+s.Publish.Hub, fmt.Sprint("--public=", s.Publish.Public))
	}
	for _, pattern := range conversion.Ignore {
		args = append(args, "--ignore="+pattern)
	}
	return kube.Task{Name: "quantize", Args: args, Workers: 1, DiskBytes: 2 * j.model.sourceBytes}
}

// placeWeights runs once they have been published.
func (j *job) placeWeights() error {
	location := ""
	if j.stagesWeights() {
		model, err := j.published()
		if err != nil {
			return err
		}
		location = j.weightsBucket().Location(model)
	}
	j.cluster.weights = j.weightsAt(location, j.record.ModelRevision)
	j.cluster.weights.Bytes = j.model.sourceBytes
	// Of weights that are served as they are and never came here, only the Hub's listing tells.
	if weights := j.record.Weights; weights != nil && weights.Bytes == 0 {
		weights.SourceBytes, weights.Bytes = j.model.sourceBytes, j.model.sourceBytes
	}
	return nil
}

// pathInPod is the model as the engine is given it.
func (j *job) pathInPod(weights kube.Weights) string {
	mode := cmp.Or(j.model.conversion.Mode, j.scenario.Quantize.Mode)
	switch gguf, _ := checkpoint.FindGGUF(j.model.path); {
	case weights.Claim != "" && strings.HasSuffix(j.scenario.Model, ".gguf"):
		return kube.ModelDir + "/" + filepath.Base(j.scenario.Model)
	case weights.S3 == "" && weights.Hub == "" && weights.Claim == "":
		return j.scenario.Model
	case j.model.unread:
		return kube.ModelDir + "/" + filepath.Base(j.model.path)
	case gguf != "":
		return kube.ModelDir + "/" + filepath.Base(gguf)
	case quantize.FormatOf(mode) == quantize.GGUF:
		return kube.ModelDir + "/" + quantize.GGUFName(mode)
	}
	return kube.ModelDir
}
