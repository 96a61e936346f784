package engine

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/failure"
)

// These stand in a command line where the value is not known yet.
const (
	PortPlaceholder  = "{port}"
	modelPlaceholder = "{model}"
	GPUsPlaceholder  = "{gpus}"
)

// braces also matches a shell's ${name} and a template's {{name}}, so that they
// can be told from a placeholder and left alone.
var braces = regexp.MustCompile(`\$\{\w+\}|\{\{\w+\}\}|\{[A-Za-z_][\w-]*\}`)

// fillPlaceholders returns a copy of spec with the user's words filled in. It
// makes one pass, so braces in a model's path stay text.
func fillPlaceholders(spec Spec, at Address) (Spec, error) {
	if err := spec.checkSizes(); err != nil {
		return spec, err
	}
	spec.ModelPath = cmp.Or(spec.ModelPath, modelPlaceholder)
	values := map[string]string{
		"{host}":           at.Host,
		PortPlaceholder:    at.Port,
		modelPlaceholder:   spec.ModelPath,
		"{model_name}":     spec.ModelName,
		"{max_batch_size}": strconv.Itoa(spec.batchSize()),
		"{max_sequences}":  strconv.Itoa(spec.sequences()),
		"{context}":        strconv.Itoa(spec.contextTokens()),
	}
	if spec.NamesCards() {
		values[GPUsPlaceholder] = cmp.Or(strings.Join(spec.Devices, ","), GPUsPlaceholder)
	}
	var err error
	fill := func(key, word string) string {
		return braces.ReplaceAllStringFunc(word, func(match string) string {
			if strings.HasPrefix(match, "$") || strings.HasPrefix(match, "{{") {
				return match
			}
			value, known := values[match]
			if !known && err == nil && match == GPUsPlaceholder {
				err = failure.Input("%s uses %s, and no GPU is named: set deploy.gpus, such as [h100]", key, match)
			} else if !known && err == nil {
				err = failure.Input("%s has the unknown placeholder %s: use one of %s", key, match, strings.Join(slices.Sorted(maps.Keys(values)), ", "))
			}
			return value
		})
	}
	fillAll := func(key string, words []string) []string {
		words = slices.Clone(words)
		for i, word := range words {
			words[i] = fill(key, word)
		}
		return words
	}
	spec.Launcher = fillAll("deploy.launcher", spec.Launcher)
	spec.Command = fillAll("deploy.command", spec.Command)
	spec.Args = fillAll("deploy.args", spec.Args)
	spec.Env = maps.Clone(spec.Env)
	for name, value := range spec.Env {
		spec.Env[name] = fill("deploy.env", value)
	}
	return spec, err
}
