package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/target/cluster/kube"
)

// Preflight reports everything that is missing at once.
func (c *cluster) Preflight(ctx context.Context) error {
	s := c.Plan.Scenario
	source, problems := c.plannedWeights(ctx)
	server, err := c.podServer(c.objects.Name, c.Plan.Serve(c.supply.Draft()), c.supply.Draft(), source)
	if err != nil {
		return err
	}
	needs := kube.Needs{Tasks: c.loadsInJobs() || c.convertsInJob(), Servers: 1}
	if c.loadsInJobs() {
		needs.Workers, needs.WorkerResources = s.Deploy.Kubernetes.Workers, s.Deploy.Kubernetes.WorkerResources
	}
	if needs.S3 = c.loadsInJobs() || source.S3 != ""; c.WantsSpare() {
		needs.Servers = 2
	}
	if c.loadsInJobs() {
		problems = append(problems, c.Plan.CheckPortable())
	}
	problems = append(problems, c.checkRunner(needs.Tasks || source.NeedRunner())...)
	for _, store := range c.supply.Stores {
		problems = append(problems, store.Check(ctx))
	}
	if c.bucket != nil && s.Deploy.Kubernetes.Bucket != "" {
		problems = append(problems, c.bucket.Check(ctx))
	}
	if source.Claim != "" && engine.Named(s.Deploy.Engine).NeedsCards() {
		c.Progress.Note("Nothing reads the volume before the server does, so the fit and the weights' quantization were not checked. See the server's log.")
	}
	warnings, found := c.api.Preflight(ctx, c.objects, server, needs)
	c.Progress.NoteAll(warnings)
	return cmp.Or(ctx.Err(), allAtOnce(append(found, problems...)))
}

// allAtOnce lists problems with the surroundings, whoever marked them as bad input or as passing.
func allAtOnce(problems []error) error {
	var lines []string
	for _, problem := range problems {
		if problem != nil && !strings.Contains(strings.Join(lines, "\n"), problem.Error()) {
			lines = append(lines, problem.Error())
		}
	}
	switch len(lines) {
	case 0:
		return nil
	case 1:
		return errors.New(lines[0])
	}
	return fmt.Errorf("%d things are missing:\n  %s", len(lines), strings.Join(lines, "\n  "))
}

func (c *cluster) checkRunner(needed bool) (problems []error) {
	stock := needed && c.objects.Runner.Image == ""
	if c.bucket == nil && c.loadsInJobs() {
		problems = append(problems, errors.New("the load runs in the cluster, and its samples return through S3; "+
			"set deploy.kubernetes.bucket to s3://bucket/prefix, or deploy.url to an address that is in reach from here"))
	} else if c.bucket == nil && stock {
		problems = append(problems, errors.New("pods take bench from S3; set deploy.kubernetes.bucket or runner_image"))
	}
	if stock {
		_, arch, err := c.runnerBinary()
		c.objects.Runner.Arch, problems = arch, append(problems, err)
	}
	return problems
}
