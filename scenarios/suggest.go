package scenarios

import (
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"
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

// nearest returns the name most like word, and whether it is like enough to be a slip.
func nearest(word string, names []string) (best string, alike bool) {
	fold := strings.NewReplacer("-", "", "_", "", " ", "").Replace
	word = fold(strings.ToLower(norm.NFKC.String(clip(word, 64))))
	least, slips := 0, max(1, utf8.RuneCountInString(word)/3)
	for _, name := range names {
		folded := fold(name)
		distance := levenshtein.ComputeDistance(word, folded)
		if distance > 1 && sortedRunes(word) == sortedRunes(folded) {
			distance = 1 // swapped letters are one slip
		}
		if min(len(word), len(folded)) >= 3 && (strings.HasPrefix(folded, word) || strings.HasPrefix(word, folded)) {
			distance = min(distance, slips)
		}
		if best == "" || distance < least {
			best, least = name, distance
		}
	}
	return best, best != "" && least <= slips
}

func sortedRunes(text string) string { return string(slices.Sorted(slices.Values([]rune(text)))) }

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
	sibling, siblingAlike := nearest(name, siblings)
	other, otherAlike := nearest(name, everywhere)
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
	best, alike := nearest(word, names)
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
