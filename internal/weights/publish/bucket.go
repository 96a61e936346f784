package publish

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/publish/s3"
	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

const maxFolderNameBytes = 128

// Bucket is a Store under one prefix of an S3 bucket.
type Bucket struct {
	Client *s3.Client // the connection, which may carry other things than models
	Prefix string     // empty, or ending in a slash

	log *slog.Logger
}

// S3 returns the store at s3://bucket/prefix, set up by the standard AWS_* variables and files. It uses no network,
// and keys are missed only when a request needs them.
func S3(url string, log *slog.Logger) (*Bucket, error) {
	place, isS3 := strings.CutPrefix(url, "s3://")
	bucket, prefix, _ := strings.Cut(place, "/")
	prefix = strings.Trim(prefix, "/")
	if !isS3 || strings.ContainsAny(place, "@?#") || (prefix != "" && !transfer.SafePath(prefix)) {
		// The value is left out, since it may hold a password.
		return nil, failure.Input("the S3 address must be written as s3://bucket/prefix, without keys, a query or \"..\"")
	}
	if prefix != "" {
		prefix += "/"
	}
	log = orDiscard(log)
	client, err := s3.New(bucket, log)
	if err != nil {
		return nil, err
	}
	return &Bucket{Client: client, Prefix: prefix, log: log}, nil
}

func orDiscard(log *slog.Logger) *slog.Logger {
	if log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return log
}

func (b *Bucket) folder(model Model) string {
	return b.Prefix + plainName(model.Name, maxFolderNameBytes) + "/" + model.Key + "/"
}

// Location ends in a slash, without which KServe would also download folders whose names begin the same.
func (b *Bucket) Location(model Model) string { return b.Client.URL(b.folder(model)) }

// Check implements Store. It does not create the bucket.
func (b *Bucket) Check(ctx context.Context) error { return b.Client.Check(ctx, b.Prefix) }

// notWhole says why a folder cannot be used. Uploading mends it.
type notWhole struct{ error }

var errNoManifest = errors.New("it has no manifest")

// whole returns the model's manifest if every object that it lists is there.
func (b *Bucket) whole(ctx context.Context, model Model) (manifest, error) {
	if err := model.checkKey(); err != nil {
		return manifest{}, err
	}
	content, err := b.Client.Get(ctx, b.folder(model)+manifestName, maxListBytes)
	switch {
	case errors.Is(err, s3.ErrNotFound):
		return manifest{}, notWhole{errNoManifest}
	case errors.Is(err, s3.ErrTooLarge):
		return manifest{}, notWhole{err}
	case err != nil:
		return manifest{}, err
	}
	listed, err := parseManifest(content, model.Key)
	if err != nil {
		return manifest{}, notWhole{fmt.Errorf("%s %w", manifestName, err)}
	}
	return listed, b.verify(ctx, model, listed.Files)
}

func (b *Bucket) verify(ctx context.Context, model Model, files []transfer.File) error {
	return eachFile(ctx, files, func(ctx context.Context, file transfer.File) error {
		held, err := b.Client.Holds(ctx, b.folder(model)+file.Path, file)
		if err == nil && !held {
			return notWhole{fmt.Errorf("%s is missing or was replaced", file.Path)}
		}
		return err
	})
}

func eachFile(ctx context.Context, files []transfer.File, do func(context.Context, transfer.File) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(s3.Parallel)
	for _, file := range files {
		group.Go(func() error { return do(ctx, file) })
	}
	return group.Wait()
}

// Find implements Store.
func (b *Bucket) Find(ctx context.Context, model Model) (bool, error) {
	_, err := b.whole(ctx, model)
	if why, ok := errors.AsType[notWhole](err); ok {
		if !errors.Is(why.error, errNoManifest) {
			b.log.WarnContext(ctx, "the published copy is damaged and will not be used", "location", b.Location(model), "cause", why.Error())
		}
		return false, nil
	}
	return err == nil, err
}

// Download implements Store.
func (b *Bucket) Download(ctx context.Context, model Model, dir string, progress Progress) error {
	listed, err := b.whole(ctx, model)
	if _, ok := errors.AsType[notWhole](err); ok {
		return fmt.Errorf("%s is not a whole model (%w); publish it again", b.Location(model), err)
	}
	if err != nil {
		return err
	}
	err = fillEmpty(dir, func() error {
		meter := transfer.NewMeter(transfer.Size(listed.Files), progress)
		return eachFile(ctx, listed.Files, func(ctx context.Context, file transfer.File) error {
			return b.Client.GetFile(ctx, b.folder(model)+file.Path, file, filepath.Join(dir, filepath.FromSlash(file.Path)), meter)
		})
	})
	if errors.Is(err, s3.ErrDamaged) {
		return failure.Transient("%w; if this happens again, delete that object and publish again", err)
	}
	return err
}

// Upload implements Store. Uploads of one key take turns, and the first whole result stays: an outside quantizer
// may give other bytes each time, and a mixture of two results would load without complaint.
func (b *Bucket) Upload(ctx context.Context, model Model, progress Progress) error {
	if err := model.checkKey(); err != nil {
		return err
	}
	// A folder that was copied out of a bucket has that bucket's manifest.
	names := slices.DeleteFunc(slices.Clone(model.Files), func(name string) bool { return name == manifestName })
	files, err := transfer.Hash(ctx, model.Dir, names)
	if err != nil {
		return err
	}
	if err := b.Client.MakeBucket(ctx); err != nil {
		return err
	}
	meter := transfer.NewMeter(transfer.Size(files), progress)
	return b.Client.WithLock(ctx, strings.TrimSuffix(b.folder(model), "/")+".lock", func(ctx context.Context) error {
		_, err := b.whole(ctx, model)
		if _, ok := errors.AsType[notWhole](err); ok {
			return b.fill(ctx, model, files, meter)
		}
		if err == nil {
			meter.Add(transfer.Size(files))
		}
		return err
	})
}

// fill makes the folder hold exactly the files, then their manifest. The caller holds the lock.
func (b *Bucket) fill(ctx context.Context, model Model, files []transfer.File, meter *transfer.Meter) error {
	folder := b.folder(model)
	if err := b.removeOthers(ctx, folder, files); err != nil {
		return err
	}
	err := eachFile(ctx, files, func(ctx context.Context, file transfer.File) error {
		if err := b.Client.AbortUploads(ctx, folder+file.Path); err != nil {
			return err
		}
		return b.Client.PutFile(ctx, folder+file.Path, file, meter)
	})
	if err == nil {
		err = b.verify(ctx, model, files)
	}
	if _, ok := errors.AsType[notWhole](err); ok {
		return failure.Transient("%s changed during the upload (%w); run again", b.Location(model), err)
	}
	if err != nil {
		return err
	}
	content, err := json.MarshalIndent(manifest{Format: manifestFormat, Key: model.Key, Files: files}, "", "  ")
	if err != nil {
		return err
	}
	return b.Client.Put(ctx, folder+manifestName, append(content, '\n'))
}

// removeOthers deletes an untrue manifest, and the files of an earlier try that a server would load with ours.
func (b *Bucket) removeOthers(ctx context.Context, folder string, files []transfer.File) error {
	keys, err := b.Client.List(ctx, folder)
	if err != nil {
		return err
	}
	wanted := map[string]bool{}
	for _, file := range files {
		wanted[folder+file.Path] = true
	}
	for _, key := range keys {
		if !wanted[key] {
			if err := b.Client.Remove(ctx, key); err != nil {
				return err
			}
		}
	}
	return nil
}
