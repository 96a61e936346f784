package kube

import (
	"cmp"
	_ "embed"
	"maps"
	"slices"
	"strings"
)

const (
	serverContainer = "server"
	kserveContainer = "kserve-container"
	taskContainer   = "bench"
	fetchContainer  = "fetch-weights"

	// stockImage has glibc, curl and the public certificate authorities.
	stockImage = "buildpack-deps:trixie-curl"
	scratchDir = "/var/servebench"
	runnerURL  = "BENCH_RUNNER_URL"
)

// bootScript is constant: all that varies comes as a variable or an argument.
//
//go:embed boot.sh
var bootScript string

// basePod returns what the pods of servers and tasks share.
func basePod(run Run) object {
	// Service links would give a service named vllm a VLLM_PORT that the engine misreads.
	spec := object{"enableServiceLinks": false, "automountServiceAccountToken": false, "terminationGracePeriodSeconds": 30}
	if run.ServiceAccount != "" {
		spec["serviceAccountName"] = run.ServiceAccount
	}
	var pullSecrets []object
	for _, name := range run.PullSecrets {
		pullSecrets = append(pullSecrets, object{"name": name})
	}
	setList(spec, "imagePullSecrets", pullSecrets)
	setList(spec, "tolerations", run.Tolerations)
	return spec
}

// baseContainer has the run's variables, then env, then the named keys of the owner's Secret.
func baseContainer(run Run, name string, env map[string]string, owner string, secretKeys []string) object {
	plain := joined(run.Env, env)
	var variables, sources []object
	for _, key := range sortedKeys(plain) {
		if !slices.Contains(secretKeys, key) {
			variables = append(variables, object{"name": key, "value": literal(plain[key])})
		}
	}
	for _, key := range secretKeys {
		variables = append(variables, secretVariable(owner, key))
	}
	for _, secretName := range run.Secrets {
		sources = append(sources, object{"secretRef": object{"name": secretName}})
	}
	if len(run.Credentials) > 0 {
		sources = append(sources, object{"secretRef": object{"name": credentialsName(run)}})
	}
	container := object{"name": name, "terminationMessagePolicy": "FallbackToLogsOnError"}
	setList(container, "env", variables)
	setList(container, "envFrom", sources)
	return container
}

func secretVariable(owner, key string) object { return fromSecret(key, envName(owner), key) }

func fromSecret(variable, secretName, key string) object {
	return object{"name": variable, "valueFrom": object{"secretKeyRef": object{"name": secretName, "key": key}}}
}

// runnerContainer runs bench with args. The pod must have runnerVolumes.
func runnerContainer(run Run, name, owner string, args, secretKeys []string) object {
	env := map[string]string{
		"TMPDIR": scratchDir, "HOME": scratchDir, "XDG_CACHE_HOME": scratchDir + "/cache",
		"BENCH_CACHE": scratchDir + "/cache/servebench", "HF_HOME": scratchDir + "/cache/huggingface",
	}
	command, mounts := []string{"bench"}, []object{{"name": "scratch", "mountPath": scratchDir}}
	var borrowed []object
	if run.Runner.Image == "" {
		command, env["BENCH_RUNNER_SHA256"] = []string{"sh", "-c", bootScript, "bench"}, run.Runner.SHA256
		borrowed = append(borrowed, fromSecret(runnerURL, runnerName(run), runnerURL))
	}
	if keys := run.AccountKeys; keys.Secret != "" {
		borrowed = append(borrowed, fromSecret(awsKeyID, keys.Secret, keys.ID), fromSecret(awsSecretKey, keys.Secret, keys.Key))
	}
	if run.Credentials[renewedKeys] != "" {
		env[renewedKeysFile] = keysDir + "/s3-keys"
		mounts = append(mounts, object{"name": "s3-keys", "mountPath": keysDir, "readOnly": true})
	}
	container := baseContainer(run, name, env, owner, secretKeys)
	container["env"] = append(container["env"].([]object), borrowed...)
	container["image"], container["command"], container["volumeMounts"] = run.Runner.image(), command, mounts
	setList(container, "args", literals(args, nil))
	container["securityContext"] = object{"allowPrivilegeEscalation": false, "capabilities": object{"drop": []string{"ALL"}}}
	return container
}

func runnerVolumes(run Run) []object {
	volumes := []object{{"name": "scratch", "emptyDir": object{}}}
	if run.Credentials[renewedKeys] != "" {
		source := object{"secretName": credentialsName(run), "items": []object{{"key": renewedKeys, "path": "s3-keys"}}}
		volumes = append(volumes, object{"name": "s3-keys", "secret": source})
	}
	return volumes
}

func (r Runner) missing() bool { return r.Image == "" && r.Link == nil }

func (r Runner) image() string { return cmp.Or(r.Image, stockImage) }

// nodeSelector keeps the binary on nodes that can run it.
func (r Runner) nodeSelector() map[string]string {
	if r.Image != "" || r.Arch == "" {
		return nil
	}
	return map[string]string{"kubernetes.io/os": "linux", "kubernetes.io/arch": r.Arch}
}

// literal keeps Kubernetes from expanding $(NAME) in text, or from halving its $$.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// literals escapes words but for their references to the keys of secretEnv.
func literals(words []string, secretEnv map[string]string) []string {
	var pairs []string
	for name := range secretEnv {
		pairs = append(pairs, Reference(name), Reference(name))
	}
	escape := strings.NewReplacer(append(pairs, "$", "$$")...)
	escaped := make([]string, len(words))
	for i, word := range words {
		escaped[i] = escape.Replace(word)
	}
	return escaped
}

func setList[T any](parent object, key string, items []T) {
	if len(items) > 0 {
		parent[key] = items
	}
}

// joined returns a new map in which later entries win.
func joined(all ...map[string]string) map[string]string {
	result := map[string]string{}
	for _, one := range all {
		maps.Copy(result, one)
	}
	return result
}
