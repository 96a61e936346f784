// Package targets makes the target that a plan names.
package targets

import (
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/internal/target/attach"
	"github.com/servebench/servebench/internal/target/cluster"
	"github.com/servebench/servebench/internal/target/local"
	"github.com/servebench/servebench/internal/target/simulator"
)

var constructors = map[string]func(target.Setup) (target.Target, error){
	"attach":     attach.New,
	"sim":        simulator.New,
	"local":      local.New,
	"kserve":     cluster.New,
	"kubernetes": cluster.New,
}

// New uses no network.
func New(setup target.Setup) (target.Target, error) {
	return constructors[setup.Plan.Target.Name](setup)
}
