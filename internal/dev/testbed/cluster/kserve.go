package cluster

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
)

const (
	kservePrefix    = "serving.kserve.io/"
	kserveLabel     = kservePrefix + "inferenceservice"
	kserveFinalizer = "inferenceservice.finalizers"
)

// looseDefinition takes any InferenceService, where KServe's own is not at hand.
const looseDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: inferenceservices.serving.kserve.io}
spec:
  group: serving.kserve.io
  scope: Namespaced
  names: {kind: InferenceService, plural: inferenceservices, shortNames: [isvc]}
  versions:
  - name: v1beta1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
`

// InstallKServe adds the InferenceService resource for the rest of the cluster's life, with KServe's
// own schema if BENCH_SHARED_DATA is set, and serves custom containers in Standard mode.
// It has no storage initializer, which bench does not use.
func (c *Cluster) InstallKServe(t testing.TB) {
	t.Helper()
	c.kserve.Do(func() {
		source := []byte(looseDefinition)
		if root := os.Getenv("BENCH_SHARED_DATA"); root != "" {
			var err error
			source, err = os.ReadFile(filepath.Join(root, "kserve", "inferenceservice-crd.yaml"))
			must(t, err)
		}
		var definition object
		must(t, yaml.Unmarshal(source, &definition))
		c.create(t, definitions, "", definition)
		c.plane.await(t, "the InferenceService resource", func() error {
			if _, err := c.plane.get("/apis/" + inferenceServices.GroupVersion().String()); err != nil {
				return err
			}
			_, err := c.Dynamic.Resource(inferenceServices).List(c.ctx, metav1.ListOptions{})
			return err
		})
		// The garbage collector would take up to half a minute to notice the new resource.
		c.plane.kill("kube-controller-manager")
		c.plane.startControllers(t)

		wake := make(chan struct{}, 1)
		changed := func(*unstructured.Unstructured, bool) { signal(wake) }
		r := &reconciler{
			client: c.Dynamic, services: c.mirror(inferenceServices, "", changed), made: map[types.UID]int64{},
			deployments: c.mirror(deployments, kserveLabel, changed), pods: c.mirror(pods, kserveLabel, changed),
		}
		c.workers.Go(func() { r.run(c.ctx, wake) })
	})
}

// reconciler plays KServe's controller.
type reconciler struct {
	client                      dynamic.Interface
	services, deployments, pods *mirror
	made                        map[types.UID]int64 // the generation last acted on
}

func (r *reconciler) run(ctx context.Context, wake chan struct{}) {
	for {
		select {
		case <-wake:
		case <-ctx.Done():
			return
		}
		for _, service := range r.services.all() {
			if r.reconcile(ctx, service) != nil {
				time.AfterFunc(time.Second, func() { signal(wake) })
			}
		}
	}
}

func (r *reconciler) reconcile(ctx context.Context, service *unstructured.Unstructured) error {
	resource := r.client.Resource(inferenceServices).Namespace(service.GetNamespace())
	setFinalizers := func(finalizers []string) error {
		return merge(ctx, resource, service.GetName(), object{"metadata": object{"resourceVersion": service.GetResourceVersion(), "finalizers": finalizers}})
	}
	finalizers := service.GetFinalizers()
	switch at, deleted := slices.Index(finalizers, kserveFinalizer), service.GetDeletionTimestamp() != nil; {
	case deleted && at >= 0:
		return setFinalizers(slices.Delete(finalizers, at, at+1))
	case deleted:
		return nil
	case at < 0:
		return setFinalizers(append(finalizers, kserveFinalizer))
	}

	if service.GetAnnotations()[kservePrefix+"stop"] == "true" {
		return r.stop(ctx, service)
	}
	if r.made[service.GetUID()] != service.GetGeneration() {
		if mode := service.GetAnnotations()[kservePrefix+"deploymentMode"]; mode != "Standard" && mode != "RawDeployment" {
			warn(ctx, r.client, service, "ServerlessModeRejected", "It is not possible to use Knative deployment mode when Knative Services are not available")
		} else if err := r.makePredictor(ctx, service); err != nil {
			warn(ctx, r.client, service, "InternalError", err.Error())
			return errors.Join(err, r.setStatus(ctx, service, failedStatus(service, err)))
		}
		r.made[service.GetUID()] = service.GetGeneration()
	}

	deployment := r.deployments.find(service.GetNamespace(), predictorName(service))
	if deployment == nil || !metav1.IsControlledBy(deployment, service) {
		return nil
	}
	return r.setStatus(ctx, service, serviceStatus(service, deployment, r.newestPod(service)))
}

// stop deletes the predictor's Deployment and Service, which return once the annotation is gone.
func (r *reconciler) stop(ctx context.Context, service *unstructured.Unstructured) error {
	delete(r.made, service.GetUID())
	for _, resource := range []schema.GroupVersionResource{deployments, services} {
		err := r.client.Resource(resource).Namespace(service.GetNamespace()).Delete(ctx, predictorName(service), metav1.DeleteOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	conditions := []condition{newCondition("PredictorReady", false, "Stopped"), newCondition("Ready", false, "Stopped"), {Type: "Stopped", Status: "True"}}
	return r.setStatus(ctx, service, object{
		"conditions": stamp(conditions, convert[[]condition](field(service.Object, "status", "conditions"))), "deploymentMode": "Standard",
	})
}

func (r *reconciler) setStatus(ctx context.Context, service *unstructured.Unstructured, status object) error {
	if string(encode(convert[object](status))) == string(encode(service.Object["status"])) {
		return nil
	}
	updated := service.DeepCopy()
	updated.Object["status"] = status
	_, err := r.client.Resource(inferenceServices).Namespace(service.GetNamespace()).UpdateStatus(ctx, updated, metav1.UpdateOptions{})
	return err
}

// newestPod is the only one that KServe looks at.
func (r *reconciler) newestPod(service *unstructured.Unstructured) (newest *unstructured.Unstructured) {
	order := func(pod *unstructured.Unstructured) string {
		return text(pod.Object, "metadata", "creationTimestamp") + pod.GetName()
	}
	for _, pod := range r.pods.all() {
		if pod.GetNamespace() == service.GetNamespace() && pod.GetLabels()[kserveLabel] == service.GetName() &&
			(newest == nil || order(pod) > order(newest)) {
			newest = pod
		}
	}
	return newest
}
