package cluster

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
)

type object = map[string]any

var (
	claims            = core("persistentvolumeclaims")
	events            = core("events")
	namespaces        = core("namespaces")
	nodes             = core("nodes")
	pods              = core("pods")
	secrets           = core("secrets")
	serviceAccounts   = core("serviceaccounts")
	services          = core("services")
	volumes           = core("persistentvolumes")
	autoscalers       = schema.GroupVersionResource{Group: "autoscaling", Version: "v2", Resource: "horizontalpodautoscalers"}
	definitions       = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	deployments       = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	inferenceServices = schema.GroupVersionResource{Group: "serving.kserve.io", Version: "v1beta1", Resource: "inferenceservices"}
	leases            = schema.GroupVersionResource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}
)

func core(resource string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Version: "v1", Resource: resource}
}

// convert copies by way of JSON. Its inputs are our own or the API server's, so failure is a bug here.
func convert[T any](from any) (to T) {
	if err := json.Unmarshal(encode(from), &to); err != nil {
		panic(err)
	}
	return to
}

func encode(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

func field(from object, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(from, path...)
	return value
}

func text(from object, path ...string) string {
	value, _ := field(from, path...).(string)
	return value
}

func now() string { return time.Now().UTC().Format(time.RFC3339) }

func create(ctx context.Context, resource dynamic.ResourceInterface, content object) error {
	_, err := resource.Create(ctx, &unstructured.Unstructured{Object: content}, metav1.CreateOptions{})
	return err
}

func merge(ctx context.Context, resource dynamic.ResourceInterface, name string, patch object, subresources ...string) error {
	_, err := resource.Patch(ctx, name, types.MergePatchType, encode(patch), metav1.PatchOptions{}, subresources...)
	return err
}

func (c *Cluster) create(t testing.TB, resource schema.GroupVersionResource, namespace string, content object) {
	t.Helper()
	content["apiVersion"] = resource.GroupVersion().String()
	must(t, create(c.ctx, c.Dynamic.Resource(resource).Namespace(namespace), content))
}

// warn records an event. As in any cluster, one may be lost.
func warn(ctx context.Context, client dynamic.Interface, about *unstructured.Unstructured, reason, message string) {
	_ = create(ctx, client.Resource(events).Namespace(about.GetNamespace()), object{
		"apiVersion": "v1", "kind": "Event", "metadata": object{"generateName": about.GetName() + "-"},
		"type": "Warning", "reason": reason, "message": message, "count": 1, "firstTimestamp": now(), "lastTimestamp": now(),
		"involvedObject": object{
			"apiVersion": about.GetAPIVersion(), "kind": about.GetKind(),
			"namespace": about.GetNamespace(), "name": about.GetName(), "uid": about.GetUID(),
		},
	})
}

// condition is an entry of status.conditions.
type condition struct {
	Type               string `json:"type"`
	Status             string `json:"status"`
	Reason             string `json:"reason,omitempty"`
	Message            string `json:"message,omitempty"`
	Severity           string `json:"severity,omitempty"`
	LastTransitionTime string `json:"lastTransitionTime,omitempty"`
}

// newCondition gives the reason only to a condition that is false.
func newCondition(kind string, holds bool, reason string) condition {
	if holds {
		return condition{Type: kind, Status: "True"}
	}
	return condition{Type: kind, Status: "False", Reason: reason}
}

// stamp dates the conditions, keeping the dates of those that did not change.
func stamp(conditions, before []condition) []condition {
	for i, c := range conditions {
		conditions[i].LastTransitionTime = now()
		for _, old := range before {
			if old.Type == c.Type && old.Status == c.Status {
				conditions[i].LastTransitionTime = old.LastTransitionTime
			}
		}
	}
	return conditions
}

// signal wakes whoever waits on a channel of capacity one, now or later.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
