package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sort"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/sim"
	"github.com/servebench/servebench/internal/target/local"
	"github.com/servebench/servebench/scenarios"
)

// check finds, without the network, what would stop the run later.
func (j *job) check() error {
	s := j.scenario
	if err := j.checkSecrets(); err != nil {
		return err
	}
	j.noteAll(unexpanded(s))
	if text := os.Getenv("BENCH_MAX_CLIENT_LAG"); text != "" {
		lag, err := scenarios.ParseDuration(text)
		if j.maxClientLag = lag; err != nil || lag <= 0 {
			return failure.Input("BENCH_MAX_CLIENT_LAG must be a duration above zero, such as 50ms")
		}
	}
	if err := cmp.Or(j.loadWorkload(), j.findBaseline()); err != nil {
		return err
	}
	spec, err := j.spec()
	if err != nil {
		return err
	}
	if s.Deploy.Target == "sim" {
		server, err := sim.New(spec.Sim)
		if err != nil {
			return err
		}
		server.Close()
	}
	if isCluster(s) {
		return j.checkCluster()
	}
	if deploy.NeedsWeights(s.Deploy.Target) {
		if err := j.checkWeights(); err != nil {
			return err
		}
	}
	return j.checkDeployment(spec)
}

func (j *job) checkCluster() error {
	if url := j.scenario.Deploy.URL; url != "" && !strings.Contains(url, "{service}") && (j.label != "" || j.usesProfiler()) {
		return failure.Input("deploy.url needs {service}, since this command deploys several services")
	}
	if err := cmp.Or(j.describeCluster(), j.checkWeights()); err != nil {
		return err
	}
	_, err := j.manifests(j.draftWeights())
	return err
}

// checkDeployment names the key to lower when only the search's upper end is too much for the engine.
func (j *job) checkDeployment(spec deploy.Spec) error {
	err := deploy.Check(spec)
	sweep := j.scenario.Sweep
	if !errors.Is(err, failure.ErrInput) || sweep.Skip || len(sweep.BatchSizes) > 0 {
		return err
	}
	largest := sort.Search(spec.MaxBatchSize, func(below int) bool {
		smaller := spec
		smaller.MaxBatchSize = below + 1
		return errors.Is(deploy.Check(smaller), failure.ErrInput)
	})
	if stress := j.scenario.Stress; largest == 0 || !stress.Skip && stress.Concurrency > largest {
		return err
	}
	return fmt.Errorf("set sweep.max_batch_size to %d or less, since the server is sized for the search's largest batch: %w", largest, err)
}
