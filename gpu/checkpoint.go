package gpu

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// maxPatternBytes bounds the time that matching takes.
const maxPatternBytes = 16 << 10

// quantization is a checkpoint's quantization_config.
type quantization struct {
	Method         string `json:"quant_method"`
	Algorithm      string `json:"quant_algo"` // ModelOpt's
	Bits           any    `json:"bits"`
	Block          any    `json:"weight_block_size"`
	GroupSize      any    `json:"group_size"`
	Cache          any    `json:"kv_cache_scheme"`
	CacheAlgorithm string `json:"kv_cache_quant_algo"`
	Groups         map[string]struct {
		Targets     []string `json:"targets"`
		Weights     scheme   `json:"weights"`
		Activations scheme   `json:"input_activations"`
	} `json:"config_groups"`

	// Each tool has its own key for what it left at 16 bits.
	Ignored     []string `json:"ignore"`
	Unconverted []string `json:"modules_to_not_convert"`
	Excluded    []string `json:"exclude_modules"`
	Skipped     []string `json:"ignored_layers"`
}

type scheme struct {
	Bits      float64 `json:"num_bits"`
	Type      string  `json:"type"`
	Block     any     `json:"block_structure"`
	GroupSize any     `json:"group_size"`
}

// format has no bits if the scheme does not tell.
func (s scheme) format(activations scheme) format {
	if s.Bits < 1 || s.Bits > 16 {
		return format{name: "unknown"}
	}
	name, group, scaleBits := fmt.Sprint(strings.Replace(s.Type, "float", "fp", 1), s.Bits), rowWidth(s.GroupSize), 16.0
	if s.Type == "float" && group > 0 {
		scaleBits = 8
	}
	if name == "fp4" {
		name = cmp.Or(map[int]string{32: "mxfp4"}[group], "nvfp4")
	}
	f := format{name: name, bits: cmp.Or(formats[name].bits, s.Bits), block: cmp.Or(rowWidth(s.Block), group)}
	if group > 0 {
		f.bits = s.Bits + scaleBits/float64(group)
	}
	if activations.Bits == 8 {
		f.arithmetic = formats[name].arithmetic
	}
	return f
}

// rowWidth reads how many weights of a row share a scale. It is zero where the whole row does.
func rowWidth(value any) int {
	if shape, isShape := value.([]any); isShape && len(shape) == 2 {
		value = shape[1]
	}
	number, _ := value.(float64)
	return int(min(max(number, 0), maxSize))
}

// plainFormat is that of a config without groups.
func (q *quantization) plainFormat() format {
	name := strings.ToLower(cmp.Or(q.Algorithm, q.Method, "unknown"))
	f := cmp.Or(formats[name], format{name: name})
	if bits, _ := q.Bits.(float64); bits > 0 {
		f = scheme{Bits: bits, Type: "int", GroupSize: q.GroupSize}.format(scheme{})
	}
	if f.expertsAdapt = true; q.Method != "awq" {
		f.block = rowWidth(q.Block)
	}
	return f
}

// narrowCache reports scales for a cache of 8 bits, which the engines then use.
func (q *quantization) narrowCache() bool {
	details, _ := q.Cache.(map[string]any)
	name, _ := q.Cache.(string)
	return details["num_bits"] == 8.0 || strings.EqualFold(cmp.Or(name, q.CacheAlgorithm), "fp8")
}

// adopt gives each matrix the format that the checkpoint has it in, and the model that of most of its weights.
func (m *Model) adopt(q *quantization) error {
	type rule struct {
		modules selection
		format  format
	}
	ignored, err := selectModules(slices.Concat(q.Ignored, q.Unconverted, q.Excluded, q.Skipped))
	if err != nil {
		return err
	}
	rules, rest := []rule{{ignored, formats["none"]}}, q.plainFormat()
	if len(q.Groups) > 0 {
		rest = formats["none"]
	}
	if len(q.Groups) > maxGroups {
		return fmt.Errorf("it has over %d config_groups", maxGroups)
	}
	for _, name := range slices.Sorted(maps.Keys(q.Groups)) {
		group := q.Groups[name]
		if len(group.Targets) == 0 || slices.Contains(group.Targets, "Linear") {
			rest = group.Weights.format(group.Activations)
			continue
		}
		targets, err := selectModules(group.Targets)
		if err != nil {
			return err
		}
		rules = append(rules, rule{targets, group.Weights.format(group.Activations)})
	}
	m.own, m.narrowCache = &rest, q.narrowCache()
	shares, most := map[format]size{}, 0.0
	for i := range m.matrices {
		matrix := &m.matrices[i]
		matrix.own = rest.of(matrix.role)
		if at := slices.IndexFunc(rules, func(r rule) bool { return r.modules.has(matrix.module) }); at >= 0 {
			matrix.own = rules[at].format
		}
		if shares[matrix.own] += matrix.parameters; matrix.own.bits != 16 && shares[matrix.own] > most {
			m.own, most = &matrix.own, shares[matrix.own]
		}
	}
	return nil
}

const maxGroups = 16

// selection is a list of modules: by name, by a name with wildcards, or by "re:" and a regular expression.
type selection struct {
	// names has those that end in a wildcard too, since lists of them are long.
	names    map[string]bool
	patterns []*regexp.Regexp
}

func selectModules(entries []string) (selection, error) {
	s, length := selection{names: map[string]bool{}}, 0
	for _, entry := range entries {
		pattern, isPattern := strings.CutPrefix(entry, "re:")
		if !isPattern && !strings.Contains(strings.TrimSuffix(entry, "*"), "*") {
			s.names[entry] = true
			continue
		}
		if !isPattern {
			pattern = strings.ReplaceAll(regexp.QuoteMeta(entry), `\*`, ".*") + `($|\.)`
		}
		if length += len(pattern) + 1; length > maxPatternBytes {
			return s, fmt.Errorf("its quantization_config has over %d KiB of patterns", maxPatternBytes>>10)
		}
		compiled, err := regexp.Compile("^(?:" + pattern + ")")
		if err != nil {
			return s, fmt.Errorf("the pattern %.64q in its quantization_config is not supported", entry)
		}
		s.patterns = append(s.patterns, compiled)
	}
	return s, nil
}

// has takes a name from "layers." on. What stands before that depends on the model's wrapper and on the release of transformers.
func (s selection) has(module string) bool {
	for _, root := range []string{"model.", "model.language_model.", "language_model.model."} {
		name := root + module
		for end := range len(name) + 1 {
			if s.names[name[:end]+"*"] {
				return true
			}
		}
		// A plain name stands for any run of whole parts, such as self_attn.
		parts := strings.Split(name, ".")
		for first := range parts {
			for last := first; last < len(parts); last++ {
				if s.names[strings.Join(parts[first:last+1], ".")] {
					return true
				}
			}
		}
		if slices.ContainsFunc(s.patterns, func(pattern *regexp.Regexp) bool { return pattern.MatchString(name) }) {
			return true
		}
	}
	return false
}
