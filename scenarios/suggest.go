package scenarios

import (
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/servebench/servebench/internal/suggest"
)

// synonyms are other tools' names for our keys, which no edit distance would find.
var synonyms = map[string]string{
	"max_tokens":    "generation_params.max_output_tokens",
	"output_tokens": "generation_params.max_output_tokens",
	"input_tokens":  "generation_params.max_input_tokens",
	"n":             "generation_params.best_of",
	"stop":          "generation_params.stopping_words",
	"quantization":  "quantize",
	"model_repo":    "model",
	"base_url":      "deploy.url",
	"endpoint":      "deploy.url",
}

// suggestKey advises on a name that the section at sectionPath lacks. It also
// returns the path that was probably meant, or "".
func suggestKey(section reflect.Type, sectionPath, name string) (advice, meant string) {
	var siblings, everywhere []string
	for _, k := range keysOf(section) {
		siblings = append(siblings, k.name)
	}
	homes := map[string][]string{}
	paths := allPaths(scenarioType, "")
	for _, path := range paths {
		last := path[strings.LastIndex(path, ".")+1:]
		everywhere = append(everywhere, last)
		homes[last] = append(homes[last], path)
	}
	sibling, siblingAlike := suggest.Nearest(name, siblings)
	other, otherAlike := suggest.Nearest(name, everywhere)
	switch {
	case slices.Contains(paths, join(sectionPath, name)):
		return "dotted keys are for variants, set and --set; nest it here", join(sectionPath, name)
	case synonyms[name] != "":
		return "did you mean " + synonyms[name] + "?", synonyms[name]
	case siblingAlike && (homes[name] == nil || levenshtein.ComputeDistance(name, sibling) <= 1):
		return "did you mean " + sibling + "?", join(sectionPath, sibling)
	case section == gpuType && otherAlike:
		return "did you mean set: {" + homes[other][0] + ": ...}?", ""
	case otherAlike:
		return "did you mean " + either(homes[other]) + "?", homes[other][0]
	}
	return "the nearest is " + sibling + " (keys here: " + strings.Join(siblings, ", ") + ")", ""
}

// suggestValue advises on a word that is not one of names.
func suggestValue(word string, names []string) string {
	best, alike := suggest.Nearest(word, names)
	switch {
	case alike:
		return "did you mean " + best + "?"
	case len(names) > 8:
		return "the nearest is " + best + " (all: " + strings.Join(names, ", ") + ")"
	}
	return "use " + either(names)
}

func either(names []string) string {
	last := len(names) - 1
	if last < 1 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:last], ", ") + " or " + names[last]
}
