package kube

import (
	"fmt"
	"slices"
	"strings"
)

// liftSecrets puts references in place of the secrets in a pod's commands and variables, and
// returns the keys that the owner's Secret must have for them.
func liftSecrets(pod any, owner string, values []string) map[string]string {
	lifted := map[string]string{}
	for _, item := range slices.Concat(items(pod, "initContainers"), items(pod, "containers")) {
		container, _ := item.(object)
		var sources []any
		for i, value := range values {
			name := fmt.Sprint("BENCH_PATCH_SECRET_", i)
			if replaceIn(container, value, Reference(name)) {
				// A patch is in Kubernetes' notation, and a Secret is not.
				lifted[name] = strings.ReplaceAll(value, "$$", "$")
				sources = append(sources, secretVariable(owner, name))
			}
		}
		if len(sources) > 0 {
			// A variable can refer only to those before it.
			container["env"] = append(sources, items(container, "env")...)
		}
	}
	return lifted
}

// replaceIn edits the places in which Kubernetes expands a reference.
func replaceIn(container object, value, reference string) (found bool) {
	replace := func(field any) any {
		if text, _ := field.(string); strings.Contains(text, value) {
			found = true
			return strings.ReplaceAll(text, value, reference)
		}
		return field
	}
	for _, words := range [][]any{items(container, "command"), items(container, "args")} {
		for i, word := range words {
			words[i] = replace(word)
		}
	}
	for _, item := range items(container, "env") {
		// KServe reads its variable from the manifest.
		if variable, _ := item.(object); variable["value"] != nil && variable["name"] != "STORAGE_URI" {
			variable["value"] = replace(variable["value"])
		}
	}
	return found
}

func items(parent any, key string) []any {
	list, _ := dig(parent, key).([]any)
	return list
}
