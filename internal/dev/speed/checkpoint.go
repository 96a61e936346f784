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

// shapes gives the matrices of a shard by name.
type shapes map[string][2]int

func mistralLayer(layer int) shapes {
	shard := shapes{}
	for module, shape := range layerShapes {
		shard[fmt.Sprintf("model.layers.%d.%s.weight", layer, module)] = shape
	}
	return shard
}

// The largest published models have under 100,000 tensors.
const manyTensors, tensorsALayer = 200_000, 2_500

// expertLayer has tiny matrices, so that only their number counts.
func expertLayer(layer int) shapes {
	shard := shapes{}
	for i := range tensorsALayer {
		projection := []string{"gate_proj", "up_proj", "down_proj"}[i%3]
		shard[fmt.Sprintf("model.layers.%d.mlp.experts.%d.%s.weight", layer, i/3, projection)] = [2]int{2, 128}
	}
	return shard
}

// writeCheckpoint makes a shard of normally distributed bf16 weights for each layer. It holds
// one shard's names at a time, since Linux counts this process's peak memory in that of its children.
func writeCheckpoint(dir string, layers int, shapesOf func(layer int) shapes) (size int, err error) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return 0, err
	}
	file, err := os.Create(filepath.Join(dir, "model.safetensors.index.json"))
	if err != nil {
		return 0, err
	}
	index, separator := bufio.NewWriter(file), `{"weight_map": {`
	for layer := range layers {
		shard, header, end := fmt.Sprintf("model-%05d-of-%05d.safetensors", layer+1, layers), map[string]any{}, 0
		matrices := shapesOf(layer)
		for _, name := range slices.Sorted(maps.Keys(matrices)) {
			shape := matrices[name]
			header[name] = map[string]any{"dtype": "BF16", "shape": shape, "data_offsets": []int{end, end + 2*shape[0]*shape[1]}}
			end += 2 * shape[0] * shape[1]
			fmt.Fprintf(index, "%s%q: %q", separator, name, shard)
			separator = ",\n"
		}
		size, err = size+end, errors.Join(err, writeShard(filepath.Join(dir, shard), header, end/2, uint64(layer)))
	}
	fmt.Fprintf(index, `}, "metadata": {"total_size": %d}}`, size)
	return size, errors.Join(err, index.Flush(), file.Close(),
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
