package hubdata

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/suggest"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/scenarios"
)

const (
	defaultConfig = "default"
	defaultSplit  = "train"
)

// split is the files that a reference stands for. All are of one format.
type split struct {
	dataset    *hub.Dataset
	repo, name string
	files      []hub.File
	format     string
	// partial marks a converted split that the Hub cut short.
	partial bool
}

// unreadableError says that only the datasets library could read the repo's own files.
type unreadableError struct{ error }

func (e unreadableError) Unwrap() error { return e.error }

func unreadable(name, cause string) error {
	return unreadableError{failure.Input("%s %s, and no Parquet copy of it was found on the Hub; save its rows as JSON lines or Parquet, and name that file", name, cause)}
}

func locate(ctx context.Context, client *hub.Client, ref reference, revision string) (*split, error) {
	dataset, err := client.Dataset(ctx, ref.repo, revision)
	if err != nil {
		return nil, err
	}
	name := scenarios.HubPrefix + ref.repo
	if _, isScript := find(dataset.Files, path.Base(ref.repo)+".py"); isScript {
		return nil, unreadable(name, "is built by a Python script, which bench does not run")
	}
	configs, err := configsOf(ctx, dataset)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	chosen, splitName, err := chooseConfig(name, configs, ref.names, dataset.Files)
	if err != nil {
		return nil, err
	}
	splits := chosen.splits(dataset.Files)
	names := slices.Sorted(maps.Keys(splits))
	if splitName == "" && len(names) == 1 {
		splitName = names[0]
	}
	files, found := splits[cmp.Or(splitName, defaultSplit)]
	switch name += ":" + chosen.Name; {
	case len(names) == 0:
		return nil, unreadable(name, "has no data files")
	case !found && splitName == "":
		return nil, failure.Input("%s has several splits; write %[1]s:SPLIT with one of %s", name, suggest.Quoted(names))
	case !found:
		return nil, failure.Input("%s has no split %.80q; its splits are %s", name, splitName, suggest.Quoted(names))
	}
	s := &split{dataset: dataset, repo: ref.repo, name: name + ":" + cmp.Or(splitName, defaultSplit)}
	s.format, s.files = commonest(files)
	s.partial = chosen.converted && strings.Contains(files[0].Path, "/partial-")
	switch {
	case len(chosen.ColumnNames)+len(chosen.Field) > 0:
		return nil, unreadable(s.name, "needs its card's field or column_names to be read")
	case !slices.Contains(readable, s.format):
		return nil, unreadable(s.name, "is made of "+s.format+" files, which bench does not read")
	}
	return s, nil
}

func find(files []hub.File, name string) (hub.File, bool) {
	if i := slices.IndexFunc(files, func(f hub.File) bool { return f.Path == name }); i >= 0 {
		return files[i], true
	}
	return hub.File{}, false
}

// chooseConfig takes a single name for a config if there is one so called, and else for a split.
func chooseConfig(dataset string, configs []config, names []string, files []hub.File) (chosen config, splitName string, err error) {
	var all []string
	usual := -1
	for i, c := range configs {
		if all = append(all, c.Name); len(configs) == 1 || c.Default || c.Name == defaultConfig {
			usual = i
		}
	}
	names = append(slices.Clone(names), "", "")
	named, alone := slices.Index(all, names[0]), len(names) == 3
	isSplit := alone && usual >= 0 && configs[usual].splits(files)[names[0]] != nil
	switch {
	case named >= 0 && isSplit && named != usual:
		err = failure.Input("%s has both a config and a split %q; write %[1]s:CONFIG:SPLIT", dataset, names[0])
	case isSplit:
		return configs[usual], names[0], nil
	case named >= 0:
		return configs[named], names[1], nil
	case names[0] == "" && usual >= 0:
		return configs[usual], names[1], nil
	case names[0] == "":
		err = failure.Input("%s has several configs; write %[1]s:CONFIG with one of %s", dataset, suggest.Quoted(all))
	case alone && usual >= 0:
		err = failure.Input("%s has no config or split %.80q; its configs are %s, and its splits %s",
			dataset, names[0], suggest.Quoted(all), suggest.Quoted(slices.Sorted(maps.Keys(configs[usual].splits(files)))))
	default:
		err = failure.Input("%s has no config %.80q; write %[1]s:CONFIG[:SPLIT] with one of %[3]s", dataset, names[0], suggest.Quoted(all))
	}
	return config{}, "", err
}

var (
	// readable is in the order in which the datasets library breaks a tie.
	readable = []string{".parquet", ".json", ".csv", ".txt", ".tsv"}
	// otherData is what that library also takes for data.
	otherData = strings.Fields(".arrow .lance .tar .zip .xml .h5 .hdf5 .pdf .png .jpg .jpeg .webp .gif .bmp .tif .tiff .wav .mp3 .flac .ogg .mp4 .mkv .avi .mov")
)

// formatOf is empty for a file that holds no data. Of the ways to compress one, only gzip is read.
func formatOf(name string) string {
	suffixes := strings.Split(strings.ToLower(path.Base(name)), ".")[1:]
	for i, suffix := range slices.Backward(suffixes) {
		format := "." + suffix
		if format == ".jsonl" || format == ".ndjson" {
			format = ".json"
		}
		if !slices.Contains(readable, format) && !slices.Contains(otherData, format) {
			continue
		}
		if rest := strings.Join(suffixes[i+1:], "."); slices.Contains([]string{"zst", "zstd", "bz2", "xz", "lz4"}, rest) {
			format += "." + rest
		}
		return format
	}
	return ""
}

// commonest keeps the files of the format that most have.
func commonest(files []hub.File) (format string, kept []hub.File) {
	byFormat := map[string][]hub.File{}
	for _, file := range files {
		byFormat[formatOf(file.Path)] = append(byFormat[formatOf(file.Path)], file)
	}
	for _, candidate := range slices.Concat(readable, slices.Sorted(maps.Keys(byFormat))) {
		// Such a file only describes the images or sounds beside it.
		describes := len(byFormat) > 1 && !slices.ContainsFunc(byFormat[candidate], func(f hub.File) bool { return !strings.HasPrefix(path.Base(f.Path), "metadata.") })
		if len(byFormat[candidate]) > len(kept) && !describes {
			format, kept = candidate, byFormat[candidate]
		}
	}
	return format, kept
}
