package kube

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// meta is an object of any kind, read only for its metadata.
type meta struct {
	metav1.ObjectMeta `json:"metadata"`
}

// workload is what bench reads of a Deployment, a Job or an InferenceService.
type workload struct {
	meta
	Status struct {
		Conditions    []metav1.Condition
		FailedIndexes string
		Address       struct{ URL string }
		ModelStatus   struct {
			TransitionStatus string
			LastFailureInfo  struct{ Reason, Message string }
		}
	}
}

func (w workload) condition(name string) metav1.Condition {
	if found := apimeta.FindStatusCondition(w.Status.Conditions, name); found != nil {
		return *found
	}
	return metav1.Condition{}
}

func (w workload) is(condition string) bool {
	return apimeta.IsStatusConditionTrue(w.Status.Conditions, condition)
}

func podCondition(p corev1.Pod, name corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range p.Status.Conditions {
		if condition.Type == name {
			return condition
		}
	}
	return corev1.PodCondition{}
}

func isReady(p corev1.Pod) bool {
	return p.DeletionTimestamp == nil && podCondition(p, corev1.PodReady).Status == corev1.ConditionTrue
}

func hasEnded(p corev1.Pod) bool {
	return p.Status.Phase == corev1.PodFailed || p.Status.Phase == corev1.PodSucceeded
}

func containerStatuses(p corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
}

// isMain tells the container of the server or of bench from a sidecar.
func isMain(container string) bool {
	return container == serverContainer || container == kserveContainer || container == taskContainer
}

func mainStatus(p corev1.Pod) corev1.ContainerStatus {
	for _, container := range p.Status.ContainerStatuses {
		if isMain(container.Name) {
			return container
		}
	}
	return corev1.ContainerStatus{}
}

// lastEnd returns how the container last ended, or nil if it never has.
func lastEnd(container corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	return cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
}
