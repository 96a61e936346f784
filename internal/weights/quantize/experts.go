package quantize

import (
	"fmt"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/checkpoint"
)

// maxTensors bounds a checkpoint after its experts are split. The largest models have under 100,000.
const maxTensors = 200_000

// splitExperts replaces each stack of experts by one matrix for each expert and projection.
func splitExperts(tensors []checkpoint.Tensor, hidden int64) ([]checkpoint.Tensor, error) {
	split, stacked := make([]checkpoint.Tensor, 0, len(tensors)), false
	for _, t := range tensors {
		stack := strings.TrimSuffix(t.Name, ".weight")
		parent, projections, hiddenAxis := "", []string(nil), 0
		if prefix, found := strings.CutSuffix(stack, ".gate_up_proj"); found {
			parent, projections, hiddenAxis = prefix, []string{"gate_proj", "up_proj"}, 2
		} else if prefix, found := strings.CutSuffix(stack, ".down_proj"); found {
			parent, projections, hiddenAxis = prefix, []string{"down_proj"}, 1
		}
		if projections == nil || len(t.Shape) != 3 {
			split = append(split, t)
			continue
		}
		stacked = true
		parts := int64(len(projections))
		if t.Shape[1]%parts != 0 || hidden > 0 && t.Shape[hiddenAxis] != hidden {
			return nil, failure.Input("tensor %q of %s has the shape %v, so its experts are stored transposed and cannot be split: use mode command",
				t.Name, t.File, t.Shape)
		}
		if t.Shape[0]*parts > int64(maxTensors-len(split)) {
			return nil, failure.Input("the experts of tensor %q of %s pass the limit of %d tensors", t.Name, t.File, maxTensors)
		}
		for part := range t.Shape[0] * parts {
			name := fmt.Sprintf("%s.%d.%s.weight", parent, part/parts, projections[part%parts])
			split = append(split, t.Part(name, part, []int64{t.Shape[1] / parts, t.Shape[2]}))
		}
	}
	if !stacked {
		return tensors, nil // which the caller holds anyway
	}
	return split, nil
}
