package kube

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	hiding "github.com/servebench/servebench/internal/secret"
)

// liftSecrets puts references in place of whatever is not known to be harmless in the commands and
// variables of a patch, and returns the keys that a Secret must have for them.
func liftSecrets(patch object) map[string]string {
	lifted := map[string]string{}
	finder := hiding.Finder{StandIn: func(text string) string {
		name := fmt.Sprint("BENCH_PATCH_SECRET_", len(lifted))
		// A patch is in Kubernetes' notation, and a Secret is not.
		lifted[name] = strings.ReplaceAll(text, "$$", "$")
		return Reference(name)
	}}
	for _, container := range containersIn(patch) {
		liftWords(items(container, "command"), finder.Command)
		liftWords(items(container, "args"), finder.Arguments)
		for _, item := range items(container, "env") {
			name, _ := dig(item, "name").(string)
			// KServe reads its variable from the manifest.
			if value, isText := dig(item, "value").(string); isText && name != "STORAGE_URI" {
				item.(object)["value"] = finder.Named(name, value)
			}
		}
	}
	return lifted
}

func liftWords(list []any, lift func([]string) []string) {
	words := make([]string, len(list))
	for i, word := range list {
		words[i], _ = word.(string)
	}
	for i, word := range lift(words) {
		if word != words[i] {
			list[i] = word
		}
	}
}

// referToSecrets gives each container the keys of the owner's Secret that it refers to.
func referToSecrets(body object, owner string, lifted map[string]string) {
	for _, container := range containersIn(body) {
		var sources []any
		expanded := fmt.Sprint(container["command"], container["args"], container["env"])
		for _, name := range sortedKeys(lifted) {
			if strings.Contains(expanded, Reference(name)) {
				sources = append(sources, secretVariable(owner, name))
			}
		}
		if len(sources) > 0 {
			// A variable can refer only to those before it.
			container["env"] = append(sources, items(container, "env")...)
		}
	}
}

func containersIn(value any) (containers []object) {
	fields, _ := value.(object)
	for _, item := range slices.Concat(items(fields, "initContainers"), items(fields, "containers")) {
		if container, ok := item.(object); ok {
			containers = append(containers, container)
		}
	}
	for _, key := range sortedKeys(fields) {
		containers = append(containers, containersIn(fields[key])...)
	}
	return containers
}

// publicPatch hides the values for which Kubernetes has no reference, such as annotations and probes.
func publicPatch(patch object) (public object, err error) {
	// By way of JSON, since Node.Encode garbles some texts of several lines.
	text, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	tree := document.Content[0]
	new(hiding.Finder).Scenario(hiding.PatchKey, tree)
	var hidden any
	if err := tree.Decode(&hidden); err != nil {
		return nil, err
	}
	return public, convert(hidden, &public)
}

func items(parent any, key string) []any {
	list, _ := dig(parent, key).([]any)
	return list
}
