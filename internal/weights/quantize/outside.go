package quantize

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/process"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/weights/checkpoint"
)

// llamaQuantizeTypes are the GGUF types that llama.cpp's own program writes for us.
const llamaQuantizeTypes = `q1_0 q4_0 q4_1 q5_0 q5_1 q2_k q2_k_s q3_k q3_k_s q3_k_m q3_k_l q4_k q4_k_s q4_k_m q5_k q5_k_s q5_k_m q6_k
	iq1_s iq1_m iq2_xxs iq2_xs iq2_s iq2_m iq3_xxs iq3_xs iq3_s iq3_m iq4_nl iq4_xs tq1_0 tq2_0 mxfp4_moe`

func llamaQuantizeModes() (modes []mode) {
	for name := range strings.FieldsSeq(llamaQuantizeTypes) {
		modes = append(modes, mode{name: name, version: 1, format: GGUF, prepare: prepareLlamaQuantize})
	}
	return modes
}

// NeedsProgram reports whether a mode runs something other than bench.
func NeedsProgram(mode string) bool {
	return mode == modeCommand || slices.Contains(strings.Fields(llamaQuantizeTypes), mode)
}

// IsFullPrecision reports whether a GGUF file of that type can still be quantized.
func IsFullPrecision(quantization string) bool {
	return slices.Contains([]string{"", "f16", "bf16", "f32"}, quantization)
}

// prepareLlamaQuantize takes a GGUF file of full precision, or first makes one.
func prepareLlamaQuantize(job Job) (converter, error) {
	program, err := process.Find("llama-quantize", "", "run `make llama`, or install llama.cpp")
	if err != nil {
		return nil, err
	}
	quantizeFile := func(ctx context.Context, dir, input string) error {
		return job.run(ctx, program, input, filepath.Join(dir, GGUFName(job.Mode)), strings.ToUpper(job.Mode))
	}
	if gguf, _ := checkpoint.FindGGUF(job.Source); gguf != "" {
		info, err := checkpoint.Inspect(gguf)
		if err == nil && !IsFullPrecision(info.Quantization) {
			err = failure.Input("%s is already a GGUF file of type %s: serve it as it is with quantize mode none", gguf, info.Quantization)
		}
		gguf, _ = filepath.Abs(gguf)
		return func(ctx context.Context, dir string, _ *Receipt) error { return quantizeFile(ctx, dir, gguf) }, err
	}
	exact, err := prepareGGUF(job, encodingF16)
	return func(ctx context.Context, dir string, _ *Receipt) error {
		input := filepath.Join(dir, "source.tmp")
		defer os.Remove(input)
		if err := exact.write(ctx, input, true); err != nil {
			return err
		}
		return quantizeFile(ctx, dir, input)
	}, err
}

// run waits for an outside program, which cannot outlive this process.
func (j Job) run(ctx context.Context, program string, arguments ...string) error {
	last := new(tail)
	var output io.Writer = last
	if j.Log != nil {
		output = io.MultiWriter(last, j.Log)
	}
	env := secret.Inheritable(arguments)
	var given secret.Finder
	given.Command(j.Command)
	hidden := secret.OfProgram(given.Found, env).Writer(output)
	tree, err := process.Start(process.Command{Path: program, Args: append([]string{program}, arguments...), Env: env, Dir: j.Dir}, hidden)
	if err != nil {
		return fmt.Errorf("cannot start %s: %w", program, err)
	}
	select {
	case <-tree.Done():
	case <-ctx.Done():
		_ = tree.Stop(ctx)
		return ctx.Err()
	}
	_ = hidden.Flush() // a log that cannot be written does not spoil the weights
	if exit := tree.Exit(); !exit.Success {
		return fmt.Errorf("%s failed (%s)%s", filepath.Base(program), exit.Status, last)
	}
	return nil
}

// tail keeps the end of a program's output.
type tail struct{ text []byte }

func (t *tail) Write(data []byte) (int, error) {
	const kept = 4 << 10
	t.text = append(t.text, data...)
	t.text = t.text[max(len(t.text)-kept, 0):]
	return len(data), nil
}

func (t *tail) String() string {
	const shown = 5
	lines := strings.FieldsFunc(string(t.text), func(r rune) bool { return r == '\n' || r == '\r' })
	if len(lines) == 0 {
		return ""
	}
	return "; its last lines:\n  " + strings.Join(lines[max(len(lines)-shown, 0):], "\n  ")
}
