package local_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/target/local"
)

func llamaSpec(args ...string) engine.Spec {
	return engine.Spec{
		Engine: "llamacpp", ModelName: "org/model", Args: args,
		MaxBatchSize: 3, BestOf: 2, MaxInputTokens: 100, MaxOutputTokens: 22,
	}
}

func with(spec engine.Spec, change func(*engine.Spec)) engine.Spec {
	change(&spec)
	return spec
}

func TestCheckRefusesBadInput(t *testing.T) {
	for want, spec := range map[string]engine.Spec{
		"deploy.engine must be one of command, l":        {Engine: "steam"},
		"needs deploy.command":                           commandSpec(t),
		`never uses "{port}"`:                            commandSpec(t, "sh"),
		"deploy.command has the unknown placeholder {pr": commandSpec(t, "sh", "{prot}"),
		"deploy.args has the unknown placeholder {PORT}": llamaSpec("--log-file", "{PORT}.log"),
		"empty word":            commandSpec(t, "", "{port}"),
		"NUL":                   commandSpec(t, "sh", "{port}\x00"),
		"working folder":        with(llamaSpec(), func(s *engine.Spec) { s.Dir = "no-such-folder" }),
		"remove --port":         llamaSpec("--port", "80"),
		"remove --host":         llamaSpec("--host=example"),
		"remove -m ":            llamaSpec("-m", "other.gguf"),
		"remove --hf-repo":      llamaSpec("--hf_repo", "a/b"),
		"remove --cache-prompt": llamaSpec("--cache-prompt"),
		"remove LLAMA_ARG_HF_REPO from deploy.env": with(llamaSpec(), func(s *engine.Spec) { s.Env = map[string]string{"LLAMA_ARG_HF_REPO": "a/b"} }),
		"from best_of (2) to 256":                  llamaSpec("-np", "1"),
		"6 slots of 122 tokens need 732":           llamaSpec("-c", "731"),
		"needs 258 slots":                          with(llamaSpec(), func(s *engine.Spec) { s.MaxBatchSize = 129 }),
		"of -1 cannot be deployed":                 with(llamaSpec(), func(s *engine.Spec) { s.BestOf = -1 }),
		"is for the engine command":                with(llamaSpec(), func(s *engine.Spec) { s.Command = []string{"x"} }),
	} {
		t.Run(want, func(t *testing.T) {
			err := local.Check(spec)
			wantError(t, err, want)
			if !errors.Is(err, failure.ErrInput) || strings.Contains(err.Error(), "\n") {
				t.Errorf("not one line of bad input: %v", err)
			}
		})
	}
}

func TestRender(t *testing.T) {
	const llama = "--model {model} --host 127.0.0.1 --port {port} --alias org/model "
	for want, spec := range map[string]engine.Spec{
		"llama-server " + llama + "--parallel 6 --ctx-size 1500 --threads-http 10 --no-cache-prompt --cache-ram 0 --metrics --no-ui --offline -t 2": llamaSpec("-t", "2"),
		"nice llama-server " + llama + "--ctx-size 500 --threads-http 7 --metrics --no-ui --offline -np 2": with(llamaSpec("-np", "2"), func(s *engine.Spec) {
			s.Launcher, s.PrefixCache = []string{"nice", "llama-server"}, true
		}),
		`serve 127.0.0.1:{port} /m/{context} org/model 3 6 250 {"a":1} ${x} {{port}} --api-key REDACTED --max-tokens 1000000`: with(llamaSpec(), func(s *engine.Spec) {
			s.Engine, s.ModelPath = "command", "/m/{context}"
			s.Command = strings.Fields(`serve {host}:{port} {model} {model_name} {max_batch_size} {max_sequences} {context} {"a":1} ${x} {{port}}`)
			s.Args = strings.Fields("--api-key sk-123456 --max-tokens 1000000")
		}),
	} {
		got, err := local.Render(spec)
		if err != nil || !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%v\n%s", err, cmp.Diff(strings.Fields(want), got))
		}
	}
}

func TestLlamaServerIsFoundInToolsAndInheritsNoSettings(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("PATH", t.TempDir())
	spec := llamaSpec()
	err := local.Check(spec)
	wantError(t, err, "make llama", "conda-forge", "brew")
	if errors.Is(err, failure.ErrInput) {
		t.Error("a missing program is marked as bad input")
	}

	script := "#!/bin/sh\ntest -f \"$2\" && echo \"<$LLAMA_ARG_THREADS|$LLAMA_API_KEY|$OPENAI_API_KEY|$LLAMA_ARG_BATCH|$OMP_NUM_THREADS>\"; exit 1\n"
	if err := errors.Join(
		os.MkdirAll(filepath.Join(".tools", "bin"), 0o700),
		os.WriteFile(filepath.Join(".tools", "bin", "llama-server"), []byte(script), 0o700),
		os.WriteFile("m.gguf", nil, 0o600),
	); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"LLAMA_ARG_THREADS", "LLAMA_API_KEY", "OPENAI_API_KEY", "OMP_NUM_THREADS"} {
		t.Setenv(name, "1")
	}
	spec.ModelPath, spec.Dir, spec.Env = "m.gguf", t.TempDir(), map[string]string{"LLAMA_ARG_BATCH": "64"}
	_, err = local.Start(t.Context(), spec, nil)
	wantError(t, err, "<|||64|1>")
}
