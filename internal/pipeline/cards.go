package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/deploy"
	"github.com/servebench/servebench/internal/monitor"
	"github.com/servebench/servebench/internal/sim"
)

// card returns the scenario's card and their number; zero if it names none.
func (j *job) card() (gpu.Card, int) {
	if len(j.scenario.Deploy.GPUs) == 0 {
		return gpu.Card{}, 0
	}
	card, _ := gpu.Lookup(j.scenario.Deploy.GPUs[0].Card)
	return card, j.scenario.Deploy.GPUs[0].Count
}

// checkCards keeps a run from being labelled with a card that this machine does not have.
func (j *job) checkCards(pool *deploy.CardPool) error {
	card, count := j.card()
	if j.scenario.Deploy.Target != "local" || count == 0 {
		return nil
	}
	err := pool.Check(card, count)
	switch {
	case err == nil:
		j.pool = pool
	case pool.SeesCards():
		// Not even by force: the server would take one of those, and its figures would bear another's name.
		return err
	case j.scenario.Deploy.Force || card.Vendor() != "nvidia":
		j.note("The server chose its own cards, so nothing shows that they were %s (%v). Check its log.", card.Name, err)
	default:
		return fmt.Errorf("%w; if the machine has the card all the same, use --force to let the server choose", err)
	}
	return nil
}

func (j *job) acquireCards(ctx context.Context) error {
	if j.pool == nil {
		return nil
	}
	card, count := j.card()
	lease, err := j.pool.Acquire(ctx, card, count, func(status string) { j.report(status, 0) })
	if err != nil {
		return err
	}
	release := sync.OnceFunc(lease.Release)
	j.releaseCards = release
	j.onTeardown(func(context.Context) error {
		release()
		return nil
	})
	j.devices, j.record.GPUCounts = nil, map[string]int{}
	for _, device := range lease.Devices {
		j.devices, j.record.Environment.Driver = append(j.devices, device.UUID), device.Driver
		j.record.GPUCounts[device.Name]++
	}
	for _, warning := range lease.Warnings {
		j.note("%s", warning)
	}
	return nil
}

func (j *job) dcgmURL() string {
	if d := j.scenario.Deploy; d.Target == "sim" && d.Sim.TTFT == 0 && d.Sim.ITL == 0 {
		return j.server.urls[0] + sim.DCGMPath + "#all"
	}
	if j.cluster == nil {
		return j.scenario.Deploy.DCGMURL
	}
	service := j.cluster.service
	return strings.NewReplacer("{node}", service.Node, "{node_ip}", service.NodeIP).Replace(j.scenario.Deploy.DCGMURL)
}

// startMonitor watches the cards and the engine's metrics until stop, which puts what it learned into the record.
func (j *job) startMonitor(ctx context.Context) (stop func()) {
	options := monitor.Options{
		Run: j.run, Devices: j.devices, DCGMURL: j.dcgmURL(), Pod: j.pod,
		MetricsURLs: j.server.urls, APIKey: j.server.options.APIKey, Headers: j.server.options.Headers.Clone(), TLS: j.server.options.TLS,
	}
	if j.cluster != nil {
		options.Pod = j.cluster.service.Pod
	}
	if j.record.Deployment != nil {
		options.Namespace = j.record.Deployment.Namespace
	}
	if s := j.scenario; len(j.devices) == 0 && options.DCGMURL == "" && !j.record.Simulated && isCluster(s) && len(s.Deploy.GPUs) > 0 {
		j.note("GPU telemetry is off. Set deploy.dcgm_url to the cluster's dcgm-exporter.")
	} else if s.Deploy.Target == "local" && len(s.Deploy.GPUs) == 0 && slices.Contains(gpuEngines, s.Deploy.Engine) {
		j.note("GPU telemetry is off, and the record names no card. Name the card in deploy.gpus.")
	}
	j.monitor = monitor.Start(ctx, options)
	return func() {
		j.monitor.Stop()
		for _, note := range j.monitor.Notes() {
			j.note("%s", note)
		}
		if counts := j.monitor.GPUCounts(); j.record.GPUCounts == nil {
			j.record.GPUCounts = counts
		}
		if driver := j.monitor.Driver(); driver != "" {
			j.record.Environment.Driver = driver
		}
	}
}
