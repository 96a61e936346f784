package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/endpoint"
	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/measure"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/internal/target/cluster/kube"
	"github.com/servebench/servebench/internal/weights"
)

// routePatience is how long a Service or an ingress may take to learn of a ready pod.
const routePatience = time.Minute

func (c *cluster) Render(spec engine.Spec, model weights.Model) (target.Rendering, error) {
	source, err := c.weightsOf(model)
	if err != nil {
		return target.Rendering{}, err
	}
	server, err := c.podServer(c.objects.Name, spec, model, source)
	if err != nil {
		return target.Rendering{}, err
	}
	var tasks []kube.Task
	if c.convertsInJob() {
		tasks = append(tasks, c.quantizeTask(model))
	}
	s := c.Plan.Scenario
	wanted := map[string]bool{measure.Stress: !s.Stress.Skip, measure.Profile: !s.Sweep.Skip, measure.Score: s.Score.Wanted()}
	for _, stage := range []string{measure.Stress, measure.Profile, measure.Score} {
		if wanted[stage] && !c.loadsFromHere() {
			tasks = append(tasks, loadTask(s, stage, "{}"))
		}
	}
	text, err := kube.Render(c.objects, server, tasks...)
	return target.Rendering{Command: c.publicCommand(server), Image: server.Image, Manifests: []byte(c.Progress.Secrets().SparingWords().Hide(string(text)))}, err
}

func (c *cluster) podServer(name string, spec engine.Spec, model weights.Model, source kube.Weights) (kube.Server, error) {
	settings := c.Plan.Scenario.Deploy
	spec.ModelPath = c.pathInPod(model, source)
	if spec.ModelPath == c.supply.Source {
		spec.Revision = cmp.Or(model.Commit, c.supply.Revision)
	}
	container, err := engine.InPod(spec)
	server := kube.Server{
		Target: settings.Target, Name: name, Image: cmp.Or(settings.Kubernetes.Image, container.Image),
		Command: slices.Clone(container.Command), Env: maps.Clone(container.Env), SecretEnv: map[string]string{}, HealthPath: container.HealthPath,
		Card: spec.Card, Count: spec.GPUCount, NodeSelector: settings.Kubernetes.NodeSelector, Resources: settings.Kubernetes.Resources,
		Patch: settings.Kubernetes.Patch, Weights: source, ReadyTimeout: settings.ReadyTimeout, Exposed: settings.URL != "",
	}
	if settings.Kubernetes.Image == "" && !settings.Force {
		server.LeastDriver = container.LeastDriver
	}
	if err == nil && server.Image == "" {
		err = failure.Input("engine %s has no image of its own; set deploy.kubernetes.image", settings.Engine)
	}
	c.moveSecrets(&server)
	return server, err
}

// moveSecrets takes the user's hidden values out of a manifest, which anyone in the namespace may read.
func (c *cluster) moveSecrets(server *kube.Server) {
	for name, written := range c.Plan.Scenario.Deploy.Env {
		var finder secret.Finder
		if finder.Named(name, c.Plan.Env[name]); len(finder.Found) > 0 || written != c.Plan.Env[name] {
			server.SecretEnv[name] = server.Env[name]
			delete(server.Env, name)
		}
	}
	for i, public := range c.Progress.Secrets().HideAll(server.Command) {
		if word := server.Command[i]; public != word {
			flag, _, _ := strings.Cut(public, secret.Redacted)
			name := wordVariable(i)
			server.SecretEnv[name], server.Command[i] = strings.TrimPrefix(word, flag), flag+kube.Reference(name)
		}
	}
}

func wordVariable(index int) string { return fmt.Sprint("BENCH_SECRET_", index) }

// publicCommand is the server's command as it runs, without its secrets.
func (c *cluster) publicCommand(server kube.Server) []string {
	words := slices.Clone(server.Command)
	for i := range words {
		name := wordVariable(i)
		words[i] = strings.Replace(words[i], kube.Reference(name), server.SecretEnv[name], 1)
	}
	return c.Progress.Secrets().HideAll(words)
}

func (c *cluster) Start(ctx context.Context, spec engine.Spec, model weights.Model, log io.Writer) (target.Server, error) {
	server, err := c.deploy(ctx, c.objects.Name, spec, model, log)
	if err == nil {
		c.record.Deployment.URL = c.Progress.Secrets().SparingWords().Hide(secret.BareURL(server.Address.URLs[0]))
	}
	return server, err
}

func (c *cluster) WantsSpare() bool { return c.Keep && !c.Plan.Scenario.Sweep.Skip }

// StartSpare deploys a second service, which the teardown removes.
func (c *cluster) StartSpare(ctx context.Context, spec engine.Spec, model weights.Model, log io.Writer) (target.Server, error) {
	name := c.objects.Name + kube.ProfilerSuffix
	c.service.Detach()
	c.OnTeardown(func(ctx context.Context) error { return c.claim.Remove(ctx, name) })
	if err := c.claim.Remove(ctx, name); err != nil {
		return target.Server{}, err
	}
	server, err := c.deploy(ctx, name, spec, model, log)
	server.Excused = func(error) bool { return true }
	return server, err
}

// deploy makes the named service the one under test.
func (c *cluster) deploy(ctx context.Context, name string, spec engine.Spec, model weights.Model, log io.Writer) (target.Server, error) {
	source, err := c.weightsOf(model)
	if err != nil {
		return target.Server{}, err
	}
	pod, err := c.podServer(name, spec, model, source)
	if err == nil && source.NeedRunner() {
		err = c.provideRunner(ctx)
	}
	if err != nil {
		return target.Server{}, err
	}
	service, err := c.claim.Deploy(ctx, pod, c.Progress.Say, log)
	if err != nil {
		return target.Server{}, err
	}
	c.OnTeardown(func(context.Context) error {
		service.Detach()
		return nil
	})
	c.service = service
	c.server = target.Server{
		Address: c.addressOf(name, spec), GPUCounts: service.GPUCounts, Cards: c.cardsOf(service), Died: service.Died(), Stop: service.Stop, Endure: service.Endure,
		Excused: func(death error) bool { return errors.Is(death, kube.ErrCollected) },
	}
	return c.server, nil
}

// addressOf gives the user's key only to the gateway that the user named.
func (c *cluster) addressOf(name string, spec engine.Spec) endpoint.Address {
	url, key := c.service.URL(), spec.OwnKey()
	if gateway := c.Plan.Scenario.Deploy.URL; gateway != "" {
		url = strings.ReplaceAll(gateway, "{service}", name)
		key = cmp.Or(key, secret.KeyFor(url, os.Getenv).Value)
	}
	return endpoint.Address{URLs: []string{url}, Keys: map[string]string{url: key}, Patience: routePatience}
}

func (c *cluster) cardsOf(service *kube.Service) measure.Cards {
	settings := c.Plan.Scenario.Deploy
	cards := measure.Cards{
		DCGMURL: strings.NewReplacer("{node}", service.Node, "{node_ip}", service.NodeIP).Replace(settings.DCGMURL),
		Pod:     service.Pod, Namespace: c.api.Namespace,
	}
	if cards.DCGMURL == "" && len(settings.GPUs) > 0 {
		cards.Unwatched = "GPU telemetry is off. Set deploy.dcgm_url to the cluster's dcgm-exporter."
	}
	return cards
}
