package quantize

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/weights/checkpoint"
)

func TestOutIsNotOverwrittenByAnotherSpellingOrDuringTheWork(t *testing.T) {
	useEmptyCache(t)
	job := Job{Source: mistral(checkpoint.BF16).write(t), Mode: "fp8"}
	_, err := Into(t.Context(), job, job.Source+"/missing/..")
	wantInputError(t, err, "never overwritten")
	must(t, Check(job))

	out := t.TempDir()
	job.Progress = func(_, _ int64) { _ = os.WriteFile(filepath.Join(out, configName), []byte("mine"), 0o600) }
	_, err = Into(t.Context(), job, out)
	if wantInputError(t, err, "never overwritten"); string(readFile(t, filepath.Join(out, configName))) != "mine" {
		t.Error("the file was replaced")
	}
}

func TestSourcesWhoseResultWouldOnlyLookRightAreRefused(t *testing.T) {
	useEmptyCache(t)
	rename := func(name string) func(string) error {
		return func(dir string) error {
			return os.Rename(filepath.Join(dir, "model.safetensors"), filepath.Join(dir, name))
		}
	}
	write := func(name, text string) func(string) error {
		return func(dir string) error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600) }
	}
	for want, damage := range map[string]func(dir string) error{
		"only an adapter's weights":           rename("adapter_model.safetensors"),
		"Mistral's native format":             rename("consolidated.safetensors"),
		"tokenizer.json is a Git LFS pointer": write("tokenizer.json", "version https://git-lfs.github.com/spec/v1\n"),
		"lack layer 1":                        write(configName, `{"model_type": "mistral", "num_hidden_layers": 2}`),
		"stored transposed":                   write(configName, `{"architectures": ["GPT2LMHeadModel"]}`),
		"merges.txt":                          func(dir string) error { return os.Symlink("gone", filepath.Join(dir, "merges.txt")) },
	} {
		source := mistral(checkpoint.BF16).write(t)
		must(t, damage(source))
		_, err := Cached(t.Context(), Job{Source: source, Mode: "fp8"})
		wantInputError(t, err, want)
	}
}

func TestSplitExpertsThatTransformersDropsGetAWarning(t *testing.T) {
	useEmptyCache(t)
	result := convert(t, gemma().write(t), "fp8")
	if card, _ := os.ReadFile(filepath.Join(result.Dir, "README.md")); !strings.Contains(string(card), "random experts") || result.Receipt.Files["README.md"] == 0 {
		t.Errorf("the model card is %q", card)
	}
	if warnings := result.Receipt.Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "random experts") {
		t.Errorf("Gemma: %v", warnings)
	}
	if warnings := convert(t, qwenMoE().write(t), "fp8").Receipt.Warnings; len(warnings) != 0 {
		t.Errorf("Qwen: %v", warnings)
	}
}

func TestAChangedTemplateInASubfolderChangesTheKey(t *testing.T) {
	useEmptyCache(t)
	source := mistral(checkpoint.BF16).write(t)
	convert(t, source, "fp8")
	must(t, writeFile(filepath.Join(source, "additional_chat_templates", "tools.jinja"), []byte("{{ y }}")))
	if convert(t, source, "fp8").Reused {
		t.Error("the result without the template was reused")
	}
}
