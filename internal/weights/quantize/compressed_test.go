package quantize

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/servebench/servebench/internal/weights/checkpoint"
	"github.com/servebench/servebench/internal/weights/quantize/internal/kernel"
)

const downProj = "model.layers.0.mlp.down_proj"

func fileNames(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestCheckpointHasWhatAServerNeedsAndNothingPrivate(t *testing.T) {
	useEmptyCache(t)
	source := mistral(checkpoint.BF16).write(t)
	for name, text := range map[string]string{
		"params.json": "{}", "consolidated.safetensors": "", "notes.txt": "private", "LICENSE": "terms",
		"config.json": "{\"model_type\": \"mistral\", \"limit\": Infinity, \"eps\": 1e-05}\r\n",
	} {
		must(t, os.WriteFile(filepath.Join(source, name), []byte(text), 0o600))
	}
	result := convert(t, source, "fp8")
	want := "LICENSE chat_template.jinja config.json model.safetensors model.safetensors.index.json recipe.yaml servebench.json tokenizer.json"
	if got := strings.Join(fileNames(t, result.Path), " "); got != want {
		t.Errorf("files: %s", got)
	}
	if config := string(readFile(t, filepath.Join(result.Path, configName))); !strings.Contains(config, `"limit": Infinity, "eps": 1e-05,`) {
		t.Errorf("config: %s", config)
	}
	if strings.Contains(string(readFile(t, filepath.Join(result.Path, ReceiptName))), source) {
		t.Error("the receipt holds a path of this machine")
	}
	var recipe map[string]map[string]map[string]object
	must(t, yaml.Unmarshal(readFile(t, filepath.Join(result.Path, "recipe.yaml")), &recipe))
	if modifier := recipe["default_stage"]["default_modifiers"]["QuantizationModifier"]; modifier["scheme"] != "FP8_DYNAMIC" {
		t.Errorf("recipe: %v", recipe)
	}
	wantInputError(t, Check(Job{Source: result.Path, Mode: "int8"}), "already quantized")
}

func TestShardsStayUnderTheLimitAndHoldTheSameTensors(t *testing.T) {
	source := qwenMoE().write(t)
	useEmptyCache(t)
	want := digests(t, convert(t, source, "int4").Path)
	useEmptyCache(t)
	defer func(before int64) { shardBytes = before }(shardBytes)
	shardBytes = 270_000
	sharded := convert(t, source, "int4")
	if diff := cmp.Diff(want, digests(t, sharded.Path)); diff != "" || sharded.Receipt.Files["model-00002-of-00002.safetensors"] == 0 {
		t.Errorf("%v\n%s", sharded.Receipt.Files, diff)
	}
	for name, size := range sharded.Receipt.Files {
		if size > shardBytes+4096 {
			t.Errorf("%s has %d bytes", name, size)
		}
	}
	// Mode none keeps the shards, which tests a sharded source.
	copied, err := Into(t.Context(), Job{Source: sharded.Path, Mode: "none"}, filepath.Join(t.TempDir(), "copy"))
	if must(t, err); !cmp.Equal(want, digests(t, copied.Path)) {
		t.Error("the copy differs")
	}
}

func TestIndexIsSortedAndIndentedAsEncodingJSONDoesIt(t *testing.T) {
	useEmptyCache(t)
	got := readFile(t, filepath.Join(convert(t, qwenMoE().write(t), "int4").Path, checkpoint.IndexName))
	var index map[string]map[string]json.RawMessage
	must(t, json.Unmarshal(got, &index))
	want, err := json.MarshalIndent(index, "", "  ")
	must(t, err)
	if diff := cmp.Diff(string(want)+"\n", string(got)); diff != "" || len(index["weight_map"]) == 0 {
		t.Errorf("%d tensors:\n%s", len(index["weight_map"]), diff)
	}
}

func TestErrorsAreThoseOfEvenRounding(t *testing.T) {
	useEmptyCache(t)
	f := mistral(checkpoint.F32)
	f.edit = func(_ string, data []byte) {
		for i := range len(data) / 4 {
			kernel.F32.Put(data, i, float32(math.Mod(float64(i)*math.Phi, 1)*2-1))
		}
	}
	// Weights even over ±1 have a norm of 1/√3, and rounding to steps of h errs by h/√12.
	for mode, step := range map[string]float64{"int8": 1 / 127.5, "int4": 1 / 7.5} {
		layers := convert(t, f.write(t), mode).Receipt.Layers
		if layers[0].Name != downProj || math.Abs(layers[0].Error/(step/2)-1) > 0.03 || len(layers) != 3 {
			t.Errorf("%s: %v, want %v", mode, layers, step/2)
		}
	}
}

func TestIgnoreAddsToTheDefaults(t *testing.T) {
	useEmptyCache(t)
	source := mistral(checkpoint.BF16).write(t)
	result, err := Cached(t.Context(), Job{Source: source, Mode: "fp8", Ignore: []string{downProj, "re:.*o_pro", "lm_head"}})
	must(t, err)
	if want := []string{"lm_head", "re:.*embed_tokens.*", downProj, "re:.*o_pro"}; !slices.Equal(result.Receipt.Ignore, want) || len(result.Receipt.Layers) != 1 {
		t.Errorf("%+v", result.Receipt)
	}
	if convert(t, source, "fp8").Reused {
		t.Error("other options share a cache entry")
	}
}

func TestAnUnknownArchitectureKeepsItsEmbeddingsAndWarns(t *testing.T) {
	useEmptyCache(t)
	f := mistral(checkpoint.BF16)
	f.config["architectures"], f.shapes["transformer.wte.weight"] = []string{"NewForCausalLM"}, []int64{64, 256}
	if receipt := convert(t, f.write(t), "fp8").Receipt; !slices.Contains(receipt.Ignore, "transformer.wte") || len(receipt.Warnings) != 1 {
		t.Errorf("%+v", receipt)
	}
}

func TestBadSourcesNameTheirCauseAndLeaveNothing(t *testing.T) {
	holding := func(tensor string, value float64) family {
		f := mistral(checkpoint.BF16)
		f.edit = func(name string, data []byte) {
			if name == tensor {
				kernel.BF16.Put(data, len(data)/2-1, float32(value))
			}
		}
		return f
	}
	with := func(f family, name string, shape ...int64) family {
		f.shapes[name] = shape
		return f
	}
	plain := func() family { return mistral(checkpoint.BF16) }
	for want, c := range map[string]struct {
		family family
		mode   string
		ignore []string
	}{
		downProj + `.weight" of`:           {holding(downProj+".weight", math.NaN()), "fp8-block", nil},
		`"lm_head.weight" of`:              {holding("lm_head.weight", math.Inf(-1)), "fp8", nil},
		downProj + `.weight" are 333 wide`: {ragged(), "int4", nil},
		"limit is 131072":                  {with(plain(), "wide.weight", 1, 1<<17+1), "int8", nil},
		"stored transposed":                {with(plain(), "mlp.experts.gate_up_proj", 2, 256, 128), "fp8", nil},
		"already has a tensor":             {with(plain(), downProj+".weight_scale", 1), "fp8", nil},
		"matches no module":                {plain(), "fp8", []string{"down_proj"}},
		"missing closing )":                {plain(), "fp8", []string{"re:(a"}},
		"no linear layer is left":          {plain(), "fp8", []string{"re:.*"}},
		"ignore both or neither":           {with(plain(), "model.layers.0.self_attn.k_proj.weight", 8, 256), "fp8", []string{"re:.*q_proj"}},
		"experts.0.down_proj with":         {qwenMoE(), "fp8", []string{`re:.*experts\.1\.`}},
		"cannot leave layers out":          {plain(), "q8_0", []string{"lm_head"}},
	} {
		parent := t.TempDir()
		_, err := Into(t.Context(), Job{Source: c.family.write(t), Mode: c.mode, Ignore: c.ignore}, filepath.Join(parent, "out"))
		if wantInputError(t, err, want); len(fileNames(t, parent)) > 0 {
			t.Errorf("%s: left %v", want, fileNames(t, parent))
		}
	}
}

func TestTooLittleDiskIsRefusedBeforeTheWork(t *testing.T) {
	defer func(before func(string) (uint64, error)) { freeSpace = before }(freeSpace)
	freeSpace = func(string) (uint64, error) { return 1000, nil }
	for mode, source := range map[string]string{"fp8": mistral(checkpoint.BF16).write(t), "q8_0": tinyModels(t)[0].write(t)} {
		cache := useEmptyCache(t)
		_, err := Cached(t.Context(), Job{Source: source, Mode: mode, Progress: func(_, _ int64) { t.Error("work began") }})
		if wantEntries(t, cache, 0); err == nil || !strings.Contains(err.Error(), "has 1.0 kB free and needs") {
			t.Errorf("%s: %v", mode, err)
		}
	}
}

func TestOutIsNewOrEmptyAndCopiesFromTheCache(t *testing.T) {
	useEmptyCache(t)
	job := Job{Source: mistral(checkpoint.BF16).write(t), Mode: "int8"}
	empty := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(empty, workFolder, "left by a killed run"), 0o755))
	first, err := Into(t.Context(), job, empty)
	must(t, err)
	cached := convert(t, job.Source, job.Mode)
	second, err := Into(t.Context(), job, filepath.Join(t.TempDir(), "a", "b"))
	if must(t, err); first.Reused || cached.Reused || !second.Reused || !slices.Equal(fileNames(t, empty), fileNames(t, second.Path)) {
		t.Errorf("%v, %v, %v", fileNames(t, empty), cached.Reused, second.Reused)
	}
	for _, out := range []string{empty, job.Source, filepath.Join(empty, configName)} {
		_, err := Into(t.Context(), job, out)
		wantInputError(t, err, "never overwritten")
	}
}

func TestEntriesAreListedAndRemovedUnlessInUse(t *testing.T) {
	useEmptyCache(t)
	source := mistral(checkpoint.BF16).write(t)
	old, damaged := convert(t, source, "fp8"), convert(t, source, "int8")
	must(t, os.Remove(filepath.Join(damaged.Dir, "tokenizer.json")))
	must(t, os.Chtimes(old.Dir, time.Time{}, time.Unix(1e9, 0)))
	must(t, os.Mkdir(filepath.Join(filepath.Dir(old.Dir), "not ours"), 0o755))
	entries, err := Entries()
	if must(t, err); len(entries) != 2 || entries[0].Whole || !entries[1].Whole || entries[1].Bytes < old.Receipt.Bytes {
		t.Fatalf("%+v", entries)
	}
	lock, err := lockEntry(t.Context(), old.Dir)
	must(t, err)
	defer lock.Close()
	for i, entry := range entries {
		if removed, err := entry.Remove(); err != nil || removed != (i == 0) {
			t.Errorf("%s: %v, %v", entry.Key, removed, err)
		}
	}
}
