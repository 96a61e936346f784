package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/gpu/telemetry"
	"github.com/servebench/servebench/internal/target/local"
)

func localCards() *deploy.CardPool { return deploy.NewCardPool(telemetry.Devices) }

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
	if j.scenario.Deploy.Target != "local" {
		return nil
	}
	if err := j.checkDriver(pool); err != nil || count == 0 {
		return err
	}
	err := pool.Check(card, count)
	switch {
	case err == nil:
		j.pool = pool
	case pool.SeesCards() || errors.Is(err, telemetry.ErrSlice):
		// Not even by force: the server would take one of those, and its figures would bear another's name.
		return err
	case j.scenario.Deploy.Force || card.Vendor() != "nvidia":
		j.note("The server chose its own cards, so nothing shows that they were %s (%v). Check its log.", card.Name, err)
	default:
		return fmt.Errorf("%w; if the machine has the card all the same, use --force to let the server choose", err)
	}
	return nil
}

// checkDriver spares a download for an engine that would crash at its start.
func (j *job) checkDriver(pool *deploy.CardPool) error {
	settings := j.scenario.Deploy
	if settings.Force || !slices.Contains(gpuEngines, settings.Engine) {
		return nil
	}
	spec := deploy.Spec{Engine: settings.Engine, Launcher: settings.Launcher, Dir: j.workDir}
	spec.Card, spec.GPUCount = j.card()
	if err := deploy.CheckDriver(spec, pool.Driver()); err != nil {
		return fmt.Errorf("%w (--force deploys it anyway)", err)
	}
	return nil
}

// noticeStrangers marks the run if another process has come to its cards.
func (j *job) noticeStrangers() {
	if j.lease == nil {
		return
	}
	if warnings := j.lease.Newcomers(); len(warnings) > 0 && !j.record.Environment.SharedGPU {
		j.record.Environment.SharedGPU = true
		j.noteAll(warnings)
	}
}

// noticeSlices keeps a run that turned out to have a part of a card from bearing the whole card's name and price.
func (j *job) noticeSlices() {
	setup, slice := &j.record.Setup, sliceIn(j.record.GPUCounts)
	if card, _ := j.card(); slice == "" || card.Name == "" || gpu.IsSlice(card.NVMLName) {
		return
	}
	setup.GPU, setup.HourlyPrice = "", nil
	j.note("The server had only a part of a card (%s), so the run has neither the name nor the price in deploy.gpus. "+
		"Add the slice to gpus.yaml, and name it there.", slice)
}

func sliceIn(counts map[string]int) string {
	for name := range counts {
		if gpu.IsSlice(name) {
			return name
		}
	}
	return ""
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
	j.lease, j.record.Environment.SharedGPU = lease, j.record.Environment.SharedGPU || lease.Shared
	j.noteAll(lease.Warnings)
	return nil
}
