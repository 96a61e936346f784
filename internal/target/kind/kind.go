// Package kind describes each target to the code that cannot import one, such as the check of a scenario.
package kind

import "slices"

// These are the targets of commands that make their own scenario.
const (
	Attach = "attach"
	Local  = "local"
)

// Kind is what follows from the name of a target.
type Kind struct {
	Name string
	// Attached says that somebody else runs the server, and Simulated that bench itself plays it.
	Attached, Simulated bool
	// DefaultEngine is empty where no engine is started.
	DefaultEngine string
	// OnThisMachine says that the engine reads this machine's files.
	OnThisMachine bool
	// Keys are the scenario's keys that it uses, of those that some other target does not.
	Keys []string
}

var (
	engineKeys  = []string{"revision", "publish", "deploy.engine", "deploy.args", "deploy.command", "deploy.env", "deploy.work_dir"}
	addressKeys = []string{"deploy.url", "deploy.ca_cert", "deploy.dcgm_url"}
	machineKeys = slices.Concat(engineKeys, []string{"deploy.launcher"})
	clusterKeys = slices.Concat(engineKeys, addressKeys, []string{"deploy.kubernetes"})
)

// All lists the targets.
var All = []Kind{
	{Name: "sim", Simulated: true, Keys: []string{"revision", "deploy.sim"}},
	{Name: Local, DefaultEngine: "llamacpp", OnThisMachine: true, Keys: machineKeys},
	{Name: "ssh", DefaultEngine: "llamacpp", Keys: slices.Concat(machineKeys, []string{"deploy.ssh"})},
	{Name: "slurm", DefaultEngine: "llamacpp", Keys: slices.Concat(machineKeys, []string{"deploy.ssh", "deploy.slurm"})},
	{Name: Attach, Attached: true, Keys: slices.Concat(addressKeys, []string{"deploy.engine", "deploy.replicas"})},
	{Name: "kserve", DefaultEngine: "vllm", Keys: clusterKeys},
	{Name: "kubernetes", DefaultEngine: "vllm", Keys: clusterKeys},
}

// Uses reports one of its Keys.
func (k Kind) Uses(key string) bool { return slices.Contains(k.Keys, key) }

// Of is the zero Kind for an unknown name.
func Of(name string) Kind {
	if i := slices.IndexFunc(All, func(k Kind) bool { return k.Name == name }); i >= 0 {
		return All[i]
	}
	return Kind{}
}

// Names lists the targets.
func Names() (names []string) {
	for _, k := range All {
		names = append(names, k.Name)
	}
	return names
}

// UsersOf maps each key that not every target uses to those that do.
func UsersOf() map[string][]string {
	users := map[string][]string{}
	for _, k := range All {
		for _, key := range k.Keys {
			users[key] = append(users[key], k.Name)
		}
	}
	return users
}
