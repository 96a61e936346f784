package kube

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These types hold the few fields that bench reads, which spares it the build time
// and start-up time of k8s.io/api.

type meta struct {
	metav1.ObjectMeta `json:"metadata"`
}

type condition struct{ Type, Status, Reason, Message string }

type conditions []condition

func (all conditions) get(name string) condition {
	if i := slices.IndexFunc(all, func(c condition) bool { return c.Type == name }); i >= 0 {
		return all[i]
	}
	return condition{}
}

func (all conditions) hold(name string) bool { return all.get(name).Status == "True" }

type amounts map[string]resource.Quantity

type toleration struct{ Key, Operator, Value, Effect string }

type podSpec struct {
	NodeName                   string
	NodeSelector               map[string]string
	Tolerations                []toleration
	ServiceAccountName         string
	InitContainers, Containers []containerSpec
}

type containerSpec struct {
	Name      string
	Env       []struct{ Name string }
	Resources struct{ Requests, Limits amounts }
}

func (s podSpec) container(name string) containerSpec {
	for _, container := range slices.Concat(s.InitContainers, s.Containers) {
		if container.Name == name {
			return container
		}
	}
	return containerSpec{}
}

// total adds up the containers' requests and limits.
func (s podSpec) total() (requests, limits amounts) {
	requests, limits = amounts{}, amounts{}
	for _, container := range s.Containers {
		requests.add(container.Resources.Requests, "", 1)
		limits.add(container.Resources.Limits, "", 1)
	}
	return requests, limits
}

func (a amounts) add(more amounts, prefix string, times int) {
	for name, amount := range more {
		sum := a[prefix+name].DeepCopy()
		for range times {
			sum.Add(amount)
		}
		a[prefix+name] = sum
	}
}

func (a amounts) count(name string) int {
	amount := a[name]
	return int(amount.Value())
}

type pod struct {
	meta
	Spec   podSpec
	Status struct {
		Phase, Reason, Message, HostIP           string
		Conditions                               conditions
		InitContainerStatuses, ContainerStatuses []containerStatus
	}
}

func (p pod) ready() bool { return p.DeletionTimestamp == nil && p.Status.Conditions.hold("Ready") }

func (p pod) ended() bool { return p.Status.Phase == "Failed" || p.Status.Phase == "Succeeded" }

func (p pod) containers() []containerStatus {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
}

// main returns the container of the server or of bench, and not a sidecar.
func (p pod) main() containerStatus {
	for _, container := range p.Status.ContainerStatuses {
		if container.isMain() {
			return container
		}
	}
	return containerStatus{}
}

type containerStatus struct {
	Name, Image      string
	RestartCount     int
	State, LastState containerState
}

func (c containerStatus) isMain() bool {
	return c.Name == serverContainer || c.Name == kserveContainer || c.Name == taskContainer
}

// lastEnd returns how the container last ended, or nil if it never has.
func (c containerStatus) lastEnd() *termination {
	if c.State.Terminated != nil {
		return c.State.Terminated
	}
	return c.LastState.Terminated
}

type containerState struct {
	Waiting    *struct{ Reason, Message string }
	Running    *struct{}
	Terminated *termination
}

type termination struct {
	ExitCode        int
	Reason, Message string
}

type node struct {
	meta
	Spec struct {
		Unschedulable bool
		Taints        []struct{ Key, Value, Effect string }
	}
	Status struct {
		Allocatable amounts
		Conditions  conditions
	}
}

// workload is a Deployment, a Job or an InferenceService.
type workload struct {
	meta
	Status struct {
		Conditions    conditions
		FailedIndexes string
		Address       struct{ URL string }
		ModelStatus   struct {
			TransitionStatus string
			LastFailureInfo  struct{ Reason, Message string }
		}
	}
}

type event struct {
	Reason, Message string
	LastTimestamp   time.Time
}

type secret struct {
	meta
	Data map[string][]byte
}

type account struct {
	meta
	Secrets []struct{ Name string }
}

type quota struct {
	meta
	Spec struct {
		Hard          amounts
		Scopes        []string
		ScopeSelector *struct{}
	}
	Status struct{ Used amounts }
}
