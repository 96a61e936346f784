package kube

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/servebench/servebench/internal/failure"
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

// ParseTolerations refuses an unknown field, as the cluster would.
func ParseTolerations(all []map[string]any) ([]corev1.Toleration, error) {
	tolerations := make([]corev1.Toleration, len(all))
	for i, fields := range all {
		text, err := json.Marshal(fields)
		if err == nil {
			decoder := json.NewDecoder(bytes.NewReader(text))
			decoder.DisallowUnknownFields()
			err = decoder.Decode(&tolerations[i])
		}
		if err != nil {
			return nil, failure.Input("deploy.kubernetes.tolerations[%d]: %w", i, err)
		}
	}
	return tolerations, nil
}

// basePod returns what the pods of servers and tasks share.
func basePod(run Run) corev1.PodSpec {
	spec := corev1.PodSpec{
		// Service links would give a service named vllm a VLLM_PORT that the engine misreads.
		EnableServiceLinks:            new(false),
		AutomountServiceAccountToken:  new(false),
		TerminationGracePeriodSeconds: new(int64(30)),
		ServiceAccountName:            run.ServiceAccount,
		Tolerations:                   run.Tolerations,
	}
	for _, name := range run.PullSecrets {
		spec.ImagePullSecrets = append(spec.ImagePullSecrets, localRef(name))
	}
	return spec
}

// baseContainer has the run's variables, then env, then the named keys of the owner's Secret.
func baseContainer(run Run, name string, env map[string]string, owner string, secretKeys []string) corev1.Container {
	container := corev1.Container{Name: name, TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError}
	plain := joined(run.Env, env)
	for _, key := range sortedKeys(plain) {
		if !slices.Contains(secretKeys, key) {
			container.Env = append(container.Env, corev1.EnvVar{Name: key, Value: literal(plain[key])})
		}
	}
	for _, key := range secretKeys {
		container.Env = append(container.Env, secretVariable(owner, key))
	}
	sources := slices.Clone(run.Secrets)
	if len(run.Credentials) > 0 {
		sources = append(sources, credentialsName(run))
	}
	for _, name := range sources {
		container.EnvFrom = append(container.EnvFrom, corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: localRef(name)}})
	}
	return container
}

func localRef(name string) corev1.LocalObjectReference {
	return corev1.LocalObjectReference{Name: name}
}

func secretVariable(owner, key string) corev1.EnvVar { return fromSecret(key, envName(owner), key) }

func fromSecret(variable, secretName, key string) corev1.EnvVar {
	entry := &corev1.SecretKeySelector{LocalObjectReference: localRef(secretName), Key: key}
	return corev1.EnvVar{Name: variable, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: entry}}
}

// runnerContainer runs bench with args. The pod must have runnerVolumes.
func runnerContainer(run Run, name, owner string, args, secretKeys []string) corev1.Container {
	env := map[string]string{
		"TMPDIR": scratchDir, "HOME": scratchDir, "XDG_CACHE_HOME": scratchDir + "/cache",
		"BENCH_CACHE": scratchDir + "/cache/servebench", "HF_HOME": scratchDir + "/cache/huggingface",
	}
	command := []string{"bench"}
	mounts := []corev1.VolumeMount{{Name: "scratch", MountPath: scratchDir}}
	var borrowed []corev1.EnvVar
	if run.Runner.Image == "" {
		command = []string{"sh", "-c", bootScript, "bench"}
		env["BENCH_RUNNER_SHA256"] = run.Runner.SHA256
		borrowed = append(borrowed, fromSecret(runnerURL, runnerName(run), runnerURL))
	}
	if keys := run.AccountKeys; keys.Secret != "" {
		borrowed = append(borrowed, fromSecret(awsKeyID, keys.Secret, keys.ID), fromSecret(awsSecretKey, keys.Secret, keys.Key))
	}
	if run.Credentials[renewedKeys] != "" {
		env[renewedKeysFile] = keysDir + "/s3-keys"
		mounts = append(mounts, corev1.VolumeMount{Name: "s3-keys", MountPath: keysDir, ReadOnly: true})
	}
	container := baseContainer(run, name, env, owner, secretKeys)
	container.Env = append(container.Env, borrowed...)
	container.Image = run.Runner.image()
	container.Command = command
	container.Args = literals(args, nil)
	container.VolumeMounts = mounts
	container.SecurityContext = &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
	return container
}

func runnerVolumes(run Run) []corev1.Volume {
	volumes := []corev1.Volume{emptyDir("scratch", corev1.StorageMediumDefault)}
	if run.Credentials[renewedKeys] != "" {
		keys := &corev1.SecretVolumeSource{SecretName: credentialsName(run), Items: []corev1.KeyToPath{{Key: renewedKeys, Path: "s3-keys"}}}
		volumes = append(volumes, corev1.Volume{Name: "s3-keys", VolumeSource: corev1.VolumeSource{Secret: keys}})
	}
	return volumes
}

func emptyDir(name string, medium corev1.StorageMedium) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: medium}}}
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

// joined returns a new map in which later entries win.
func joined(all ...map[string]string) map[string]string {
	result := map[string]string{}
	for _, one := range all {
		maps.Copy(result, one)
	}
	return result
}
