package kube

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/servebench/servebench/internal/failure"
)

const serverPort = 8080

// serverPlan is a server as manifests.
type serverPlan struct {
	Server
	labels    labelSet
	manifests []manifest
	// main is the InferenceService or the Deployment, and hash stands for its content.
	main manifest
	hash string
	// pod is the template after the user's patch.
	pod corev1.PodSpec
}

func planServer(run Run, server Server) (serverPlan, error) {
	server = server.withDefaults(run)
	plan := serverPlan{Server: server, labels: runLabels(run.UID).with(labelServer, server.Name)}
	if err := checkServer(run, server); err != nil {
		return plan, err
	}
	if err := plan.buildMain(run); err != nil {
		return plan, failure.Input("deploy.kubernetes.patch: %w", err)
	}
	if len(plan.SecretEnv) > 0 {
		plan.manifests = append(plan.manifests, newManifest(secrets, envName(server.Name), run, plan.labels, object{"stringData": plan.SecretEnv}))
	}
	plan.manifests = append(plan.manifests, plan.main)
	if server.Target == TargetKubernetes {
		plan.manifests = append(plan.manifests, newManifest(services, server.Name, run, plan.labels, object{"spec": object{
			"selector": plan.labels, "ports": []object{{"name": "http", "port": 80, "targetPort": serverPort}},
		}}))
	}
	return plan, nil
}

func checkServer(run Run, server Server) error {
	switch {
	case server.Target != TargetKServe && server.Target != TargetKubernetes:
		return failure.Input("%q is not a Kubernetes target", server.Target)
	case server.Image == "":
		return failure.Input("the engine has no default image: set deploy.kubernetes.image")
	case slices.Contains(strings.Split(server.Weights.Path, "/"), ".."):
		return failure.Input("deploy.kubernetes.volume.path must stay within the volume, but is %q", server.Weights.Path)
	}
	if err := checkResources("resources", server.Resources); err != nil {
		return err
	}
	return checkServerName(server, run.Namespace)
}

// buildMain wraps the pod template for the target, with the user's patch on one or the other.
func (p *serverPlan) buildMain(run Run) error {
	var template, patch object
	if err := convert(p.Patch, &patch); err != nil {
		return err
	}
	if err := convert(object{"metadata": object{}, "spec": serverPod(run, p.Server)}, &template); err != nil {
		return err
	}
	for _, key := range sortedKeys(patch) {
		if _, isMap := patch[key].(object); !isMap || key != "metadata" && key != "spec" {
			return fmt.Errorf("its top level holds the maps metadata and spec, as a pod's does, and %q is not one", key)
		}
	}
	lifted := liftSecrets(patch)
	if p.public {
		var err error
		if patch, err = publicPatch(patch); err != nil {
			return err
		}
	}
	if dig(patch, "spec", "predictor") == nil && dig(patch, "spec", "template") == nil {
		template, patch = merge(template, patch), nil
	}
	podPath := []string{"spec", "template", "spec"}
	if p.Target == TargetKServe {
		p.main, podPath = p.inferenceService(run, template), []string{"spec", "predictor"}
	} else {
		p.main = p.deployment(run, template)
	}
	var body object
	if err := convert(p.main.body, &body); err != nil {
		return err
	}
	p.main.body = merge(body, patch)
	namePorts(dig(p.main.body, podPath...))
	referToSecrets(p.main.body, p.Name, lifted)
	p.SecretEnv = joined(p.SecretEnv, lifted)
	if err := convert(dig(p.main.body, podPath...), &p.pod); err != nil {
		return fmt.Errorf("the result is not a pod: %w", err)
	}
	if err := p.checkPatched(body); err != nil {
		return err
	}
	content, err := json.Marshal(p.main.body)
	p.hash = fmt.Sprintf("%.8x", sha256.Sum256(content))
	p.main.annotate(noteSpec, p.hash)
	return err
}

// checkPatched refuses a patch that would hide objects from teardown, or put more cards
// behind the service than the record says.
func (p *serverPlan) checkPatched(before object) error {
	fixed := [][]string{
		{"metadata", "name"}, {"metadata", "namespace"}, {"metadata", "annotations", noteName},
		{"spec", "replicas"}, {"spec", "predictor", "minReplicas"}, {"spec", "predictor", "maxReplicas"},
	}
	for _, label := range sortedKeys(p.labels) {
		fixed = append(fixed, []string{"metadata", "labels", label},
			[]string{"spec", "template", "metadata", "labels", label}, []string{"spec", "predictor", "labels", label})
	}
	for _, field := range fixed {
		if fmt.Sprint(dig(before, field...)) != fmt.Sprint(dig(p.main.body, field...)) {
			return fmt.Errorf("it may not change %s", strings.Join(field, "."))
		}
	}
	if len(p.pod.Containers) == 0 || !isMain(p.pod.Containers[0].Name) {
		return fmt.Errorf("it may not remove the container %s", serverContainer)
	}
	return nil
}

func (p *serverPlan) labelled(metadata any) object {
	labels := object{}
	for key, value := range p.labels {
		labels[key] = value
	}
	fields, _ := metadata.(object)
	return merge(fields, object{"labels": labels})
}

func (p *serverPlan) deployment(run Run, template object) manifest {
	return newManifest(deployments, p.Name, run, p.labels, object{"spec": object{
		"replicas": 1, "selector": object{"matchLabels": p.labels}, "strategy": object{"type": "Recreate"},
		"progressDeadlineSeconds": int(p.ReadyTimeout.Seconds()) + 60,
		"template":                object{"metadata": p.labelled(template["metadata"]), "spec": template["spec"]},
	}})
}
