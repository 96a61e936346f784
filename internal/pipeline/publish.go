package pipeline

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/checkpoint"
	"github.com/servebench/servebench/internal/hub"
	"github.com/servebench/servebench/internal/publish"
	"github.com/servebench/servebench/internal/quantize"
)

// openStores uses no network.
func (j *job) openStores() error {
	settings := j.scenario.Publish
	j.stores = nil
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
	repo, _ := hub.SplitRepo(j.repoName())
	key, err := j.model.conversion.Key()
	return publish.Model{Name: strings.TrimSuffix(path.Base(repo), ".gguf"), Mode: j.model.conversion.Mode, Key: key}, err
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
	var places []string
	uploaded := false
	for _, store := range j.stores {
		if _, isBucket := store.(*publish.Bucket); !isBucket && model.Mode == "none" {
			continue
		}
		found, err := store.Find(ctx, model)
		if err == nil && !found {
			uploaded, err = true, store.Upload(ctx, model, j.byteProgress())
		}
		if err != nil {
			return err
		}
		places = append(places, store.Location(model))
		j.record.Weights.Published = places
	}
	switch {
	case len(places) == 0:
		return errNothingToPublish
	case !uploaded:
		return skip("the weights are already in " + strings.Join(places, " and "))
	}
	j.log.Info("publish: " + strings.Join(places, " and "))
	return nil
}

var errNothingToPublish error = skip("nothing was quantized, and the Hub takes no plain copy")

func (j *job) publishable() (publish.Model, error) {
	switch settings := j.scenario.Publish; {
	case settings.S3 == "" && settings.Hub == "":
		return publish.Model{}, skip("the scenario names no destination")
	case len(j.stores) == 0:
		return publish.Model{}, errNothingToPublish
	}
	model, err := j.published()
	if result := j.model.result; model.Mode != "none" {
		model.Dir, model.Files = result.Dir, append(slices.Sorted(maps.Keys(result.Receipt.Files)), quantize.ReceiptName)
		return model, err
	}
	var listErr error
	model.Dir, model.Files, listErr = checkpoint.ModelFiles(j.model.path)
	return model, errors.Join(err, listErr)
}
