package pipeline

import (
	"context"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/measure/monitor"
	"github.com/servebench/servebench/internal/sim"
	"github.com/servebench/servebench/loadgen"
	"github.com/servebench/servebench/results"
)

// startMonitor watches the cards and the engine's metrics until stop, which puts what it learned into the record.
func (j *job) startMonitor(ctx context.Context) (stop func()) {
	options := monitor.Options{
		Run: j.run, Clock: j.clock(), Devices: j.devices, DCGMURL: j.dcgmURL(), Pod: j.pod,
		MetricsURLs: j.server.urls, APIKeys: j.server.keys, Headers: j.server.options.Headers.Clone(), TLS: j.server.options.TLS,
	}
	options.Search = j.record.Setup.Search && j.scenario.Sweep.Requests == 0 && j.scenario.Sweep.Duration == 0
	if j.cluster != nil {
		options.Pod = j.cluster.service.Pod
	}
	if j.record.Deployment != nil {
		options.Namespace = j.record.Deployment.Namespace
	}
	if s := j.scenario; len(j.devices) == 0 && options.DCGMURL == "" && !j.record.Simulated && isCluster(s) && len(s.Deploy.GPUs) > 0 {
		j.note("GPU telemetry is off. Set deploy.dcgm_url to the cluster's dcgm-exporter.")
	} else if s.Deploy.Target == "local" && len(s.Deploy.GPUs) == 0 && slices.Contains(gpuEngines, s.Deploy.Engine) && localCards().SeesCards() {
		j.note("GPU telemetry is off, and the record names no card. Name the card in deploy.gpus.")
	}
	j.monitor = monitor.Start(ctx, options)
	return func() {
		j.monitor.Stop()
		j.noteAll(j.monitor.Notes())
		if counts := j.monitor.GPUCounts(); j.record.GPUCounts == nil || sliceIn(counts) != "" {
			j.record.GPUCounts = counts
		}
		j.noticeSlices()
		if driver := j.monitor.Driver(); driver != "" {
			j.record.Environment.Driver = driver
		}
	}
}

// watched reads the engine's counters around each window, and looks at the cards' processes after it.
func (j *job) watched(drive monitor.Drive) monitor.Drive {
	drive = j.monitor.Around(drive)
	return func(ctx context.Context, loop loadgen.Loop, series loadgen.Series) (results.Window, error) {
		defer j.noticeStrangers()
		return drive(ctx, loop, series)
	}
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
