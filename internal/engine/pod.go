package engine

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/failure"
)

const (
	// EveryInterface is where a server in a container listens.
	EveryInterface = "0.0.0.0"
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
}

// InPod returns the engine's container. Secrets are not hidden in it.
func InPod(spec Spec) (Container, error) {
	kind := Named(spec.Engine)
	container := Container{HealthPath: kind.HealthPath, Image: kind.Images[spec.Card.Vendor()], LeastDriver: LeastDriver(kind.CUDA)}
	if IsContainerLauncher(spec.Launcher) {
		return container, failure.Input("deploy.launcher starts a container, and a pod is one already: remove it, and set deploy.kubernetes.image")
	}
	spec.Devices = nil
	call, err := Invoke(spec, Address{Host: EveryInterface, Port: strconv.Itoa(podPort)})
	if err == nil && call.mentions(GPUsPlaceholder) {
		err = failure.Input("%s is only for target local, since the cluster picks a pod's GPUs: remove it", GPUsPlaceholder)
	}
	container.Command, container.Env = call.Args, call.Env
	return container, err
}

func (call Invocation) mentions(text string) bool {
	return slices.ContainsFunc(slices.AppendSeq(slices.Clone(call.Args), maps.Values(call.Env)),
		func(word string) bool { return strings.Contains(word, text) })
}
