package deploy

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/failure"
)

const (
	everyInterface = "0.0.0.0"
	podPort        = 8080
)

// Container is how an engine runs in a pod, where it listens on port 8080.
type Container struct {
	// Command begins with the program, and so replaces the image's entry point.
	Command []string
	Env     map[string]string
	// Image is the pinned default for the card's vendor, or empty if the engine has none.
	HealthPath, Image string
	// LeastDriver is the oldest NVIDIA driver that Image runs on, or zero.
	LeastDriver int
	// Downloads says that the engine takes a Hub repo as ModelPath, at Revision.
	Downloads bool
}

// InPod returns the engine's container. Secrets are not hidden in it.
func InPod(spec Spec) (Container, error) {
	kind, err := engineOf(spec)
	if err != nil {
		return Container{}, err
	}
	container := Container{HealthPath: kind.healthPath, Image: kind.images[spec.Card.Vendor()], Downloads: kind.downloads, LeastDriver: leastDriver[kind.cuda]}
	if isContainerLauncher(spec.Launcher) {
		return container, failure.Input("deploy.launcher starts a container, and a pod is one already: remove it, and set deploy.kubernetes.image")
	}
	spec.Devices = nil
	call, err := kind.invocation(spec, address{host: everyInterface, port: strconv.Itoa(podPort)})
	if err == nil && call.mentions(gpusPlaceholder) {
		err = failure.Input("%s is only for target local, since the cluster picks a pod's cards: remove it", gpusPlaceholder)
	}
	container.Command, container.Env = call.args, call.env
	return container, err
}

func (call invocation) mentions(text string) bool {
	return slices.ContainsFunc(slices.AppendSeq(slices.Clone(call.args), maps.Values(call.env)),
		func(word string) bool { return strings.Contains(word, text) })
}
