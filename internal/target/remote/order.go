package remote

// What an agent is told of its run, and the files that go with that.

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/target/kind"
	"github.com/servebench/servebench/internal/weights"
	"github.com/servebench/servebench/internal/weights/hub"
	"github.com/servebench/servebench/internal/weights/publish"
	"github.com/servebench/servebench/internal/workload/rows"
	"github.com/servebench/servebench/scenarios"
)

// Order is a run as one of target local on the host. It holds the scenario's secrets.
type Order struct {
	Scenario *scenarios.Scenario
	Given    plan.Given
	// Card may be one of the user's own, which the host does not know.
	Card gpu.Card
	// Env is set for the agent, and Defaults where the host has not set them itself.
	Env, Defaults map[string]string
}

// OrderFor names only this machine's files.
func OrderFor(p plan.Plan) Order {
	order := Order{Scenario: p.WithLocalRows().Scenario, Given: p.Given, Env: maps.Clone(p.Env), Defaults: map[string]string{}}
	// These are meant for the server, whose weights the agent must still fetch.
	for _, name := range hub.OfflineSwitches {
		delete(order.Env, name)
	}
	order.Card, _ = p.Card()
	order.Given.Unchecked = true
	deploy := &order.Scenario.Deploy
	deploy.Target, deploy.SSH, deploy.Slurm, deploy.WorkDir = kind.Local, scenarios.SSH{}, scenarios.Slurm{}, ""
	return order
}

// order sends the run's files, and names them as the host has them.
func (t *Target) order(ctx context.Context, p plan.Plan) (Order, error) {
	order, settings := OrderFor(p), p.Scenario.Deploy.SSH
	if err := t.lend(ctx, p, &order); err != nil {
		return order, err
	}
	// A rented machine's large disk is seldom its home folder.
	if settings.Dir != "" {
		order.Defaults["BENCH_CACHE"], order.Defaults["HF_HUB_CACHE"] = t.link.root+"/cache", t.link.root+"/hub"
	}
	if settings.Host == "" {
		return order, nil // a cluster's nodes share the files of the machine that submits
	}
	s := order.Scenario
	err := s.MoveFiles(func(_, file string) (string, error) {
		if files, err := rows.AgentFiles(file); err != nil || files[0] != filepath.Clean(file) {
			return t.sendFolder(ctx, file, files, err)
		}
		return t.sendFile(ctx, file)
	})
	if _, missing := os.Stat(s.Model); err == nil && missing == nil && weights.IsLocal(s.Model) {
		s.Model, err = t.sendModel(ctx, s.Model)
	}
	if reference := &order.Given.Baseline.Reference; err == nil && isFile(*reference) {
		*reference, err = t.sendFile(ctx, *reference)
	}
	if err == nil {
		order.Given.WorkDir, err = t.sendWorkDir(ctx, p)
	}
	return order, err
}

func (t *Target) sendFile(ctx context.Context, file string) (string, error) {
	folder, err := t.link.sendOnce(ctx, filepath.Dir(file), []string{filepath.Base(file)})
	return path.Join(folder, filepath.Base(file)), err
}

func (t *Target) sendFolder(ctx context.Context, dir string, files []string, err error) (string, error) {
	if err != nil {
		return "", err
	}
	for i, file := range files {
		files[i] = filepath.Base(file)
	}
	return t.link.sendOnce(ctx, dir, files)
}

var splitGGUF = regexp.MustCompile(`-\d{5}-of-\d{5}\.gguf$`)

func (t *Target) sendModel(ctx context.Context, model string) (string, error) {
	if !isFile(model) {
		names, err := filesUnder(model)
		if err != nil {
			return "", err
		}
		return t.link.sendOnce(ctx, model, names)
	}
	dir, name := filepath.Dir(model), filepath.Base(model)
	entries, err := os.ReadDir(dir)
	var parts []string
	for _, entry := range entries {
		if splitGGUF.ReplaceAllString(entry.Name(), "/") == splitGGUF.ReplaceAllString(name, "/") {
			parts = append(parts, entry.Name())
		}
	}
	folder, err := t.sendFolder(ctx, dir, parts, err)
	return path.Join(folder, name), err
}

// sendWorkDir sends the files beside the scenario that its commands name. Without any, deploy.work_dir is the host's own.
func (t *Target) sendWorkDir(ctx context.Context, p plan.Plan) (string, error) {
	deploy, dir := p.Scenario.Deploy, cmp.Or(p.Given.WorkDir, ".")
	var names []string
	for _, name := range commandPaths(p.Scenario) {
		if filepath.IsLocal(name) && isFile(filepath.Join(dir, name)) {
			names = append(names, filepath.Clean(name))
		}
	}
	if len(names) > 0 {
		dir, _ = filepath.Abs(dir)
		return t.link.sendOnce(ctx, dir, slices.Compact(slices.Sorted(slices.Values(names))))
	}
	if deploy.WorkDir != "" && deploy.WorkDir != p.Scenario.Dir() && t.link.has(ctx, deploy.WorkDir) {
		return deploy.WorkDir, nil
	}
	return t.link.root, nil
}

// commandPaths are the words of the scenario's commands that may be paths.
func commandPaths(s *scenarios.Scenario) (paths []string) {
	for _, word := range slices.Concat(s.Deploy.Command, s.Deploy.Launcher, s.Deploy.Args, s.Quantize.Command) {
		paths = append(paths, word[strings.Index(word, "=")+1:])
	}
	return paths
}

func (l *Link) has(ctx context.Context, path string) bool {
	_, err := l.Run(ctx, Command{Args: []string{"test", "-e", path}})
	return err == nil
}

// lend passes on where the Hub and the bucket are, whether to stay offline, and their keys only if the scenario says so.
func (t *Target) lend(ctx context.Context, p plan.Plan, order *Order) (err error) {
	lent := map[string]string{"HF_ENDPOINT": secret.BareURL(os.Getenv("HF_ENDPOINT"))}
	for _, name := range hub.OfflineSwitches {
		lent[name] = os.Getenv(name)
	}
	keys := map[string]string{}
	if address := p.Scenario.Publish.S3; address != "" {
		bucket, err := publish.S3(address, t.Progress.Log)
		if err == nil && p.Scenario.Deploy.SSH.ForwardCredentials {
			keys, err = bucket.Client.Keys(ctx)
		}
		if err != nil {
			return err
		}
		maps.Copy(lent, bucket.Client.Variables())
		lent["AWS_ENDPOINT_URL"] = bucket.Client.Endpoint
	}
	if client, err := hub.FromEnvironment(); err == nil && p.Scenario.Deploy.SSH.ForwardCredentials {
		keys["HF_TOKEN"] = client.Token()
	}
	t.Progress.SetSecrets(p.Secrets(slices.Collect(maps.Values(keys))...))
	maps.Copy(lent, keys)
	maps.DeleteFunc(lent, func(_, value string) bool { return value == "" })
	maps.Copy(lent, order.Env)
	order.Env = lent
	return nil
}
