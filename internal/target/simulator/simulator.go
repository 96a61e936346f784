// Package simulator is the target that serves simulated replies from this process.
package simulator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/endpoint"
	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/cards"
	"github.com/servebench/servebench/internal/plan"
	"github.com/servebench/servebench/internal/sim"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/internal/weights"
)

type simulator struct{ target.WithoutProgram }

// New returns the target.
func New(setup target.Setup) (target.Target, error) {
	return simulator{target.WithoutProgram{Setup: setup}}, nil
}

func (simulator) Sharing() target.Sharing { return target.Apart }

func (s simulator) Check() error {
	handler, err := s.handler()
	if err == nil {
		handler.Close()
	}
	return err
}

func (s simulator) Start(context.Context, engine.Spec, weights.Model, io.Writer) (target.Server, error) {
	if speed := s.Plan.SimSpeed(); speed > 0 {
		s.Progress.Log.Info(fmt.Sprintf("deploy: the simulator runs %g times as fast as the clock; all figures are in simulated seconds", speed))
	}
	handler, err := s.handler()
	if err != nil {
		return target.Server{}, err
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		handler.Close()
		return target.Server{}, fmt.Errorf("cannot open a loopback port: %w", err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	died, served := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(served)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			died <- fmt.Errorf("the simulator stopped serving: %w", err)
		}
	}()
	end := sync.OnceFunc(func() {
		_ = server.Close()
		<-served
		handler.Close()
	})
	url := "http://" + listener.Addr().String()
	started := target.Server{Address: endpoint.Address{URLs: []string{url}}, Died: died, Stop: func(context.Context) error {
		end()
		return nil
	}}
	// With fixed timings there is no card to read.
	if settings := s.Plan.Scenario.Deploy.Sim; settings.TTFT == 0 && settings.ITL == 0 {
		started.Cards.DCGMURL = url + sim.DCGMPath + "#all"
	}
	s.OnTeardown(started.Stop)
	return started, nil
}

func (s simulator) handler() (*sim.Server, error) {
	config, err := configOf(s.Plan)
	if err != nil {
		return nil, err
	}
	return sim.New(config)
}

func configOf(p plan.Plan) (sim.Config, error) {
	s := p.Scenario
	settings := s.Deploy.Sim
	config := sim.Config{
		Model: p.ModelName(), Quantization: s.Quantize.Mode, TTFT: settings.TTFT, ITL: settings.ITL,
		Jitter: settings.Jitter, MaxSequences: settings.MaxSequences, Seed: s.Workload.Seed,
		KVTokens: settings.KVTokens, PrefixCache: settings.PrefixCache, ColdStart: settings.ColdStart,
		PowerLimit: settings.PowerLimit, Cooling: settings.Cooling, Speed: p.SimSpeed(),
	}
	config.Card, _ = cards.Lookup("a100")
	if len(s.Deploy.GPUs) > 0 {
		config.Card, _ = cards.Lookup(s.Deploy.GPUs[0].Card)
		config.CardCount = s.Deploy.GPUs[0].Count
	}
	if settings.ModelSize != "" {
		var err error
		if config.Parameters, err = sim.ParseSize(settings.ModelSize); err != nil {
			return config, failure.Input("deploy.sim.model_size: %w", err)
		}
	} else if weights.IsLocal(s.Model) {
		// Without a layout that is known, the size in the name has to do.
		config.Layout, _ = weights.ReadLayout(s.Model)
	}
	for _, text := range settings.Faults {
		fault, err := sim.ParseFault(text)
		if err != nil {
			return config, failure.Input("deploy.sim.faults: %w", err)
		}
		config.Faults = append(config.Faults, fault)
	}
	return config, nil
}
