package cluster

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/servebench/servebench/internal/host/program"
	"github.com/servebench/servebench/internal/target/cluster/kube"
	"github.com/servebench/servebench/internal/weights/publish/transfer"
)

// runnerBinary finds the build of bench that the stock image will run.
func (c *cluster) runnerBinary() (path, arch string, err error) {
	if path, arch, err = program.Linux(c.Plan.Scenario.Deploy.Kubernetes.RunnerBinary, "", c.Embedded); err != nil {
		return "", "", fmt.Errorf("pods need a Linux build of bench: %w; run `make runner` and set deploy.kubernetes.runner_binary, or set runner_image to an image that holds it", err)
	}
	return path, arch, nil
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
