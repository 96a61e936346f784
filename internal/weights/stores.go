package weights

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/weights/checkpoint"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/internal/weights/publish"
	"github.com/servebench/servebench/internal/weights/quantize"
)

const errNothingToPublish = failure.Skip("nothing was quantized, and the Hub takes no plain copy")

// Open sets the Stores, unless it has done so. It uses no network.
func (s *Supply) Open() error {
	if s.Stores != nil {
		return nil
	}
	if address := cmp.Or(s.Publish.S3, s.Bucket); address != "" {
		bucket, err := publish.S3(address, s.Progress.Log)
		if err != nil {
			return err
		}
		s.Stores = append(s.Stores, bucket)
	}
	if s.Publish.Hub != "" && s.Quantize.Mode != "none" {
		repos, err := publish.Hub(s.Publish.Hub, s.Publish.Public, s.Progress.Log)
		if err != nil {
			return err
		}
		s.Stores = append(s.Stores, repos)
	}
	return nil
}

// CheckStores makes sure that each can be written.
func (s *Supply) CheckStores(ctx context.Context) error {
	for _, store := range s.Stores {
		if err := store.Check(ctx); err != nil {
			return err
		}
	}
	return nil
}

// S3 is the bucket among the stores; nil if there is none.
func (s *Supply) S3() *publish.Bucket {
	for _, store := range s.Stores {
		if bucket, ok := store.(*publish.Bucket); ok {
			return bucket
		}
	}
	return nil
}

// PublishedName is the model's name in a store.
func (s *Supply) PublishedName() string {
	repo, _ := hub.SplitRepo(s.Name)
	return strings.TrimSuffix(path.Base(repo), ".gguf")
}

// PublishedAs names the converted weights in a store.
func (s *Supply) PublishedAs(model Model) (publish.Model, error) {
	key, err := model.Conversion.Key()
	return publish.Model{Name: s.PublishedName(), Mode: model.Conversion.Mode, Key: key}, err
}

// storesFor leaves out the Hub where nothing was quantized.
func (s *Supply) storesFor(model publish.Model) []publish.Store {
	return slices.DeleteFunc(slices.Clone(s.Stores), func(store publish.Store) bool {
		_, isBucket := store.(*publish.Bucket)
		return !isBucket && model.Mode == "none"
	})
}

func (s *Supply) storesWithout(ctx context.Context, model publish.Model) (missing []publish.Store, err error) {
	for _, store := range s.storesFor(model) {
		if found, err := store.Find(ctx, model); err != nil {
			return nil, err
		} else if !found {
			missing = append(missing, store)
		}
	}
	return missing, nil
}

// findPublished returns the first store that has the conversion's result, or nil.
func (s *Supply) findPublished(ctx context.Context, model Model) (publish.Store, error) {
	published, err := s.PublishedAs(model)
	if err != nil || published.Mode == "none" {
		return nil, err
	}
	for _, store := range s.Stores {
		if found, err := store.Find(ctx, published); err != nil {
			return nil, err
		} else if found {
			return store, nil
		}
	}
	return nil, nil
}

// restorePublished brings a published result into the cache, and returns its place; "" if there is none.
func (s *Supply) restorePublished(ctx context.Context, model Model) (string, error) {
	store, err := s.findPublished(ctx, model)
	if store == nil {
		return "", err
	}
	published, err := s.PublishedAs(model)
	if err == nil {
		_, err = quantize.Restore(ctx, model.Conversion, func(dir, _ string) error { return store.Download(ctx, published, dir, s.Progress.Bytes()) })
	}
	return store.Location(published), err
}

// Upload returns the model with the places that have it, also with a failure.Skip that says why there was no work.
func (s *Supply) Upload(ctx context.Context, model Model) (Model, error) {
	published, err := s.publishable(model)
	if err != nil {
		return model, err
	}
	missing, err := s.storesWithout(ctx, published)
	for _, store := range missing {
		if err == nil {
			err = store.Upload(ctx, published, s.Progress.Bytes())
		}
	}
	if err != nil {
		return model, err
	}
	for _, store := range s.storesFor(published) {
		model.Published = append(model.Published, store.Location(published))
	}
	switch places := strings.Join(model.Published, " and "); {
	case places == "":
		return model, errNothingToPublish
	case model.publishedElsewhere:
		return model, failure.Skip("the Job has published to " + places)
	case len(missing) == 0:
		return model, failure.Skip("the weights are already in " + places)
	default:
		s.Progress.Log.Info("publish: " + places)
		return model, nil
	}
}

func (s *Supply) publishable(model Model) (publish.Model, error) {
	switch {
	case len(s.Stores) == 0 && s.Publish.Hub == "":
		return publish.Model{}, failure.Skip("the scenario names no destination")
	case len(s.Stores) == 0:
		return publish.Model{}, errNothingToPublish
	}
	published, err := s.PublishedAs(model)
	if err != nil || s.StaysAway {
		return published, err
	}
	if published.Mode == "none" {
		published.Dir, published.Files, err = checkpoint.ModelFiles(model.Path)
		return published, err
	}
	published.Dir = model.Result.Dir
	published.Files = append(slices.Sorted(maps.Keys(model.Result.Receipt.Files)), quantize.ReceiptName)
	return published, nil
}

// DownloadPublished fills a folder from a published model's S3 address.
func DownloadPublished(ctx context.Context, address, dir string, reporter *progress.Reporter) error {
	place := path.Clean(strings.TrimPrefix(address, "s3://"))
	bucket, err := publish.S3("s3://"+path.Dir(path.Dir(place)), reporter.Log)
	if err != nil {
		return err
	}
	return bucket.Download(ctx, publish.Model{Name: path.Base(path.Dir(place)), Key: path.Base(place)}, dir, reporter.Bytes())
}
