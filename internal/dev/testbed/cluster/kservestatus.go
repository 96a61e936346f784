package cluster

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// serviceStatus says as little as KServe does: nothing of a pod that is unschedulable or lacks its image.
func serviceStatus(service, deployment, pod *unstructured.Unstructured) object {
	predictor := predictorCondition(deployment)
	ready := predictor.Status == "True"
	const noIngress = "Predictor ingress not created"
	conditions := []condition{
		newCondition("IngressReady", ready, noIngress), predictor, newCondition("Ready", ready, noIngress),
		{Type: "Stopped", Status: "False", Severity: "Info"},
	}
	copies, states := object{"failedCopies": 0}, object{"activeModelState": "", "targetModelState": "Pending"}
	model, component := object{"copies": copies, "states": states, "transitionStatus": "InProgress"}, object{}
	status := object{
		"conditions": stamp(conditions, convert[[]condition](field(service.Object, "status", "conditions"))),
		"components": object{"predictor": component}, "deploymentMode": "Standard", "modelStatus": model,
	}
	if generation := field(deployment.Object, "status", "observedGeneration"); generation != nil {
		status["observedGeneration"] = generation
	}
	if earlier := field(service.Object, "status", "modelStatus", "lastFailureInfo"); earlier != nil {
		model["lastFailureInfo"] = earlier // even once the model has loaded
	}

	failure := loadFailure(pod)
	switch name, namespace := service.GetName(), service.GetNamespace(); {
	case ready:
		copies["totalCopies"], model["transitionStatus"] = 1, "UpToDate"
		states["activeModelState"], states["targetModelState"] = "Loaded", "Loaded"
		status["url"] = fmt.Sprintf("http://%s-%s.example.com", name, namespace)
		component["url"] = fmt.Sprintf("http://%s-predictor-%s.example.com", name, namespace)
		status["address"] = object{"url": fmt.Sprintf("http://%s-predictor.%s.svc.cluster.local", name, namespace)}
	case failure != nil:
		states["targetModelState"], model["transitionStatus"] = "FailedToLoad", "BlockedByFailedLoad"
		model["lastFailureInfo"] = object{"reason": "ModelLoadFailed", "message": failure.Message, "exitCode": failure.ExitCode}
	}
	return status
}

func predictorCondition(deployment *unstructured.Unstructured) condition {
	byType := map[string]condition{}
	for _, c := range convert[[]condition](field(deployment.Object, "status", "conditions")) {
		byType[c.Type] = c
	}
	source := byType["Available"]
	if progress := byType["Progressing"]; progress.Status != "" && (source.Status == "True" || progress.Status == "False") {
		source = progress
	}
	return condition{Type: "PredictorReady", Status: cmp.Or(source.Status, "Unknown"), Reason: source.Reason, Message: source.Message}
}

// loadFailure returns how the server's container has failed, if it has.
func loadFailure(pod *unstructured.Unstructured) *corev1.ContainerStateTerminated {
	if pod == nil {
		return nil
	}
	for _, c := range convert[corev1.Pod](pod).Status.ContainerStatuses {
		switch state := c.State; {
		case c.Name != "kserve-container":
		case state.Terminated != nil && state.Terminated.Reason == "Error":
			return state.Terminated
		case state.Waiting != nil && state.Waiting.Reason == "CrashLoopBackOff":
			return c.LastTerminationState.Terminated
		}
	}
	return nil
}

// failedStatus stands for as long as the controller, which keeps trying, cannot make one of its objects.
func failedStatus(service *unstructured.Unstructured, err error) object {
	conditions := []condition{
		{Type: "PredictorReady", Status: "False", Reason: "ReconcileFailed", Message: err.Error()},
		{Type: "Ready", Status: "False", Reason: "ReconcileFailed", Message: err.Error()},
	}
	return object{"conditions": stamp(conditions, convert[[]condition](field(service.Object, "status", "conditions"))), "deploymentMode": "Standard"}
}
