package weights

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/checkpoint"
	"github.com/servebench/servebench/internal/weights/hub"
)

const configName, quantConfigName = "config.json", "hf_quant_config.json"

// classifier matches the architectures that share a model_type with a language model, but only score their input.
var classifier = regexp.MustCompile(`\b\w{1,64}For(?:(?:Sequence|Token)Classification|RewardModel)\b`)

// Outline reads a model's layout and nothing else, from a Hub repo, a folder or the config file itself.
func Outline(ctx context.Context, source, revision string, log *slog.Logger) (model Model, err error) {
	if _, choice := hub.SplitRepo(source); choice != "" && !IsLocal(source) || strings.EqualFold(filepath.Ext(source), ".gguf") {
		return model, failure.Input("%s is a GGUF file, which has no %s; name the repo or folder that it was made from", source, configName)
	}
	if err := checkModelName(source); err != nil {
		return model, err
	}
	path := source
	if !IsLocal(source) {
		client, err := hub.FromEnvironment()
		if err != nil {
			return model, err
		}
		client.Log = log
		snapshot, err := client.FetchOnly(ctx, source, revision, configName, quantConfigName)
		if err != nil {
			return model, err
		}
		path, model.Commit = filepath.Join(snapshot.Dir, configName), snapshot.Commit
	} else if info, err := os.Stat(source); err == nil && info.IsDir() {
		path = filepath.Join(source, configName)
	}
	config, err := checkpoint.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return model, failure.Input("%s has no %s; name a model in the transformers format", source, configName)
	}
	if head := classifier.Find(config); head != nil {
		return model, failure.Input("%s is a %s, which generates no text; name a model that does", source, head)
	}
	if err == nil {
		model.Layout, err = parseLayout(config, filepath.Dir(path))
	}
	if err != nil {
		return model, failure.Input("%s: %w", source, err)
	}
	return model, nil
}
