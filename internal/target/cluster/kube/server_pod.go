package kube

import (
	"fmt"
	"strconv"

	"github.com/servebench/servebench/gpu"
)

func serverPod(run Run, server Server) object {
	name := serverContainer
	if server.Target == TargetKServe {
		name = kserveContainer
	}
	container := baseContainer(run, name, server.Env, server.Name, sortedKeys(server.SecretEnv))
	container["image"] = server.Image
	setList(container, "command", literals(server.Command, server.SecretEnv))
	container["ports"] = []object{{"containerPort": serverPort, "protocol": "TCP"}}
	resources := serverResources(server)
	container["resources"] = object{"requests": joined(server.Weights.disk(), resources), "limits": resources}
	// There is no liveness probe and readiness is slow to go: a server at its limit answers late, and must stay in service.
	health := object{"path": server.HealthPath, "port": serverPort}
	container["startupProbe"] = object{"httpGet": health, "periodSeconds": 2, "timeoutSeconds": 5, "failureThreshold": int(server.ReadyTimeout.Seconds())/2 + 30}
	container["readinessProbe"] = object{"httpGet": health, "periodSeconds": 5, "timeoutSeconds": 10, "failureThreshold": 60}

	spec, selector := basePod(run), map[string]string{}
	volumes := []object{{"name": "shm", "emptyDir": object{"medium": "Memory"}}}
	mounts := []object{{"name": "shm", "mountPath": "/dev/shm"}}
	weights := object{"name": "weights", "mountPath": ModelDir}
	switch {
	case server.Weights.NeedRunner():
		fetch := runnerContainer(run, fetchContainer, server.Name, []string{"runner", "fetch", server.Weights.source(), ModelDir}, nil)
		fetch["volumeMounts"] = append(fetch["volumeMounts"].([]object), weights)
		shared := map[string]string{"cpu": resources["cpu"], "memory": resources["memory"]}
		fetch["resources"] = object{"requests": shared, "limits": shared}
		spec["initContainers"], selector = []object{fetch}, joined(run.Runner.nodeSelector())
		volumes = append(append(volumes, object{"name": "weights", "emptyDir": object{}}), runnerVolumes(run)...)
		mounts = append(mounts, weights)
	case server.Weights.Claim != "":
		weights["readOnly"] = true
		if folder := server.Weights.folder(); folder != "" {
			weights["subPath"] = folder
		}
		volume := object{"name": "weights", "persistentVolumeClaim": object{"claimName": server.Weights.Claim, "readOnly": true}}
		volumes, mounts = append(volumes, volume), append(mounts, weights)
	}
	container["volumeMounts"], spec["volumes"], spec["containers"] = mounts, volumes, []object{container}

	if server.hasCard() {
		selector[cardLabel(server.Card)] = server.Card.NodeLabel()
		spec["tolerations"] = append([]object{{"key": cardResource(server.Card), "operator": "Exists", "effect": "NoSchedule"}}, run.Tolerations...)
	}
	avoidPartitions(spec, server)
	selector = joined(selector, server.NodeSelector)
	if selector[cardLabel(server.Card)] == "" {
		delete(selector, cardLabel(server.Card))
	}
	if len(selector) > 0 {
		spec["nodeSelector"] = selector
	}
	return spec
}

// serverResources always names cpu and memory, which KServe would limit to 1 and 2Gi.
func serverResources(server Server) map[string]string {
	defaults := map[string]string{"cpu": "4", "memory": gibibytes(4*gib + server.Weights.Bytes)}
	if server.hasCard() {
		defaults = map[string]string{"cpu": strconv.Itoa(4 * server.Count), "memory": gibibytes(int64(server.Count) * 32 * gib)}
	}
	resources := joined(defaults, server.Resources)
	if server.hasCard() {
		resources[cardResource(server.Card)] = strconv.Itoa(server.Count)
	}
	return resources
}

func gibibytes(bytes int64) string { return fmt.Sprintf("%dGi", (bytes+gib-1)/gib) }

func cardResource(card gpu.Card) string { return card.Vendor() + ".com/gpu" }

const (
	nvidiaLabel = "nvidia.com/gpu.product"
	amdLabel    = "amd.com/gpu.product-name"
)

func cardLabel(card gpu.Card) string {
	if card.Vendor() == "amd" {
		return amdLabel
	}
	return nvidiaLabel
}
