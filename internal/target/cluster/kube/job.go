package kube

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// nonRootUser is the id that distroless images made customary.
const nonRootUser = 65532

// taskPlan is a task as manifests.
type taskPlan struct {
	name      string
	labels    labelSet
	manifests []manifest
	pod       corev1.PodSpec
}

func planTask(run Run, task Task) (taskPlan, error) {
	plan := taskPlan{name: jobName(run, task), labels: runLabels(run.UID).with(labelTask, task.Name)}
	workers := max(task.Workers, 1)
	// A worker's host name is the Job's and its index.
	if err := checkName(fmt.Sprintf("%s-%d", plan.name, workers-1)); err != nil {
		return plan, err
	}
	if err := checkResources("worker_resources", task.Resources); err != nil {
		return plan, err
	}
	if len(task.SecretEnv) > 0 {
		plan.manifests = append(plan.manifests, newManifest(secrets, envName(plan.name), run, plan.labels, object{"stringData": task.SecretEnv}))
	}
	plan.pod = taskPod(run, task)
	plan.manifests = append(plan.manifests, newManifest(jobs, plan.name, run, plan.labels, object{"spec": object{
		"completionMode": "Indexed", "completions": workers, "parallelism": workers,
		// Unlike backoffLimit, this lets the others go on when one worker fails.
		"backoffLimitPerIndex": 0,
		"template":             object{"metadata": object{"labels": plan.labels}, "spec": plan.pod},
	}}))
	return plan, nil
}

func taskPod(run Run, task Task) corev1.PodSpec {
	container := runnerContainer(run, taskContainer, jobName(run, task), task.Args, sortedKeys(task.SecretEnv))
	// Quotas demand limits. That of the CPU is far above the need, since throttling would show as latency.
	requests := map[string]string{"cpu": "2", "memory": "2Gi"}
	limits := map[string]string{"cpu": "8", "memory": "8Gi"}
	if task.DiskBytes > 0 {
		requests["ephemeral-storage"] = gibibytes(task.DiskBytes)
	}
	container.Resources.Requests = resourceList(requests, task.Resources)
	container.Resources.Limits = resourceList(limits, task.Resources)

	spec := basePod(run)
	spec.RestartPolicy = corev1.RestartPolicyNever
	spec.Containers = []corev1.Container{container}
	spec.Volumes = runnerVolumes(run)
	spec.NodeSelector = run.Runner.nodeSelector()
	spec.SecurityContext = &corev1.PodSecurityContext{
		RunAsNonRoot:   new(true),
		RunAsUser:      new(int64(nonRootUser)),
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	// Where nodes allow, a worker shares none with the server or another worker.
	ours := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: managedLabels()}}
	spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: ours}},
	}}
	return spec
}
