package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/target/cluster/kube"
)

// preflight reports everything that is missing at once.
func (j *job) preflight(ctx context.Context) error {
	c, s := j.cluster, j.scenario
	weights, problems := j.plannedWeights(ctx)
	server, err := j.podServer(c.run.Name, weights)
	if err != nil {
		return err
	}
	needs := kube.Needs{Tasks: j.loadsInJobs() || j.convertsInJob(), Servers: 1}
	if j.loadsInJobs() {
		needs.Workers, needs.WorkerResources = s.Deploy.Kubernetes.Workers, s.Deploy.Kubernetes.WorkerResources
	}
	if needs.S3 = j.loadsInJobs() || weights.S3 != ""; j.usesProfiler() {
		needs.Servers = 2
	}
	if j.loadsInJobs() {
		problems = append(problems, j.workload.CheckPortable(), j.graders.conversations.CheckPortable())
	}
	problems = append(problems, j.checkRunner(needs.Tasks || weights.NeedRunner())...)
	for _, store := range j.stores {
		problems = append(problems, store.Check(ctx))
	}
	if c.bucket != nil && s.Deploy.Kubernetes.Bucket != "" {
		problems = append(problems, c.bucket.Check(ctx))
	}
	if weights.Claim != "" && slices.Contains(gpuEngines, s.Deploy.Engine) {
		j.note("Nothing reads the volume before the server does, so the fit and the weights' quantization were not checked. See the server's log.")
	}
	warnings, found := c.Preflight(ctx, c.run, server, needs)
	j.noteAll(warnings)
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

func (j *job) checkRunner(needed bool) (problems []error) {
	c := j.cluster
	stock := needed && c.run.Runner.Image == ""
	if c.bucket == nil && j.loadsInJobs() {
		problems = append(problems, errors.New("the load runs in the cluster, and its samples return through S3; "+
			"set deploy.kubernetes.bucket to s3://bucket/prefix, or deploy.url to an address that is in reach from here"))
	} else if c.bucket == nil && stock {
		problems = append(problems, errors.New("pods take bench from S3; set deploy.kubernetes.bucket or runner_image"))
	}
	if stock {
		_, arch, err := j.runnerBinary()
		c.run.Runner.Arch, problems = arch, append(problems, err)
	}
	return problems
}
