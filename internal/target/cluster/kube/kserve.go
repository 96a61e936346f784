package kube

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
)

const kservePrefix = "serving.kserve.io/"

// inferenceService cannot lengthen KServe's progress deadline of ten minutes. Passing it
// only changes a condition, and the wait goes by the pod.
func (p *serverPlan) inferenceService(run Run, template object) manifest {
	predictor := merge(template["spec"].(object), merge(p.labelled(template["metadata"]), object{"minReplicas": 1, "maxReplicas": 1}))
	service := newManifest(inferenceServices, p.Name, run, p.labels, object{"spec": object{"predictor": predictor}})
	// Every release takes this older name of the Standard mode. Knative's would add a proxy to each request.
	service.annotate(kservePrefix+"deploymentMode", "RawDeployment")
	service.annotate(kservePrefix+"autoscalerClass", "none")
	if !p.Exposed {
		// An engine usually has no key, so it gets no ingress that nobody asked for.
		service.metadata()["labels"] = p.labels.with("networking.kserve.io/visibility", "cluster-local")
	}
	return service
}

func serverPorts(pod any) []any {
	if containers := items(pod, "containers"); len(containers) > 0 {
		return items(containers[0], "ports")
	}
	return nil
}

// namePorts names the server's ports that have none. KServe copies them to a Service, which needs names once it has two.
func namePorts(pod any) {
	ports := serverPorts(pod)
	for _, item := range ports {
		if port, ok := item.(object); ok && port["name"] == nil {
			name := "http"
			if port["containerPort"] != float64(serverPort) || slices.ContainsFunc(ports, func(other any) bool { return dig(other, "name") == name }) {
				name = fmt.Sprint("port-", port["containerPort"])
			}
			port["name"] = name
		}
	}
}

// implied returns what KServe's controller makes of the InferenceService, which KServe admits without
// validating either. The pod still has the predictor's other fields, for the API server to drop.
func (p *serverPlan) implied(run Run) []manifest {
	predictor, name := dig(p.main.body, "spec", "predictor"), workloadName(p.Server)
	var ports []object
	for i, port := range serverPorts(predictor) {
		number := dig(port, "containerPort")
		ports = append(ports, object{"name": dig(port, "name"), "port": number, "targetPort": number, "protocol": dig(port, "protocol")})
		if i == 0 {
			ports[0]["port"] = 80
		}
	}
	all := []manifest{newManifest(deployments, name, run, p.labels, object{"spec": object{
		"selector": object{"matchLabels": p.labels},
		"template": object{"metadata": object{"labels": dig(predictor, "labels"), "annotations": dig(predictor, "annotations")}, "spec": predictor},
	}})}
	if len(ports) > 0 {
		all = append(all, newManifest(services, name, run, p.labels, object{"spec": object{"selector": p.labels, "ports": ports}}))
	}
	return all
}

// passingFailure matches what KServe's controller mends at its next try.
var passingFailure = regexp.MustCompile(`has been modified|already exists|failed calling webhook|(?i:timeout|timed out)|connection refused|not found`)

// kserveRefusal has no fault unless KServe's controller has said that it cannot make the service.
func (c *Cluster) kserveRefusal(service workload) finding {
	predictor := service.condition("PredictorReady")
	switch {
	case service.Status.ModelStatus.TransitionStatus == "InvalidSpec":
		return fault("invalid", 0, "KServe refuses the InferenceService: %s", kserveVerdict(service))
	case predictor.Reason != "ReconcileFailed":
		return finding{}
	case passingFailure.MatchString(predictor.Message):
		return fault("reconcile", c.pace.stuck, "KServe has not made the service yet: %s", predictor.Message)
	}
	return fault("invalid", 0, "KServe cannot make the service: %s", predictor.Message)
}

func kserveVerdict(service workload) string {
	ready, failed := service.condition("Ready"), service.Status.ModelStatus.LastFailureInfo
	return cmp.Or(failed.Message, failed.Reason, ready.Message, ready.Reason, "it has no status yet")
}
