package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const defaultPort = 8080

var errNoContainer = errors.New("the test cluster serves only predictors with containers of their own")

func predictorName(service *unstructured.Unstructured) string {
	return service.GetName() + "-predictor"
}

// makePredictor writes the Deployment, the Service and the autoscaler of an InferenceService, in KServe's order.
func (r *reconciler) makePredictor(ctx context.Context, service *unstructured.Unstructured) error {
	// The API server drops the predictor's fields that a pod lacks.
	pod := convert[object](field(service.Object, "spec", "predictor"))
	containers := convert[[]object](pod["containers"])
	if len(containers) == 0 {
		return errNoContainer
	}
	pod["containers"] = containers
	setDefaults(containers[0])

	name := predictorName(service)
	selector := map[string]string{"app": "isvc." + name}
	labels := union(service.GetLabels(), convert[map[string]string](pod["labels"]), selector,
		map[string]string{kserveLabel: service.GetName(), "component": "predictor"})
	annotations := union(service.GetAnnotations(), convert[map[string]string](pod["annotations"]))
	put := func(resource schema.GroupVersionResource, kind string, spec object) error {
		client := r.client.Resource(resource).Namespace(service.GetNamespace())
		content := object{"apiVersion": resource.GroupVersion().String(), "kind": kind, "spec": spec, "metadata": object{
			"name": name, "labels": labels, "annotations": annotations,
			"ownerReferences": []any{metav1.NewControllerRef(service, service.GroupVersionKind())},
		}}
		if err := create(ctx, client, content); !apierrors.IsAlreadyExists(err) {
			return err
		}
		return merge(ctx, client, name, content)
	}
	err := put(deployments, "Deployment", object{
		"replicas": max(1, convert[int](pod["minReplicas"])), "selector": object{"matchLabels": selector}, "strategy": pod["deploymentStrategy"],
		"template": object{"metadata": object{"labels": labels, "annotations": annotations}, "spec": pod},
	})
	if err == nil {
		err = put(services, "Service", object{"selector": selector, "ports": servicePorts(name, containers[0])})
	}
	if class := cmp.Or(annotations[kservePrefix+"autoscalerClass"], "hpa"); err != nil || class != "hpa" {
		return err
	}
	return put(autoscalers, "HorizontalPodAutoscaler", object{
		"maxReplicas": max(1, convert[int](pod["maxReplicas"])), "scaleTargetRef": object{"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
	})
}

// servicePorts copies the container's ports with their names, or lack of them. The first is served at 80.
func servicePorts(name string, server object) (ports []object) {
	declared := convert[[]corev1.ContainerPort](server["ports"])
	if len(declared) == 0 {
		declared = []corev1.ContainerPort{{Name: name, ContainerPort: defaultPort}}
	}
	for _, port := range declared {
		ports = append(ports, object{"name": port.Name, "port": port.ContainerPort, "targetPort": port.ContainerPort})
	}
	ports[0]["port"] = 80
	return ports
}

func union(all ...map[string]string) map[string]string {
	united := map[string]string{}
	for _, one := range all {
		maps.Copy(united, one)
	}
	return united
}

// setDefaults gives a container KServe's small resources and its probe.
func setDefaults(server object) {
	server["name"] = cmp.Or(text(server, "name"), "kserve-container")
	for _, kind := range []string{"requests", "limits"} {
		for resource, amount := range map[string]string{"cpu": "1", "memory": "2Gi"} {
			if field(server, "resources", kind, resource) == nil {
				_ = unstructured.SetNestedField(server, amount, "resources", kind, resource)
			}
		}
	}
	port := int32(defaultPort)
	if ports := convert[[]corev1.ContainerPort](server["ports"]); len(ports) > 0 {
		port = ports[0].ContainerPort
	}
	if server["readinessProbe"] == nil {
		server["readinessProbe"] = object{"tcpSocket": object{"port": port}}
	}
}
