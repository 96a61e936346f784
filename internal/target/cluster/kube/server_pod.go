package kube

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/servebench/servebench/gpu"
)

func serverPod(run Run, server Server) corev1.PodSpec {
	spec := basePod(run)
	spec.Containers = []corev1.Container{engineContainer(run, server)}
	spec.Volumes = []corev1.Volume{emptyDir("shm", corev1.StorageMediumMemory)}
	mountWeights(&spec, run, server)

	selector := joined(spec.NodeSelector)
	if server.hasCard() {
		selector[cardLabel(server.Card)] = server.Card.NodeLabel()
		gpuTaint := corev1.Toleration{Key: cardResource(server.Card), Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
		spec.Tolerations = append([]corev1.Toleration{gpuTaint}, spec.Tolerations...)
	}
	spec.NodeSelector = joined(selector, server.NodeSelector)
	if spec.NodeSelector[cardLabel(server.Card)] == "" {
		delete(spec.NodeSelector, cardLabel(server.Card))
	}
	spec.Affinity = avoidPartitions(server)
	return spec
}

func engineContainer(run Run, server Server) corev1.Container {
	name := serverContainer
	if server.Target == TargetKServe {
		name = kserveContainer
	}
	container := baseContainer(run, name, server.Env, server.Name, sortedKeys(server.SecretEnv))
	container.Image = server.Image
	container.Command = literals(server.Command, server.SecretEnv)
	container.Ports = []corev1.ContainerPort{{ContainerPort: serverPort, Protocol: corev1.ProtocolTCP}}
	container.VolumeMounts = []corev1.VolumeMount{{Name: "shm", MountPath: "/dev/shm"}}
	container.Resources.Requests = resourceList(server.Weights.disk(), serverResources(server))
	container.Resources.Limits = resourceList(serverResources(server))
	// There is no liveness probe and readiness is slow to go: a server at its limit answers late, and must stay in service.
	health := corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: server.HealthPath, Port: intstr.FromInt32(serverPort)}}
	container.StartupProbe = &corev1.Probe{ProbeHandler: health, PeriodSeconds: 2, TimeoutSeconds: 5, FailureThreshold: int32(server.ReadyTimeout.Seconds()/2) + 30}
	container.ReadinessProbe = &corev1.Probe{ProbeHandler: health, PeriodSeconds: 5, TimeoutSeconds: 10, FailureThreshold: 60}
	return container
}

// mountWeights makes the weights appear at ModelDir, unless the engine downloads them itself.
func mountWeights(spec *corev1.PodSpec, run Run, server Server) {
	mount := corev1.VolumeMount{Name: "weights", MountPath: ModelDir}
	switch weights := server.Weights; {
	case weights.NeedRunner():
		fetch := runnerContainer(run, fetchContainer, server.Name, []string{"runner", "fetch", weights.source(), ModelDir}, nil)
		fetch.VolumeMounts = append(fetch.VolumeMounts, mount)
		limits := spec.Containers[0].Resources.Limits
		shared := corev1.ResourceList{corev1.ResourceCPU: *limits.Cpu(), corev1.ResourceMemory: *limits.Memory()}
		fetch.Resources = corev1.ResourceRequirements{Requests: shared, Limits: shared}
		spec.InitContainers = []corev1.Container{fetch}
		spec.NodeSelector = run.Runner.nodeSelector()
		spec.Volumes = append(spec.Volumes, emptyDir(mount.Name, corev1.StorageMediumDefault))
		spec.Volumes = append(spec.Volumes, runnerVolumes(run)...)
	case weights.Claim != "":
		mount.ReadOnly = true
		mount.SubPath = weights.folder()
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: weights.Claim, ReadOnly: true}
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: mount.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}})
	default:
		return
	}
	spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, mount)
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
