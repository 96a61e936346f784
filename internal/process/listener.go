package process

import "slices"

// Owner says whose a listening port is.
type Owner int

// The owners of a port.
const (
	Nobody Owner = iota
	Member
	Stranger
)

// containerClients have a daemon listen for them, so the port of their server
// cannot be traced to them and has to be taken on trust.
var containerClients = []string{"docker", "podman", "nerdctl"}

// Listener says who listens on a TCP port. It is Member only if nobody else does.
func (t *Tree) Listener(port int) (Owner, error) {
	members, err := t.family.members()
	if err != nil {
		return Nobody, err
	}
	if slices.ContainsFunc(members, func(p entry) bool { return slices.Contains(containerClients, p.name) }) {
		return Member, nil
	}
	return portOwner(port, members)
}
