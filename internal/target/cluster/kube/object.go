package kube

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// object is a manifest or a part of one.
type object = map[string]any

// kind is a type of object in the API.
type kind struct{ group, version, resource, name string }

var (
	inferenceServices = kind{"serving.kserve.io", "v1beta1", "inferenceservices", "InferenceService"}
	deployments       = kind{"apps", "v1", "deployments", "Deployment"}
	jobs              = kind{"batch", "v1", "jobs", "Job"}
	services          = kind{"", "v1", "services", "Service"}
	secrets           = kind{"", "v1", "secrets", "Secret"}
	accounts          = kind{"", "v1", "serviceaccounts", "ServiceAccount"}
	configMaps        = kind{"", "v1", "configmaps", "ConfigMap"}
	pods              = kind{"", "v1", "pods", "Pod"}
	events            = kind{"", "v1", "events", "Event"}
	quotas            = kind{"", "v1", "resourcequotas", "ResourceQuota"}
	volumeClaims      = kind{"", "v1", "persistentvolumeclaims", "PersistentVolumeClaim"}
	nodes             = kind{"", "v1", "nodes", "Node"}
	namespaces        = kind{"", "v1", "namespaces", "Namespace"}
	accessReviews     = kind{"authorization.k8s.io", "v1", "selfsubjectaccessreviews", "SelfSubjectAccessReview"}

	// madeKinds are what a run makes, in the order of removal. The ConfigMap goes last,
	// so that the name stays taken and the run stays listed while anything is left.
	madeKinds = []kind{jobs, inferenceServices, deployments, services, secrets, configMaps}
)

func (k kind) gvr() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.group, Version: k.version, Resource: k.resource}
}

func (k kind) clusterWide() bool { return k == nodes || k == namespaces || k == accessReviews }

const (
	labelManager = "app.kubernetes.io/managed-by"
	manager      = "servebench"
	labelRun     = "servebench/run"
	labelServer  = "servebench/server"
	labelTask    = "servebench/task"

	noteName       = "servebench/name"
	noteSubmission = "servebench/submission-id"
	noteModel      = "servebench/model"
	noteDeveloper  = "servebench/developer"
	noteBucket     = "servebench/bucket"
	noteExpires    = "servebench/expires"
	noteKept       = "servebench/kept"
	noteSpec       = "servebench/spec"
)

// labelSet marks objects, and selects those that have all of it.
type labelSet map[string]string

func managedLabels() labelSet { return labelSet{labelManager: manager} }

func runLabels(uid string) labelSet { return labelSet{labelManager: manager, labelRun: uid} }

func (l labelSet) with(key, value string) labelSet {
	more := maps.Clone(l)
	more[key] = value
	return more
}

func (l labelSet) selector() string { return labels.Set(l).String() }

func (l labelSet) within(found map[string]string) bool {
	return labels.ValidatedSetSelector(l).Matches(labels.Set(found))
}

// manifest is an object that is ready to be created.
type manifest struct {
	kind   kind
	name   string
	labels labelSet
	body   object
}

func newManifest(k kind, name string, run Run, labels labelSet, fields object) manifest {
	metadata := object{"name": name, "labels": labels, "annotations": object{
		noteName: run.Name, noteSubmission: run.SubmissionID, noteModel: run.Model, noteDeveloper: run.Developer,
	}}
	if run.Bucket != "" {
		metadata["annotations"].(object)[noteBucket] = run.Bucket
	}
	if run.Namespace != "" {
		metadata["namespace"] = run.Namespace
	}
	body := object{"apiVersion": k.gvr().GroupVersion().String(), "kind": k.name, "metadata": metadata}
	maps.Copy(body, fields)
	return manifest{kind: k, name: name, labels: labels, body: body}
}

func (m manifest) metadata() object { return m.body["metadata"].(object) }

func (m manifest) annotate(key, value string) { m.metadata()["annotations"].(object)[key] = value }

// convert copies from into to by way of JSON.
func convert(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
