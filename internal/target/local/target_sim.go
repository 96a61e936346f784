package deploy

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/sim"
)

func init() { targets["sim"] = target{start: startSimulator} }

// simulator serves simulated replies from this process.
type simulator struct {
	url  string
	died chan error
	stop func()
}

func startSimulator(_ context.Context, spec Spec) (Deployment, error) {
	handler, err := sim.New(spec.Sim)
	if err != nil {
		return nil, failure.Input("%w", err)
	}
	listener, err := listenOnLoopback("0")
	if err != nil {
		handler.Close()
		return nil, err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	died, served := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(served)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			died <- fmt.Errorf("the simulator stopped serving: %w", err)
		}
	}()
	stop := sync.OnceFunc(func() {
		_ = server.Close()
		<-served
		handler.Close()
	})
	return &simulator{url: "http://" + listener.Addr().String(), died: died, stop: stop}, nil
}

func (s *simulator) URL() string           { return s.url }
func (s *simulator) EngineVersion() string { return "" }
func (s *simulator) Died() <-chan error    { return s.died }

func (s *simulator) Stop(context.Context) error {
	s.stop()
	return nil
}
