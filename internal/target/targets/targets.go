// Package targets makes the target that a plan names.
package targets

import (
	"github.com/servebench/servebench/internal/target"
	"github.com/servebench/servebench/internal/target/attach"
	"github.com/servebench/servebench/internal/target/cluster"
	"github.com/servebench/servebench/internal/target/local"
	"github.com/servebench/servebench/internal/target/remote"
	"github.com/servebench/servebench/internal/target/simulator"
	"github.com/servebench/servebench/internal/target/slurm"
	"github.com/servebench/servebench/internal/target/ssh"
)

var constructors = map[string]func(target.Setup) (target.Target, error){
	"attach":     attach.New,
	"sim":        simulator.New,
	"local":      local.New,
	"kserve":     cluster.New,
	"kubernetes": cluster.New,
	"ssh":        ssh.New,
	"slurm":      slurm.New,
}

// Launchers reach the runs that those targets have left on a host.
var Launchers = map[string]remote.Launcher{"ssh": ssh.Launcher{}, "slurm": slurm.Launcher{}}

// New uses no network.
func New(setup target.Setup) (target.Target, error) {
	return constructors[setup.Plan.Target.Name](setup)
}
