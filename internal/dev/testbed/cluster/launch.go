package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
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

func (p *podRun) resolve(spec container) (launch, error) {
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

func (p *podRun) environment(spec container) (map[string]string, error) {
	env := map[string]string{}
	for _, source := range spec.EnvFrom {
		resource, from := either(source.SecretRef, source.ConfigMapRef)
		values, err := p.read(resource, from.Name, from.Optional)
		if err != nil {
			return nil, err
		}
		for key, value := range values {
			env[source.Prefix+key] = value
		}
	}
	for _, variable := range spec.Env {
		switch source := variable.ValueFrom; {
		case source == nil:
			env[variable.Name] = expand(variable.Value, env)
		case source.FieldRef != nil:
			env[variable.Name] = p.field(source.FieldRef.FieldPath)
		case source.SecretKeyRef != nil || source.ConfigMapKeyRef != nil:
			resource, from := either(source.SecretKeyRef, source.ConfigMapKeyRef)
			values, err := p.read(resource, from.Name, from.Optional)
			if err != nil {
				return nil, err
			}
			if value, ok := values[from.Key]; ok {
				env[variable.Name] = value
			} else if !from.Optional {
				return nil, fmt.Errorf("couldn't find key %s in %s %s/%s", from.Key, kinds[resource], p.pod.GetNamespace(), from.Name)
			}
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

var kinds = map[schema.GroupVersionResource]string{secrets: "Secret", configMaps: "ConfigMap"}

func either[T any](secret, configMap *T) (schema.GroupVersionResource, *T) {
	if secret != nil {
		return secrets, secret
	}
	return configMaps, configMap
}

// read returns a Secret's or a ConfigMap's data, waiting out an absent API server.
func (p *podRun) read(resource schema.GroupVersionResource, name string, optional bool) (map[string]string, error) {
	for {
		item, err := p.agent.client.Resource(resource).Namespace(p.pod.GetNamespace()).Get(p.wanted, name, metav1.GetOptions{})
		switch {
		case err == nil && resource == secrets:
			return decoded(item.Object["data"]), nil
		case err == nil:
			values := decoded(item.Object["binaryData"])
			maps.Copy(values, convert[map[string]string](item.Object["data"]))
			return values, nil
		case apierrors.IsNotFound(err) && optional:
			return nil, nil
		case apierrors.IsNotFound(err):
			return nil, fmt.Errorf("%s %q not found", strings.ToLower(kinds[resource]), name)
		case !pause(p.wanted, retryInterval):
			return nil, err
		}
	}
}

func decoded(base64Values any) map[string]string {
	values := map[string]string{}
	for key, value := range convert[map[string][]byte](base64Values) {
		values[key] = string(value)
	}
	return values
}
