package kube

import "fmt"

// nonRootUser is the id that distroless images made customary.
const nonRootUser = 65532

// taskPlan is a task as manifests.
type taskPlan struct {
	name      string
	labels    labelSet
	manifests []manifest
	pod       podSpec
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
	spec := taskPod(run, task)
	plan.manifests = append(plan.manifests, newManifest(jobs, plan.name, run, plan.labels, object{"spec": object{
		"completionMode": "Indexed", "completions": workers, "parallelism": workers,
		// Unlike backoffLimit, this lets the others go on when one worker fails.
		"backoffLimitPerIndex": 0,
		"template":             object{"metadata": object{"labels": plan.labels}, "spec": spec},
	}}))
	return plan, convert(spec, &plan.pod)
}

func taskPod(run Run, task Task) object {
	container := runnerContainer(run, taskContainer, jobName(run, task), task.Args, sortedKeys(task.SecretEnv))
	// Quotas demand limits. That of the CPU is far above the need, since throttling would show as latency.
	requests := map[string]string{"cpu": "2", "memory": "2Gi"}
	limits := map[string]string{"cpu": "8", "memory": "8Gi"}
	if task.DiskBytes > 0 {
		requests["ephemeral-storage"] = gibibytes(task.DiskBytes)
	}
	container["resources"] = object{"requests": joined(requests, task.Resources), "limits": joined(limits, task.Resources)}

	spec := basePod(run)
	spec["restartPolicy"], spec["containers"], spec["volumes"] = "Never", []object{container}, runnerVolumes(run)
	spec["securityContext"] = object{"runAsNonRoot": true, "runAsUser": nonRootUser, "seccompProfile": object{"type": "RuntimeDefault"}}
	if selector := run.Runner.nodeSelector(); selector != nil {
		spec["nodeSelector"] = selector
	}
	// Where nodes allow, a worker shares none with the server or another worker.
	spec["affinity"] = object{"podAntiAffinity": object{"preferredDuringSchedulingIgnoredDuringExecution": []object{{
		"weight": 100, "podAffinityTerm": object{"topologyKey": "kubernetes.io/hostname", "labelSelector": object{"matchLabels": labelSet{labelManager: manager}}},
	}}}}
	return spec
}
