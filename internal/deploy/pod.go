package deploy

// Container is how an engine runs in a pod.
type Container struct {
	Command           []string
	Env               map[string]string
	HealthPath, Image string
	Downloads         bool
}

// InPod returns the engine's container.
func InPod(spec Spec) (Container, error) {
	kind, err := engineOf(spec)
	if err != nil {
		return Container{}, err
	}
	call, err := kind.invocation(spec, address{host: "0.0.0.0", port: "8080"})
	return Container{Command: call.args, Env: call.env, HealthPath: kind.healthPath}, err
}

// MemorySettings returns the engine's.
func MemorySettings(Spec) (fraction float64, kvBytes int) { return 0.9, 2 }
