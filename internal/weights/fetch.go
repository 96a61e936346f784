package weights

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/weights/checkpoint"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/internal/weights/quantize"
)

// Examine takes only the small files, and refuses a model that cannot be converted. A GGUF repo has no
// small files, so it is downloaded if mayDownload is set, and otherwise left unread.
func (s *Supply) Examine(ctx context.Context, mayDownload bool) (model Model, err error) {
	sourceID := ""
	if IsLocal(s.Source) {
		var info checkpoint.Info
		info, err = checkpoint.Inspect(s.Source)
		model = Model{Path: s.Source, SourceBytes: info.Bytes}
	} else {
		model, sourceID, err = s.fetchMetadata(ctx, mayDownload && (!s.StaysAway || s.ConvertElsewhere != nil))
	}
	if err != nil {
		return model, err
	}
	model.Layout, model.LayoutErr = ReadLayout(model.Path)
	model.Conversion = s.conversion(model.Path, sourceID)
	if model.Unread {
		return model, nil
	}
	return s.checkConversion(model)
}

// withModelOpt adds the format that ModelOpt's older checkpoints state only in a file of its own.
func withModelOpt(config []byte, dir string) ([]byte, error) {
	var beside struct{ Quantization json.RawMessage }
	text, err := checkpoint.ReadFile(filepath.Join(dir, quantConfigName))
	if errors.Is(err, fs.ErrNotExist) || bytes.Contains(config, []byte(`"quantization_config"`)) {
		return config, nil
	}
	if err := cmp.Or(err, json.Unmarshal(text, &beside)); err != nil {
		return nil, fmt.Errorf("cannot read the weights' format from %s: %w", quantConfigName, err)
	}
	if beside.Quantization == nil {
		return config, nil
	}
	return bytes.Replace(config, []byte("{"), fmt.Appendf(nil, `{"quantization_config":%s,`, beside.Quantization), 1), nil
}

// ReadLayout reads the config.json in a model's folder.
func ReadLayout(dir string) (*gpu.Model, error) {
	config, err := checkpoint.ReadFile(filepath.Join(dir, "config.json"))
	if err != nil {
		return nil, errors.New("the model's config.json is not at hand")
	}
	return parseLayout(config, dir)
}

func parseLayout(config []byte, dir string) (*gpu.Model, error) {
	config, err := withModelOpt(config, dir)
	if err != nil {
		return nil, err
	}
	layout, err := gpu.ParseModel(config)
	if err != nil {
		return nil, err
	}
	return &layout, nil
}

func (s *Supply) fetchMetadata(ctx context.Context, wantsGGUF bool) (model Model, sourceID string, err error) {
	snapshot, err := s.Resolve(ctx)
	if err != nil {
		return model, "", err
	}
	if snapshot.Stale {
		s.Progress.Note("The Hub could not be reached, so the cached commit %s was used. Set revision to pin it.", snapshot.Commit)
	}
	model = Model{
		Path: cmp.Or(snapshot.GGUF, snapshot.Dir), Commit: snapshot.Commit, SourceBytes: snapshot.Size(),
		Unread:   snapshot.GGUF != "" && !wantsGGUF,
		download: func(ctx context.Context) error { return snapshot.Fetch(ctx, s.Progress.Bytes()) },
	}
	switch {
	case snapshot.GGUF == "":
		err = snapshot.FetchMetadata(ctx)
	case wantsGGUF:
		err = model.download(ctx) // a file's type is known only from the file
	}
	return model, snapshot.ID(), err
}

// Resolve lists the source's files on the Hub.
func (s *Supply) Resolve(ctx context.Context) (*hub.Snapshot, error) {
	client, err := hub.FromEnvironment()
	if err != nil {
		return nil, err
	}
	client.Log = s.Progress.Log
	return client.Resolve(ctx, s.Source, s.Revision)
}

// Download leaves the weights on the Hub when their conversion has been done before.
func (s *Supply) Download(ctx context.Context, model Model) error {
	if _, cached := quantize.Lookup(model.Conversion); cached || s.StaysAway || model.download == nil {
		return nil
	}
	if store, err := s.findPublished(ctx, model); store != nil || err != nil {
		return err
	}
	return model.download(ctx)
}
