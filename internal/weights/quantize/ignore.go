package quantize

import (
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/checkpoint"
)

// keptModules stay unquantized wherever a model has them. Each pattern begins with .*, since
// vLLM has its own prefixes for modules and does not translate patterns.
var keptModules = []string{
	"lm_head", "re:.*[.]lm_head$", "re:.*embed_tokens.*", "re:.*embed_(vision|audio|positions).*", "re:.*embedding.*",
	"re:.*visual.*", "re:.*vision.*", "re:.*audio.*", "re:.*multi_modal_projector.*",
	"re:.*mlp.gate$", "re:.*block_sparse_moe.gate$", "re:.*shared_expert_gate.*", "re:.*router.*",
	"re:.*linear_attn.*", "re:.*mtp.*", "re:.*per_layer_.*", "re:.*altup.*", "re:.*laurel.*", "score",
}

// A pattern is a module's name, or re: and an expression that matches from the start of one.
type pattern struct {
	text       string
	expression *regexp.Regexp
}

func compilePatterns(texts []string) ([]pattern, error) {
	patterns := make([]pattern, len(texts))
	for i, text := range texts {
		patterns[i].text = text
		if expression, isExpression := strings.CutPrefix(text, "re:"); isExpression {
			_, err := regexp.Compile(expression)
			if err == nil {
				patterns[i].expression, err = regexp.Compile("^(?:" + expression + ")")
			}
			if err != nil {
				return nil, failure.Input("cannot ignore %q: %w", text, err)
			}
		}
	}
	return patterns, nil
}

func (p pattern) matches(module string) bool {
	return p.text == module || p.expression != nil && p.expression.MatchString(module)
}

// matchAny reports whether a pattern matches, and marks each that does as used.
func matchAny(patterns []pattern, used []bool, module string) (matched bool) {
	for i, p := range patterns {
		if p.matches(module) {
			matched, used[i] = true, true
		}
	}
	return matched
}

func zeroDigit(r rune) rune {
	if '0' <= r && r <= '9' {
		return '0'
	}
	return r
}

// moduleOf returns the module of a matrix that could be a linear layer's weight.
func moduleOf(t *checkpoint.Tensor) (string, bool) {
	module, isWeight := strings.CutSuffix(t.Name, ".weight")
	return module, isWeight && len(t.Shape) == 2 && t.Size > 0 && !strings.HasSuffix(module, "norm")
}

// selection says which modules are quantized, and gives the list that tells a server the same.
type selection struct {
	quantized map[string]bool
	ignore    []string
}

func selectModules(tensors []checkpoint.Tensor, user []pattern, vocabulary int64) (selection, error) {
	// A tied head has no tensor, but the server has the module.
	chosen := selection{quantized: map[string]bool{}, ignore: []string{"lm_head"}}
	patterns, _ := compilePatterns(keptModules)
	patterns = append(patterns, user...)
	used := make([]bool, len(patterns))
	keptKinds := map[string]bool{}
	var modules []string
	for i := range tensors {
		module, isMatrix := moduleOf(&tensors[i])
		kept := false
		if isMatrix {
			// The defaults name no number, so one answer serves every layer and expert.
			kind, seen := strings.Map(zeroDigit, module), false
			if kept, seen = keptKinds[kind]; !seen {
				kept = matchAny(patterns[:len(keptModules)], used, module)
				keptKinds[kind] = kept
			}
		}
		// The user may name what is no matrix, as other tools need them to.
		kept = matchAny(user, used[len(keptModules):], module) || kept
		if isMatrix && !kept && tensors[i].Shape[0] == vocabulary && !layerNumber.MatchString(module) {
			kept, chosen.ignore = true, append(chosen.ignore, module) // an embedding or a head by another name
		}
		if isMatrix {
			modules, chosen.quantized[module] = append(modules, module), !kept
		}
	}
	for j, p := range patterns {
		listed := slices.Contains(chosen.ignore, p.text)
		if used[j] && !listed {
			chosen.ignore = append(chosen.ignore, p.text)
		} else if j >= len(keptModules) && !listed {
			return chosen, failure.Input("%q matches no module, so nothing would be ignored: give a whole name, or a pattern such as 're:.*down_proj'", p.text)
		}
	}
	if !slices.ContainsFunc(modules, func(module string) bool { return chosen.quantized[module] }) {
		return chosen, failure.Input("no linear layer is left to quantize: ignore fewer, or use mode none")
	}
	return chosen, checkMerged(modules, chosen.quantized)
}

var (
	layerNumber = regexp.MustCompile(`\.\d+\.`)
	// mergedPart matches the end of a module that vLLM loads into one matrix with its siblings.
	mergedPart = regexp.MustCompile(`\.(?:(experts\.\d+\.\w+)|([qkv]_proj)|(gate_proj|up_proj)|(in_proj_(?:qkv|z))|(in_proj_[ab]))$`)
)

// checkMerged refuses to quantize a part of what vLLM merges, which it cannot load.
func checkMerged(modules []string, quantized map[string]bool) error {
	type set struct {
		parent string
		kind   int
	}
	first := map[set]string{}
	for _, module := range modules {
		match := mergedPart.FindStringSubmatch(module)
		if match == nil {
			continue
		}
		key := set{strings.TrimSuffix(module, match[0]), slices.IndexFunc(match[1:], func(part string) bool { return part != "" })}
		if other, seen := first[key]; !seen {
			first[key] = module
		} else if quantized[other] != quantized[module] {
			return failure.Input("vLLM merges %s with %s, and cannot load one quantized and the other not: ignore both or neither", other, module)
		}
	}
	return nil
}
