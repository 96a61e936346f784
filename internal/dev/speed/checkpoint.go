package main

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

// layerShapes are those of Mistral-Small-24B. Two layers take 2.2 GB.
var layerShapes = map[string][2]int{
	"self_attn.q_proj": {4096, 5120}, "self_attn.k_proj": {1024, 5120}, "self_attn.v_proj": {1024, 5120}, "self_attn.o_proj": {5120, 4096},
	"mlp.gate_proj": {32768, 5120}, "mlp.up_proj": {32768, 5120}, "mlp.down_proj": {5120, 32768},
}

// writeCheckpoint makes a shard of normally distributed bf16 weights for each of two layers.
func writeCheckpoint(dir string) (size int, err error) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return 0, err
	}
	places := map[string]string{}
	for layer := range 2 {
		shard, header, end := fmt.Sprintf("model-%05d-of-00002.safetensors", layer+1), map[string]any{}, 0
		for _, module := range slices.Sorted(maps.Keys(layerShapes)) {
			name, shape := fmt.Sprintf("model.layers.%d.%s.weight", layer, module), layerShapes[module]
			places[name], header[name] = shard, map[string]any{"dtype": "BF16", "shape": shape, "data_offsets": []int{end, end + 2*shape[0]*shape[1]}}
			end += 2 * shape[0] * shape[1]
		}
		size, err = size+end, errors.Join(err, writeShard(filepath.Join(dir, shard), header, end/2, uint64(layer)))
	}
	index, _ := json.Marshal(map[string]any{"metadata": map[string]int{"total_size": size}, "weight_map": places})
	return size, errors.Join(err,
		os.WriteFile(filepath.Join(dir, "model.safetensors.index.json"), index, 0o644),
		os.WriteFile(filepath.Join(dir, "config.json"), []byte(`{"architectures": ["MistralForCausalLM"]}`), 0o644))
}

func writeShard(path string, header map[string]any, weights int, seed uint64) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	text, _ := json.Marshal(header)
	for len(text)%8 != 0 {
		text = append(text, ' ')
	}
	out := bufio.NewWriterSize(file, 1<<20)
	_, _ = out.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...)) // Flush reports errors
	random := rand.New(rand.NewPCG(seed, 0))
	for range weights {
		bits := math.Float32bits(float32(0.02 * random.NormFloat64()))
		_, _ = out.Write(binary.LittleEndian.AppendUint16(out.AvailableBuffer(), uint16(bits>>16)))
	}
	return errors.Join(out.Flush(), file.Close())
}
