package hub

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/failure"
)

var ggufPart = regexp.MustCompile(`(?i)-\d{5}-of-(\d{5})\.gguf$`)

// ggufModel is one GGUF file, or the parts of a split one in order.
type ggufModel struct {
	stem  string // the path without the part number and extension
	parts []File
	count int // how many parts there should be
}

func isGGUF(name string) bool { return strings.EqualFold(path.Ext(name), ".gguf") }

// ggufModels finds the models in a sorted listing. Vision projectors and importance matrices are not models.
func ggufModels(listing []File) (models []ggufModel) {
	for _, file := range listing {
		base := strings.ToLower(path.Base(file.Path))
		if !isGGUF(base) || strings.Contains(base, "mmproj") || isImportanceMatrix(base) {
			continue
		}
		model := ggufModel{stem: file.Path[:len(file.Path)-len(path.Ext(file.Path))], parts: []File{file}, count: 1}
		if part := ggufPart.FindStringSubmatch(file.Path); part != nil {
			model.stem = strings.TrimSuffix(file.Path, part[0])
			model.count, _ = strconv.Atoi(part[1])
			if last := len(models) - 1; last >= 0 && models[last].stem == model.stem && models[last].count == model.count {
				models[last].parts = append(models[last].parts, file)
				continue
			}
		}
		models = append(models, model)
	}
	return models
}

var quantName = regexp.MustCompile(`[-._]i?q\d_`)

// isImportanceMatrix tells "x-imatrix.gguf" from "x-q4_k_m-imatrix.gguf", a model that was made with it.
func isImportanceMatrix(lowerName string) bool {
	return strings.Contains(lowerName, "imatrix") && !quantName.MatchString(lowerName)
}

// chooseGGUF returns the parts of the one model that the choice names.
func chooseGGUF(repo string, listing []File, choice string) ([]File, error) {
	all := ggufModels(listing)
	if len(all) == 0 {
		return nil, failure.Input("%s has no GGUF file; leave out \":%s\"", repo, choice)
	}
	found := all
	if choice != "" {
		found = narrow(all, choice)
	}
	switch {
	case len(found) == 0:
		return nil, failure.Input("%s has no GGUF file for %q, only %s; write %s:FILE_OR_QUANT with one of them",
			repo, choice, modelNames(all), repo)
	case len(found) > 1:
		return nil, failure.Input("%s has several GGUF files that fit: %s; choose one by writing %s:FILE_OR_QUANT",
			repo, modelNames(found), repo)
	case len(found[0].parts) != found[0].count:
		return nil, fmt.Errorf("%s has %d of the %d parts of %s; choose another file or revision",
			repo, len(found[0].parts), found[0].count, found[0].stem)
	}
	return found[0].parts, nil
}

// narrow returns the models that fit the choice by the strictest rule that any fits.
func narrow(models []ggufModel, choice string) []ggufModel {
	// A quantization is matched whole: F16 is not BF16, and Q4_K is not Q4_K_M.
	quant := regexp.MustCompile(`(?i)(^|[-._/])` + regexp.QuoteMeta(choice) + `($|[-./])`)
	for _, fits := range []func(ggufModel) bool{
		func(m ggufModel) bool { return m.parts[0].Path == choice },
		func(m ggufModel) bool { return strings.EqualFold(path.Base(m.parts[0].Path), choice) },
		func(m ggufModel) bool { return quant.MatchString(m.stem) },
	} {
		if found := slices.DeleteFunc(slices.Clone(models), func(m ggufModel) bool { return !fits(m) }); len(found) > 0 {
			return found
		}
	}
	return nil
}

func modelNames(models []ggufModel) string {
	names := make([]string, len(models))
	for i, model := range models {
		names[i] = model.parts[0].Path
	}
	return listNames(names)
}
