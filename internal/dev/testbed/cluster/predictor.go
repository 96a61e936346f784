package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	modelDir    = "/mnt/models"
	defaultPort = 8080
)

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
	if err := r.addStorage(ctx, service, pod, containers[0]); err != nil {
		return err
	}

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
	declared := convert[[]containerPort](server["ports"])
	if len(declared) == 0 {
		declared = []containerPort{{Name: name, ContainerPort: defaultPort}}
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
	port := defaultPort
	if ports := convert[[]containerPort](server["ports"]); len(ports) > 0 {
		port = ports[0].ContainerPort
	}
	if server["readinessProbe"] == nil {
		server["readinessProbe"] = object{"tcpSocket": object{"port": port}}
	}
}

// addStorage makes the files of the container's STORAGE_URI appear in modelDir.
func (r *reconciler) addStorage(ctx context.Context, service *unstructured.Unstructured, pod, server object) error {
	const volumeName = "kserve-provision-location"
	uri, env := "", convert[[]object](server["env"])
	for _, variable := range env {
		if variable["name"] == "STORAGE_URI" && text(variable, "value") != "" {
			uri, variable["value"], server["env"] = text(variable, "value"), modelDir, env
		}
	}
	if uri == "" {
		return nil
	}
	add := func(to object, list string, item object) { to[list] = append(convert[[]object](to[list]), item) }
	if location, ok := strings.CutPrefix(uri, "pvc://"); ok {
		claim, path, _ := strings.Cut(location, "/")
		add(pod, "volumes", object{"name": volumeName, "persistentVolumeClaim": object{"claimName": claim}})
		add(server, "volumeMounts", object{"name": volumeName, "mountPath": modelDir, "subPath": path, "readOnly": true})
		return nil
	}
	credentials, err := r.storageEnvironment(ctx, service, cmp.Or(text(pod, "serviceAccountName"), "default"))
	if err != nil {
		return err
	}
	add(pod, "volumes", object{"name": volumeName, "emptyDir": object{}})
	add(server, "volumeMounts", object{"name": volumeName, "mountPath": modelDir, "readOnly": true})
	add(pod, "initContainers", object{
		"name": "storage-initializer", "image": initializerImage, "args": []string{uri, modelDir}, "env": credentials,
		"volumeMounts": []object{{"name": volumeName, "mountPath": modelDir}}, "terminationMessagePolicy": "FallbackToLogsOnError",
		"resources": object{"requests": object{"cpu": "100m", "memory": "100Mi"}, "limits": object{"cpu": "1", "memory": "1Gi"}},
	})
	return nil
}

// storageEnvironment takes S3 keys from the Secret that the service names, or else from those of its account.
func (r *reconciler) storageEnvironment(ctx context.Context, service *unstructured.Unstructured, accountName string) (env []object, err error) {
	account, err := r.client.Resource(serviceAccounts).Namespace(service.GetNamespace()).Get(ctx, accountName, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	candidates := convert[[]reference](account.Object["secrets"])
	if name := service.GetAnnotations()[kservePrefix+"storageSecretName"]; name != "" {
		candidates = []reference{{Name: name}}
	}
	for _, candidate := range candidates {
		secret, err := r.client.Resource(secrets).Namespace(service.GetNamespace()).Get(ctx, candidate.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		if text(secret.Object, "data", "AWS_SECRET_ACCESS_KEY") == "" {
			continue
		}
		for _, key := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"} {
			env = append(env, object{"name": key, "valueFrom": object{"secretKeyRef": object{"name": candidate.Name, "key": key}}})
		}
		settings, scheme := secret.GetAnnotations(), "https://"
		if settings[kservePrefix+"s3-usehttps"] == "0" {
			scheme = "http://"
		}
		if endpoint := settings[kservePrefix+"s3-endpoint"]; endpoint != "" {
			env = append(env, object{"name": "AWS_ENDPOINT_URL", "value": scheme + endpoint})
		}
		return append(env, object{"name": "AWS_DEFAULT_REGION", "value": settings[kservePrefix+"s3-region"]}), nil
	}
	return nil, nil
}
