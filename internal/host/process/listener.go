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

// IsContainerClient reports whether a program of this name runs containers.
func IsContainerClient(name string) bool {
	return name == "docker" || name == "podman" || name == "nerdctl"
}

// Listener says who listens on a TCP port. It is Member only if nobody else does.
func (t *Tree) Listener(port int) (Owner, error) {
	members, err := t.family.members()
	if err != nil {
		return Nobody, err
	}
	// A daemon listens for a container, so its port has to be taken on trust.
	if slices.ContainsFunc(members, func(p entry) bool { return IsContainerClient(p.name) }) {
		return Member, nil
	}
	return portOwner(port, members)
}
