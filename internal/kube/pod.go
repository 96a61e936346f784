package kube

import (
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

// bootScript fetches, verifies and becomes bench. It is constant: all that varies comes
// as a variable or an argument. Exit code 3 is bench's own for "could not measure".
const bootScript = `curl --fail --silent --show-error --location --connect-timeout 10 --retry 3 --output "$TMPDIR/bench" "$BENCH_RUNNER_URL" ||
  { echo "the pod cannot download bench from the bucket: check deploy.kubernetes.s3_endpoint, or set deploy.kubernetes.runner_image" >&2; exit 3; }
echo "$BENCH_RUNNER_SHA256  $TMPDIR/bench" | sha256sum --check --status ||
  { echo "the bench binary in the bucket is not the one that was uploaded" >&2; exit 3; }
unset BENCH_RUNNER_URL
chmod +x "$TMPDIR/bench" && exec "$TMPDIR/bench" "$@"
`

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

func secretVariable(owner, key string) object {
	return object{"name": key, "valueFrom": object{"secretKeyRef": object{"name": envName(owner), "key": key}}}
}

// runnerContainer runs bench with args. The pod must have scratchVolume, and the owner's Secret Runner.secretEnv.
func runnerContainer(run Run, name, owner string, args, secretKeys []string) object {
	env := map[string]string{
		"TMPDIR": scratchDir, "HOME": scratchDir, "XDG_CACHE_HOME": scratchDir + "/cache",
		"BENCH_CACHE": scratchDir + "/cache/servebench", "HF_HOME": scratchDir + "/cache/huggingface",
	}
	image, command := run.Runner.Image, []string{"bench"}
	if image == "" {
		image, command = stockImage, []string{"sh", "-c", bootScript, "bench"}
		env["BENCH_RUNNER_SHA256"] = run.Runner.SHA256
		secretKeys = append(slices.Clone(secretKeys), runnerURL)
	}
	container := baseContainer(run, name, env, owner, secretKeys)
	container["image"], container["command"] = image, command
	setList(container, "args", literals(args, nil))
	container["volumeMounts"] = []object{{"name": "scratch", "mountPath": scratchDir}}
	container["securityContext"] = object{"allowPrivilegeEscalation": false, "capabilities": object{"drop": []string{"ALL"}}}
	return container
}

func scratchVolume() object { return object{"name": "scratch", "emptyDir": object{}} }

func (r Runner) missing() bool { return r.Image == "" && r.URL == "" }

func (r Runner) secretEnv() map[string]string {
	if r.Image != "" {
		return nil
	}
	return map[string]string{runnerURL: r.URL}
}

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
