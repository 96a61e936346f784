package pipeline

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/weights/checkpoint"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/internal/weights/publish"
	"github.com/servebench/servebench/internal/weights/quantize"
)

// openStores uses no network.
func (j *job) openStores() error {
	settings := j.scenario.Publish
	if j.stores = nil; j.cluster != nil && j.stagesWeights() {
		settings.S3 = cmp.Or(settings.S3, j.scenario.Deploy.Kubernetes.Bucket)
	}
	if settings.S3 != "" {
		bucket, err := publish.S3(settings.S3, j.log)
		if err != nil {
			return err
		}
		j.stores = append(j.stores, bucket)
	}
	if settings.Hub != "" && j.scenario.Quantize.Mode != "none" {
		repos, err := publish.Hub(settings.Hub, settings.Public, j.log)
		if err != nil {
			return err
		}
		j.stores = append(j.stores, repos)
	}
	return nil
}

// published names the run's weights in a store.
func (j *job) published() (publish.Model, error) {
	key, err := j.model.conversion.Key()
	return publish.Model{Name: j.publishedName(), Mode: j.model.conversion.Mode, Key: key}, err
}

func (j *job) publishedName() string {
	repo, _ := hub.SplitRepo(j.repoName())
	return strings.TrimSuffix(path.Base(repo), ".gguf")
}

// checkStores leaves a cluster's to its preflight.
func (j *job) checkStores(ctx context.Context) error {
	if j.cluster != nil {
		return nil
	}
	for _, store := range j.stores {
		if err := store.Check(ctx); err != nil {
			return err
		}
	}
	return nil
}

// storesFor leaves out the Hub where nothing was quantized.
func (j *job) storesFor(model publish.Model) []publish.Store {
	return slices.DeleteFunc(slices.Clone(j.stores), func(store publish.Store) bool {
		_, isBucket := store.(*publish.Bucket)
		return !isBucket && model.Mode == "none"
	})
}

func (j *job) storesWithout(ctx context.Context, model publish.Model) (missing []publish.Store, err error) {
	for _, store := range j.storesFor(model) {
		if found, err := store.Find(ctx, model); err != nil {
			return nil, err
		} else if !found {
			missing = append(missing, store)
		}
	}
	return missing, nil
}

// findPublished returns the first store that has the conversion's result, or nil.
func (j *job) findPublished(ctx context.Context) (publish.Store, error) {
	model, err := j.published()
	if err != nil || model.Mode == "none" {
		return nil, err
	}
	for _, store := range j.stores {
		if found, err := store.Find(ctx, model); err != nil {
			return nil, err
		} else if found {
			return store, nil
		}
	}
	return nil, nil
}

// restorePublished brings a published result into the cache, and returns its place; "" if there is none.
func (j *job) restorePublished(ctx context.Context) (string, error) {
	store, err := j.findPublished(ctx)
	if store == nil {
		return "", err
	}
	model, err := j.published()
	if err == nil {
		_, err = quantize.Restore(ctx, j.model.conversion, func(dir, _ string) error { return store.Download(ctx, model, dir, j.byteProgress()) })
	}
	return store.Location(model), err
}

func (j *job) publish(ctx context.Context) error {
	model, err := j.publishable()
	if err != nil {
		return err
	}
	missing, err := j.storesWithout(ctx, model)
	for _, store := range missing {
		if err == nil {
			err = store.Upload(ctx, model, j.byteProgress())
		}
	}
	if err != nil {
		return err
	}
	var places []string
	for _, store := range j.storesFor(model) {
		places = append(places, store.Location(model))
	}
	switch j.record.Weights.Published = places; {
	case len(places) == 0:
		return errNothingToPublish
	case j.cluster != nil && j.cluster.publishedByJob:
		return skip("the Job has published to " + strings.Join(places, " and "))
	case len(missing) == 0:
		return skip("the weights are already in " + strings.Join(places, " and "))
	}
	j.log.Info("publish: " + strings.Join(places, " and "))
	return nil
}

var errNothingToPublish error = skip("nothing was quantized, and the Hub takes no plain copy")

func (j *job) publishable() (publish.Model, error) {
	switch settings := j.scenario.Publish; {
	case len(j.stores) == 0 && settings.Hub == "":
		return publish.Model{}, skip("the scenario names no destination")
	case len(j.stores) == 0:
		return publish.Model{}, errNothingToPublish
	}
	model, err := j.published()
	if j.weightsStayAway() {
		return model, err
	}
	if result := j.model.result; model.Mode != "none" {
		model.Dir, model.Files = result.Dir, append(slices.Sorted(maps.Keys(result.Receipt.Files)), quantize.ReceiptName)
		return model, err
	}
	var listErr error
	model.Dir, model.Files, listErr = checkpoint.ModelFiles(j.model.path)
	return model, errors.Join(err, listErr)
}
