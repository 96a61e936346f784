package gpu

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
)

// A family's name does not vouch for a config: forks keep it and add layers of their own.
var (
	costlyKey = regexp.MustCompile(`expert|moe|mamba|ssm|hybrid|window|_rank$|^index_|^linear_|sparse|cross_attention|block_configs|_per_layer|kv_?shar|` +
		`^is_encoder_decoder$|^use_bidirectional_attention$`)
	// These tune training or routing, or repeat a key that is read.
	harmlessKey = regexp.MustCompile(`router|loss|dropout|jitter|scal(e|ing)|norm|bias|group|mtp|^experts_per_token$|^index_(topk_freq|skip_topk_offset)$|^_`)
)

// checkKeys refuses a key that is set, is not read, and by its name changes what a token costs.
func checkKeys(keys map[string]any) error {
	read := map[string]bool{}
	for field := range reflect.TypeFor[modelConfig]().Fields() {
		read[field.Tag.Get("json")] = true
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		value := keys[key]
		number, _ := value.(float64)
		list, _ := value.([]any)
		unknown := (number != 0 || len(list) > 0 || value == true) && !read[key] && costlyKey.MatchString(key) && !harmlessKey.MatchString(key)
		switch key {
		case "moe_layer_freq":
			unknown = value != nil && value != 1.0
		case "attn_type_list":
			unknown = slices.ContainsFunc(list, func(kind any) bool { return kind != 1.0 })
		case "is_causal":
			unknown = value == false
		}
		if unknown {
			return fmt.Errorf("the cost of its key %.64q is not known", key)
		}
	}
	return nil
}
