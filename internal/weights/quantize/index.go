package quantize

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/weights/checkpoint"
)

// An indexEntry leaves its name in two parts, so that only the source's names are held.
type indexEntry struct {
	source *checkpoint.Tensor
	suffix string
	shard  *shard
}

func (e indexEntry) appendName(text []byte) []byte {
	return append(append(text, e.source.Name...), e.suffix...)
}

func compareNames(a, b indexEntry) int {
	var first, second [128]byte
	return bytes.Compare(a.appendName(first[:0]), b.appendName(second[:0]))
}

// writeIndex lists the tensors by name, as transformers does.
func writeIndex(path string, shards []*shard, total int64) error {
	count := 0
	for _, s := range shards {
		count += s.tensors
	}
	entries := make([]indexEntry, 0, count)
	for _, s := range shards {
		for _, m := range s.modules {
			for _, slot := range m.slots() {
				entries = append(entries, indexEntry{slot.source, slot.suffix, s})
			}
		}
	}
	slices.SortFunc(entries, compareNames)
	for i, entry := range entries[1:] {
		if compareNames(entries[i], entry) == 0 {
			return failure.Input("the model already has a tensor %q, so it seems to be quantized: use mode none", entry.appendName(nil))
		}
	}
	return writeStream(path, func(out io.Writer) {
		fmt.Fprintf(out, "{\n  \"metadata\": {\n    \"total_size\": %d\n  },\n  \"weight_map\": {", total)
		separator := ""
		for _, entry := range entries {
			name, _ := json.Marshal(entry.source.Name + entry.suffix)
			fmt.Fprintf(out, "%s\n    %s: %q", separator, name, entry.shard.name)
			separator = ","
		}
		fmt.Fprint(out, "\n  }\n}\n")
	})
}
