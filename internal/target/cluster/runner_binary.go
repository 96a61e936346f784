package cluster

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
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
func (c *cluster) runnerBinary() (path, arch string, err error) {
	if path = c.Plan.Scenario.Deploy.Kubernetes.RunnerBinary; path == "" {
		if c.Embedded {
			return "", "", errors.New("pods need the bench command, and this program is not it; " +
				"set deploy.kubernetes.runner_binary to a Linux build of bench, or runner_image to an image that holds it")
		}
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
func (c *cluster) provideRunner(ctx context.Context) error {
	if c.objects.Runner.Link != nil || c.bucket == nil {
		return nil
	}
	client := c.bucket.Client
	if err := client.MakeBucket(ctx); err != nil || c.objects.Runner.Image != "" {
		return err
	}
	path, arch, err := c.runnerBinary()
	if err != nil {
		return err
	}
	files, err := transfer.Hash(ctx, filepath.Dir(path), []string{filepath.Base(path)})
	if err != nil {
		return err
	}
	key := c.bucket.Prefix + ".runner/" + files[0].SHA256
	if err := client.PutFile(ctx, key, files[0], transfer.NewMeter(files[0].Size, c.Progress.Bytes())); err != nil {
		return err
	}
	if c.storeEndpoint != "" {
		if client, err = client.At(ctx, c.storeEndpoint); err != nil {
			return err
		}
	}
	link := func(ctx context.Context) (string, error) { return client.Presign(ctx, key) }
	c.objects.Runner = kube.Runner{SHA256: files[0].SHA256, Arch: arch, Link: link}
	c.claim.SetRunner(c.objects.Runner)
	return nil
}

func (c *cluster) runTask(ctx context.Context, task kube.Task, log io.Writer) error {
	if err := c.provideRunner(ctx); err != nil {
		return err
	}
	return c.claim.RunTask(ctx, task, c.Progress.Say, log)
}
