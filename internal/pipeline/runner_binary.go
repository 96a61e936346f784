package pipeline

import (
	"cmp"
	"context"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/servebench/servebench/internal/target/cluster/kube"
	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

// siblingRunner is looked for beside a bench that is not a Linux program.
const siblingRunner = "bench-linux-amd64"

// runnerBinary finds the build of bench that the stock image will run.
func (j *job) runnerBinary() (path, arch string, err error) {
	if path = j.scenario.Deploy.Kubernetes.RunnerBinary; path == "" {
		if path, err = os.Executable(); runtime.GOOS != "linux" {
			path = filepath.Join(filepath.Dir(path), siblingRunner)
		}
	}
	program, openErr := elf.Open(path)
	if err = cmp.Or(err, openErr); err == nil {
		defer program.Close()
		if arch = map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}[program.Machine]; arch != "" {
			return path, arch, nil
		}
	}
	return "", "", fmt.Errorf("pods need a Linux build of bench, and %s is none; run `make runner` and set deploy.kubernetes.runner_binary, or set runner_image", path)
}

// provideRunner puts this very binary where the stock image can fetch it. It is kept by its hash, for later runs.
func (j *job) provideRunner(ctx context.Context) error {
	c := j.cluster
	if c.run.Runner.Link != nil || c.bucket == nil {
		return nil
	}
	client := c.bucket.Client
	if err := client.MakeBucket(ctx); err != nil || c.run.Runner.Image != "" {
		return err
	}
	path, arch, err := j.runnerBinary()
	if err != nil {
		return err
	}
	files, err := transfer.Hash(ctx, filepath.Dir(path), []string{filepath.Base(path)})
	if err != nil {
		return err
	}
	key := c.bucket.Prefix + ".runner/" + files[0].SHA256
	if err := client.PutFile(ctx, key, files[0], transfer.NewMeter(files[0].Size, j.byteProgress())); err != nil {
		return err
	}
	if c.endpoint != "" {
		if client, err = client.At(ctx, c.endpoint); err != nil {
			return err
		}
	}
	link := func(ctx context.Context) (string, error) { return client.Presign(ctx, key) }
	c.run.Runner = kube.Runner{SHA256: files[0].SHA256, Arch: arch, Link: link}
	c.claim.SetRunner(c.run.Runner)
	return nil
}

func (j *job) runTask(ctx context.Context, task kube.Task, log io.Writer) error {
	if err := j.provideRunner(ctx); err != nil {
		return err
	}
	return j.cluster.claim.RunTask(ctx, task, func(status string) { j.report(status, 0) }, log)
}
