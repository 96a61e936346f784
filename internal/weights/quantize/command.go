package quantize

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/process"
	"github.com/servebench/servebench/internal/weights/checkpoint"
)

func prepareCommand(job Job) (converter, error) {
	words := strings.Join(job.Command, " ")
	if !strings.Contains(words, "{input}") || !strings.Contains(words, "{output}") {
		return nil, failure.Input(`mode command needs a command with "{input}" and "{output}", as in: python gptq.py {input} {output}`)
	}
	program, err := process.Find(job.Command[0], job.Dir, "install it, or give its path")
	if err != nil {
		return nil, err
	}
	input, err := filepath.Abs(job.Source)
	return func(ctx context.Context, dir string, receipt *Receipt) error {
		folders := strings.NewReplacer("{input}", input, "{output}", dir)
		arguments := slices.Clone(job.Command[1:])
		for i := range arguments {
			arguments[i] = folders.Replace(arguments[i])
		}
		if err := job.run(ctx, program, arguments...); err != nil {
			return err
		}
		// A converter of formats rightly leaves full precision, so this is no error.
		if output, err := checkpoint.Inspect(dir); err == nil && output.Quantization == "" {
			receipt.Warnings = append(receipt.Warnings, "The command's output names no quantization, so it may be at full precision. "+
				"If it should be quantized, check that the command saves the quantized model with its quantization_config.")
		}
		return replaceLinks(ctx, dir)
	}, err
}

// replaceLinks puts a copy in place of each link, whose target could change or vanish under the cache.
func replaceLinks(ctx context.Context, dir string) error {
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err = cmp.Or(err, ctx.Err()); err != nil || entry.IsDir() || entry.Type().IsRegular() {
			return err
		}
		link := filepath.Join(dir, name)
		target, _ := filepath.EvalSymlinks(link)
		stat, err := os.Stat(target)
		if err != nil || !stat.Mode().IsRegular() {
			return fmt.Errorf("mode command left %q, which is neither a file nor a link to one: have the command write files", name)
		}
		if err := needSpace(dir, stat.Size()); err != nil {
			return err
		}
		if err := os.Remove(link); err != nil {
			return writeError(err)
		}
		return copyFile(link, target)
	})
}
