// Package attach is the target of a server that somebody else runs.
package attach

import (
	"context"
	"io"
	"net/url"
	"os"

	"github.com/servebench/servebench/internal/endpoint"
	"github.com/servebench/servebench/internal/engine"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/measure"
	"github.com/servebench/servebench/internal/secret"
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/internal/weights"
)

type attached struct{ target.WithoutProgram }

// New returns the target.
func New(setup target.Setup) (target.Target, error) {
	return attached{target.WithoutProgram{Setup: setup}}, nil
}

// Check never repeats the URL, which may hold a password.
func (a attached) Check() error {
	parsed, err := url.Parse(a.Plan.Scenario.Deploy.URL)
	if err != nil || parsed.Hostname() == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return failure.Input("the server's URL is missing or not an http or https one: give --url or deploy.url, such as http://127.0.0.1:8000")
	}
	return nil
}

// Sharing allows for a server on this machine.
func (attached) Sharing() target.Sharing { return target.Exclusive }

// Server gives each replica the key that is meant for its address.
func (a attached) Server() target.Server {
	settings := a.Plan.Scenario.Deploy
	address := endpoint.Address{URLs: append([]string{settings.URL}, settings.Replicas...), Keys: map[string]string{}}
	for _, replica := range address.URLs {
		address.Keys[replica] = secret.KeyFor(replica, os.Getenv).Value
	}
	return target.Server{Address: address, Cards: measure.Cards{DCGMURL: settings.DCGMURL}}
}

func (a attached) Start(context.Context, engine.Spec, weights.Model, io.Writer) (target.Server, error) {
	return a.Server(), nil
}
