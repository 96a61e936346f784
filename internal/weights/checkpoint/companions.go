package checkpoint

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// companionPatterns match the configuration, tokenizer, template, code and licence files. Only
// known names are taken, since a folder may hold private files and its copy may be published.
var companionPatterns = []string{
	"config.json", "generation_config.json", "*processor_config.json", "hf_quant_config.json", "quantize_config.json", "quant_config.json",
	"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "vocab.json", "vocab.txt", "merges.txt",
	"tekken.json", "*.model", "*.tiktoken", "chat_template.jinja", "chat_template.json", "additional_chat_templates/*.jinja",
	"configuration_*.py", "modeling_*.py", "tokenization_*.py", "*processing_*.py", "LICENSE*", "NOTICE*", "USE_POLICY*",
}

// IsCompanion reports whether a slash-separated path in a model's folder is one that Companions takes by its name.
func IsCompanion(name string) bool {
	return slices.ContainsFunc(companionPatterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return matches
	})
}

// Companions lists the files beside the weights that serving needs, relative to the folder.
// It refuses a Git LFS pointer or a broken link among them, since the copy would not load.
func Companions(dir string) ([]string, error) {
	var names []string
	for _, pattern := range companionPatterns {
		// Glob would skip a broken link that a pattern names in full.
		entries, _ := os.ReadDir(filepath.Join(dir, path.Dir(pattern)))
		for _, entry := range entries {
			name := path.Join(path.Dir(pattern), entry.Name())
			if matches, _ := path.Match(pattern, name); !matches {
				continue
			}
			if stat, err := os.Stat(filepath.Join(dir, name)); err == nil && !stat.Mode().IsRegular() || path.Base(name)[0] == '.' {
				continue
			}
			names = append(names, name)
		}
	}
	names = withCode(dir, names)
	for _, name := range names {
		file, _, err := open(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		file.Close()
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// ModelFiles lists all that makes up a model folder or a GGUF file, relative to root.
func ModelFiles(model string) (root string, names []string, err error) {
	gguf, err := FindGGUF(model)
	if err != nil {
		return "", nil, err
	}
	if gguf != "" {
		paths, err := ggufParts(gguf)
		for _, part := range paths {
			names = append(names, filepath.Base(part))
		}
		return filepath.Dir(gguf), names, err
	}
	names, index, err := findShards(model)
	if index != nil {
		names = append(names, IndexName)
	}
	companions, companionsErr := Companions(model)
	return model, append(names, companions...), cmp.Or(err, companionsErr)
}
