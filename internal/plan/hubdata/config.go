package hubdata

import (
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/textfile"
	"github.com/servebench/servebench/internal/weights/hub"
)

const maxCardBytes = 16 << 20

// config is an entry of a card's configs. This file follows the rules of the datasets library.
type config struct {
	Name        string   `yaml:"config_name"`
	Default     bool     `yaml:"default"`
	Folder      string   `yaml:"data_dir"`
	Patterns    patterns `yaml:"data_files"`
	Field       string   `yaml:"field"`
	ColumnNames []string `yaml:"column_names"`
	converted   bool
}

// patterns are each split's globs.
type patterns map[string][]string

// UnmarshalYAML takes a glob, a list of them, or a list of {split, path}.
func (p *patterns) UnmarshalYAML(node *yaml.Node) error {
	*p = patterns{}
	for _, item := range items(node) {
		entry := struct {
			Split string
			Path  yaml.Node
		}{defaultSplit, *item}
		if item.Kind == yaml.MappingNode {
			if err := item.Decode(&entry); err != nil {
				return err
			}
		}
		for _, glob := range items(&entry.Path) {
			var text string
			if err := glob.Decode(&text); err != nil {
				return err
			}
			(*p)[entry.Split] = append((*p)[entry.Split], text)
		}
	}
	return nil
}

func items(node *yaml.Node) []*yaml.Node {
	if node.Alias != nil {
		node = node.Alias
	}
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

var frontMatter = regexp.MustCompile(`(?s)^\s*---[ \t]*\r?\n(.*?)\n---[ \t]*(\r?\n|$)`)

func configsOf(ctx context.Context, dataset *hub.Dataset) ([]config, error) {
	if configs := convertedConfigs(dataset.Files); configs != nil {
		return configs, nil
	}
	var card struct{ Configs []config }
	for _, name := range []string{"README.md", ".huggingface.yaml"} {
		file, found := find(dataset.Files, name)
		if !found {
			continue
		}
		if file.Size > maxCardBytes {
			return nil, failure.Input("its %s is larger than the limit of 16 MiB; download a data file and name it", name)
		}
		local, err := dataset.Fetch(ctx, file)
		if err != nil {
			return nil, err
		}
		text, err := textfile.Read(local, maxCardBytes)
		if name == "README.md" {
			text = frontMatter.Expand(nil, []byte("$1"), text, frontMatter.FindSubmatchIndex(text))
		}
		if err := errors.Join(err, yaml.Unmarshal(text, &card)); err != nil {
			return nil, failure.Input("the configs in its %s cannot be read (%.200s); download a data file and name it", name, err.Error())
		}
	}
	if len(card.Configs) == 0 {
		return []config{{Name: defaultConfig}}, nil
	}
	return card.Configs, nil
}

var convertedFile = regexp.MustCompile(`^([^/]+)/(?:partial-)?([^/]+?)(?:-part\d+)?/\d{4}\.parquet$`)

// convertedConfigs knows the Hub's Parquet copy by its layout, since a pinned commit does not tell its branch.
func convertedConfigs(files []hub.File) (configs []config) {
	for _, file := range files {
		match := convertedFile.FindStringSubmatch(file.Path)
		if file.Path == "README.md" || match == nil && formatOf(file.Path) != "" {
			return nil
		} else if match == nil {
			continue
		}
		i := slices.IndexFunc(configs, func(c config) bool { return c.Name == match[1] })
		if i < 0 {
			i, configs = len(configs), append(configs, config{Name: match[1], Patterns: patterns{}, converted: true})
		}
		if glob := path.Dir(file.Path) + "/*.parquet"; !slices.Contains(configs[i].Patterns[match[2]], glob) {
			configs[i].Patterns[match[2]] = append(configs[i].Patterns[match[2]], glob)
		}
	}
	return configs
}

// splits gives each split's data files.
func (c config) splits(files []hub.File) map[string][]hub.File {
	all := c.Patterns
	if all == nil {
		all = c.guessPatterns(files)
	}
	splits := map[string][]hub.File{}
	for name, globs := range all {
		if data := slices.DeleteFunc(c.matching(files, globs), func(f hub.File) bool { return formatOf(f.Path) == "" }); len(data) > 0 {
			splits[name] = data
		}
	}
	return splits
}

const (
	shardSuffix = "-[0-9][0-9][0-9][0-9][0-9]-of-[0-9][0-9][0-9][0-9][0-9]*.*"
	separator   = `[._ 0-9\-]`
)

var (
	shardName  = regexp.MustCompile(`^(.+)-\d{5}-of-\d{5}`)
	splitWords = map[string]string{"train": "{train,training}", "validation": "{validation,valid,dev,val}", "test": "{test,testing,eval,evaluation}"}
	// splitGlobs find a split's word W, set off by a separator S: first in a folder's name, and else in a file's.
	splitGlobs = [][]string{{"**/W/**/*", "**/WS*/**/*", "**/*SW/**/*", "**/*SWS*/**/*"}, {"**/WS*", "**/*SWS*"}}
	notData    = strings.Fields("README.md config.json dataset_info.json dataset_infos.json dummy_data.zip dataset_dict.json")
)

func (c config) guessPatterns(files []hub.File) patterns {
	found := patterns{}
	for _, file := range c.matching(files, []string{"data/?*" + shardSuffix}) {
		name := shardName.FindStringSubmatch(path.Base(file.Path))[1]
		found[name] = []string{"data/" + name + shardSuffix}
	}
	for _, templates := range splitGlobs {
		if len(found) > 0 {
			break
		}
		for name, words := range splitWords {
			globs := slices.Clone(templates)
			for i := range globs {
				globs[i] = strings.NewReplacer("W", words, "S", separator).Replace(globs[i])
			}
			if len(c.matching(files, globs)) > 0 {
				found[name] = globs
			}
		}
	}
	if len(found) == 0 {
		found[defaultSplit] = []string{"**"}
	}
	return found
}

// matching leaves out hidden files and the likes of __pycache__, unless the glob names them.
func (c config) matching(files []hub.File, globs []string) []hub.File {
	hidden := func(name string) int {
		return strings.Count("/"+name, "/.") + strings.Count("/"+path.Dir(name), "/__")
	}
	matched, seen := []hub.File{}, map[string]bool{}
	for _, glob := range globs {
		glob = path.Join(c.Folder, glob)
		for _, file := range files {
			if matches, _ := doublestar.Match(glob, file.Path); !matches || seen[file.Path] || hidden(file.Path) != hidden(glob) {
				continue
			}
			if base := path.Base(file.Path); !slices.Contains(notData, base) || base == path.Base(glob) {
				matched, seen[file.Path] = append(matched, file), true
			}
		}
	}
	return matched
}
