package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/target/cluster/kube"
	"github.com/servebench/servebench/internal/target/local"
	"github.com/servebench/servebench/loadgen"
)

// routePatience is how long a Service or an ingress may take to learn of a ready pod.
const routePatience = time.Minute

func (j *job) podServer(name string, weights kube.Weights) (kube.Server, error) {
	settings := j.scenario.Deploy
	spec, err := j.spec()
	if err != nil {
		return kube.Server{}, err
	}
	if spec.ModelPath = j.pathInPod(weights); spec.ModelPath == j.scenario.Model {
		spec.Revision = cmp.Or(j.record.ModelRevision, j.scenario.Revision)
	}
	container, err := deploy.InPod(spec)
	server := kube.Server{
		Target: settings.Target, Name: name, Image: cmp.Or(settings.Kubernetes.Image, container.Image),
		Command: slices.Clone(container.Command), Env: maps.Clone(container.Env), SecretEnv: map[string]string{}, HealthPath: container.HealthPath,
		Card: spec.Card, Count: spec.GPUCount, NodeSelector: settings.Kubernetes.NodeSelector, Resources: settings.Kubernetes.Resources,
		Patch: settings.Kubernetes.Patch, Weights: weights, ReadyTimeout: settings.ReadyTimeout, Exposed: settings.URL != "",
	}
	if settings.Kubernetes.Image == "" && !settings.Force {
		server.LeastDriver = container.LeastDriver
	}
	if err == nil && server.Image == "" {
		err = failure.Input("engine %s has no image of its own; set deploy.kubernetes.image", settings.Engine)
	}
	j.moveSecrets(&server)
	return server, err
}

// moveSecrets takes the user's hidden values out of a manifest, which anyone in the namespace may read.
func (j *job) moveSecrets(server *kube.Server) {
	for name, written := range j.scenario.Deploy.Env {
		var finder secret.Finder
		if finder.Named(name, j.expanded.env[name]); len(finder.Found) > 0 || written != j.expanded.env[name] {
			server.SecretEnv[name] = server.Env[name]
			delete(server.Env, name)
		}
	}
	for i, public := range j.secrets.HideAll(server.Command) {
		if word := server.Command[i]; public != word {
			flag, _, _ := strings.Cut(public, secret.Redacted)
			name := wordVariable(i)
			server.SecretEnv[name], server.Command[i] = strings.TrimPrefix(word, flag), flag+kube.Reference(name)
		}
	}
}

func wordVariable(index int) string { return fmt.Sprint("BENCH_SECRET_", index) }

// publicCommand is the server's command as it runs, without its secrets.
func (j *job) publicCommand(server kube.Server) []string {
	words := slices.Clone(server.Command)
	for i := range words {
		name := wordVariable(i)
		words[i] = strings.Replace(words[i], kube.Reference(name), server.SecretEnv[name], 1)
	}
	return j.secrets.HideAll(words)
}

// usesProfiler keeps a sweep away from a service that others may be using.
func (j *job) usesProfiler() bool { return j.options.Keep && !j.scenario.Sweep.Skip }

func (j *job) manifests(weights kube.Weights) ([]byte, error) {
	server, err := j.podServer(j.cluster.run.Name, weights)
	if err != nil {
		return nil, err
	}
	var tasks []kube.Task
	if j.convertsInJob() {
		tasks = append(tasks, j.quantizeTask())
	}
	if !j.loadsFromHere() && !j.scenario.Stress.Skip {
		tasks = append(tasks, j.loadTask("stress", "{}"))
	}
	if !j.loadsFromHere() && !j.scenario.Sweep.Skip {
		tasks = append(tasks, j.loadTask("profile", "{}"))
	}
	if !j.loadsFromHere() && j.scenario.Score.Wanted() {
		tasks = append(tasks, j.loadTask(scoreStage, "{}"))
	}
	j.record.Environment.Image, j.record.Environment.ServerCommand = server.Image, j.publicCommand(server)
	text, err := kube.Render(j.cluster.run, server, tasks...)
	return []byte(j.secrets.SparingWords().Hide(string(text))), err
}

func (j *job) templateManifests() error {
	if err := j.placeWeights(); err != nil {
		return err
	}
	text, err := j.manifests(j.cluster.weights)
	if err != nil {
		return err
	}
	return j.writeFile(manifestsFile, text)
}

// deployService makes the named service the one under test.
func (j *job) deployService(ctx context.Context, name string) error {
	c := j.cluster
	server, err := j.podServer(name, c.weights)
	if err == nil && c.weights.NeedRunner() {
		err = j.provideRunner(ctx)
	}
	if err != nil {
		return err
	}
	service, err := c.claim.Deploy(ctx, server, func(status string) { j.report(status, 0) }, j.serverLog)
	if err != nil {
		return err
	}
	j.onTeardown(func(context.Context) error {
		service.Detach()
		return nil
	})
	c.service, j.deployment, j.record.GPUCounts = service, service, service.GPUCounts
	j.noticeSlices()
	j.serviceURL = cmp.Or(strings.ReplaceAll(j.scenario.Deploy.URL, "{service}", name), service.URL())
	if c.onProfiler = name != c.run.Name; !c.onProfiler {
		j.record.Deployment.URL = j.secrets.SparingWords().Hide(bareURL(j.serviceURL))
	}
	if !j.loadsFromHere() {
		return nil
	}
	return j.watchingServer(func(ctx context.Context) error { return j.connectToService(ctx, j.serviceKey()) })(ctx)
}

// serviceKey gives the user's key only to the gateway that the user named.
func (j *job) serviceKey() string {
	if j.scenario.Deploy.URL != "" {
		return cmp.Or(j.ownServerKey(), secret.KeyFor(j.serviceURL, os.Getenv).Value)
	}
	return j.ownServerKey()
}

func (j *job) connectToService(ctx context.Context, key string) error {
	j.report("waiting for the service's address to answer", 0)
	for deadline := time.Now().Add(routePatience); ; time.Sleep(time.Second) {
		err := j.connect(ctx, []string{j.serviceURL}, key)
		refusal, refused := errors.AsType[*loadgen.Failure](cmp.Or(err, j.listingError()))
		if !refused || refusal.Status > 0 && refusal.Status < 500 || ctx.Err() != nil || time.Now().After(deadline) {
			if err == nil {
				err = j.describeServer(ctx)
			}
			return err
		}
	}
}

func (j *job) listingError() error {
	if j.server == nil {
		return nil
	}
	return j.server.listErr
}

// onProfiler measures on a second service, which it removes afterwards.
func (j *job) onProfiler(measure func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if j.cluster == nil || !j.usesProfiler() {
			return measure(ctx)
		}
		c := j.cluster
		name := c.run.Name + kube.ProfilerSuffix
		c.service.Detach()
		j.onTeardown(func(ctx context.Context) error { return c.claim.Remove(ctx, name) })
		err := c.claim.Remove(ctx, name)
		if err == nil {
			err = j.deployService(ctx, name)
		}
		if err == nil {
			err = measure(ctx)
		}
		return err
	}
}
