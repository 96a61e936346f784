package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	variableReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)
	absolutePath      = regexp.MustCompile(`(^|[^\w./])/[\w./-]*`)
	anyAddress        = regexp.MustCompile(`\b0\.0\.0\.0\b`)
	subscript         = regexp.MustCompile(`^metadata\.(labels|annotations)\['(.*)'\]$`)
)

// launch is a container in this machine's terms.
type launch struct {
	command              []string
	env                  map[string]string
	workDir, messageFile string
}

func (p *podRun) resolve(spec corev1.Container) (launch, error) {
	declared, err := p.environment(spec)
	if err != nil {
		return launch{}, err
	}
	home := filepath.Join(p.dir, "containers", spec.Name)
	if err := os.MkdirAll(home, 0o700); err != nil {
		return launch{}, err
	}
	l := launch{env: p.baseEnvironment(spec.Image, home), messageFile: home + ".message"}
	mounts := map[string]string{spec.TerminationMessagePath: l.messageFile}
	for _, mount := range spec.VolumeMounts {
		folder := filepath.Join(p.volumes[mount.Name], mount.SubPath)
		_ = os.MkdirAll(folder, 0o700) // fails where the sub-path is a file
		mounts[filepath.Clean(mount.MountPath)] = folder
	}
	localize := func(content string) string { return anyAddress.ReplaceAllString(remount(content, mounts), p.address) }
	for name, value := range declared {
		l.env[name] = localize(value)
	}
	for _, word := range slices.Concat(spec.Command, spec.Args) {
		l.command = append(l.command, localize(expand(word, declared)))
	}
	l.workDir = cmp.Or(localize(spec.WorkingDir), home)
	return l, nil
}

// baseEnvironment keeps a pod's clients on loopback: the proxy refuses all but Services.
func (p *podRun) baseEnvironment(image, home string) map[string]string {
	env := map[string]string{
		"PATH": os.Getenv("PATH"), "HOME": home, "TMPDIR": home, "HOSTNAME": p.pod.GetName(), "AWS_EC2_METADATA_DISABLED": "true",
	}
	if dir := p.agent.imageDir(image); dir != "" {
		env["PATH"] = dir + string(filepath.ListSeparator) + env["PATH"]
	}
	for name, value := range map[string]string{"HTTP_PROXY": p.agent.proxy, "HTTPS_PROXY": p.agent.proxy, "NO_PROXY": "localhost,127.0.0.1,127.0.0.0/8"} {
		env[name], env[strings.ToLower(name)] = value, value
	}
	return env
}

// expand replaces $(NAME) if the name is known, and $$ with $.
func expand(content string, env map[string]string) string {
	return variableReference.ReplaceAllStringFunc(content, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, ok := env[match[2:len(match)-1]]; ok {
			return value
		}
		return match
	})
}

// remount replaces the longest mount path at the start of each absolute path in a text.
func remount(content string, mounts map[string]string) string {
	return absolutePath.ReplaceAllStringFunc(content, func(match string) string {
		start := strings.IndexByte(match, '/')
		for end := len(match); end > start; end = strings.LastIndexByte(match[:end], '/') {
			if folder, ok := mounts[match[start:end]]; ok {
				return match[:start] + folder + match[end:]
			}
		}
		return match
	})
}

func (p *podRun) environment(spec corev1.Container) (map[string]string, error) {
	env := map[string]string{}
	for _, source := range spec.EnvFrom {
		if source.SecretRef == nil {
			return nil, errors.New("the test cluster takes envFrom only from Secrets")
		}
		values, err := p.readSecret(source.SecretRef.Name)
		if err != nil {
			return nil, err
		}
		for key, value := range values {
			env[source.Prefix+key] = string(value)
		}
	}
	for _, variable := range spec.Env {
		switch source := variable.ValueFrom; {
		case source == nil:
			env[variable.Name] = expand(variable.Value, env)
		case source.FieldRef != nil:
			env[variable.Name] = p.field(source.FieldRef.FieldPath)
		case source.SecretKeyRef != nil:
			from := source.SecretKeyRef
			values, err := p.readSecret(from.Name)
			if err != nil {
				return nil, err
			}
			value, ok := values[from.Key]
			if !ok {
				return nil, fmt.Errorf("couldn't find key %s in Secret %s/%s", from.Key, p.pod.GetNamespace(), from.Name)
			}
			env[variable.Name] = string(value)
		default:
			return nil, fmt.Errorf("the test cluster does not know the source of %s", variable.Name)
		}
	}
	return env, nil
}

func (p *podRun) field(path string) string {
	if match := subscript.FindStringSubmatch(path); match != nil {
		return text(p.pod.Object, "metadata", match[1], match[2])
	}
	switch path {
	case "status.podIP", "status.podIPs":
		return p.address
	case "status.hostIP", "status.hostIPs":
		return p.hostIP
	}
	return text(p.pod.Object, strings.Split(path, ".")...)
}

// readSecret waits out an absent API server. No Secret is optional.
func (p *podRun) readSecret(name string) (map[string][]byte, error) {
	for {
		item, err := p.agent.client.Resource(secrets).Namespace(p.pod.GetNamespace()).Get(p.wanted, name, metav1.GetOptions{})
		switch {
		case err == nil:
			return convert[corev1.Secret](item).Data, nil
		case apierrors.IsNotFound(err):
			return nil, fmt.Errorf("secret %q not found", name)
		case !pause(p.wanted, retryInterval):
			return nil, err
		}
	}
}
