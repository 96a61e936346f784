package quantize

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/internal/weights/checkpoint"
)

func TestLlamaQuantizeWritesOtherTypes(t *testing.T) {
	testbed.Program(t, "llama-quantize", "run `make llama`")
	useEmptyCache(t)
	source := tinyModels(t)[0].write(t)
	for _, job := range []Job{{Source: source, Mode: "q4_0"}, {Source: convert(t, source, "bf16").Path, Mode: "q8_0"}} {
		result := convert(t, job.Source, job.Mode)
		info, err := checkpoint.Inspect(result.Path)
		if must(t, err); info.Quantization != job.Mode || info.Parameters != tinyModels(t)[0].Parameters || len(result.Receipt.Files) != 1 {
			t.Errorf("%+v, %+v", info, result)
		}
		wantInputError(t, Check(Job{Source: result.Path, Mode: "q4_k_m"}), "already a GGUF")
	}
}

func TestCommandIsCachedLoggedAndChecked(t *testing.T) {
	cache, source := useEmptyCache(t), mistral(checkpoint.BF16).write(t)
	var log strings.Builder
	run := func(script string) (Result, error) {
		return Cached(t.Context(), Job{Source: source, Mode: "command", Command: []string{"sh", "-c", script, "-", "{input}", "{output}"}, Log: &log})
	}
	for script, want := range map[string]string{
		`cp "$1"/* "$2"; echo no memory >&2; exit 3`: "exit status 3); its last lines:\n  no memory",
		`cp "$1"/* "$2"; ln -s "$1" "$2"/all`:        `"all", which is neither`,
		`cp "$1"/* "$2"; mkfifo "$2"/pipe`:           `"pipe", which is neither`,
		`cp "$1"/config.json "$2"`:                   "did not leave a model",
	} {
		if _, err := run(script); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", script, err)
		}
	}
	wantEntries(t, cache, 0)
	for _, reused := range []bool{false, true} {
		if result, err := run(`echo copying; cp "$1"/* "$2"`); err != nil || result.Reused != reused || strings.Count(log.String(), "copying") != 1 {
			t.Errorf("%+v, %v, log %q", result, err, log.String())
		}
	}
	wantInputError(t, Check(Job{Source: source, Mode: "command", Command: []string{"sh", "{input}"}}), "{output}")
}

func TestCommandResultOutlivesLinksAndAdmitsFullPrecision(t *testing.T) {
	useEmptyCache(t)
	plain := mistral(checkpoint.BF16).write(t)
	for source, warnings := range map[string]int{plain: 1, convert(t, plain, "fp8").Dir: 0} {
		want := readFile(t, filepath.Join(source, "model.safetensors"))
		result, err := Cached(t.Context(), Job{Source: source, Mode: "command", Command: []string{"sh", "-c", `ln -s "$1"/* "$2"`, "-", "{input}", "{output}"}})
		must(t, err)
		if len(result.Receipt.Warnings) != warnings {
			t.Errorf("got the warnings %q, want %d", result.Receipt.Warnings, warnings)
		}
		if receipt, _ := os.ReadFile(filepath.Join(source, ReceiptName)); bytes.Contains(receipt, []byte(result.Receipt.Key)) {
			t.Error("the receipt was written through a link")
		}
		must(t, os.RemoveAll(source))
		if !bytes.Equal(readFile(t, filepath.Join(result.Dir, "model.safetensors")), want) {
			t.Error("the result is not the linked file")
		}
	}
}
