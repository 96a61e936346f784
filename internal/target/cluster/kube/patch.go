package kube

import (
	"maps"
	"slices"
)

// mergeKeys names the field by which the items of a list are matched. Other lists are replaced.
var mergeKeys = map[string]string{
	"containers": "name", "initContainers": "name", "env": "name", "volumes": "name",
	"imagePullSecrets": "name", "volumeMounts": "mountPath", "ports": "containerPort",
}

// exclusive lists fields that cannot stand together, so that a patch's replaces the other.
var exclusive = [][]string{
	{"value", "valueFrom"},
	{"httpGet", "exec", "tcpSocket", "grpc"},
	{"emptyDir", "persistentVolumeClaim", "hostPath", "ephemeral", "nfs", "csi"},
}

// merge lays patch over base, as kubectl's strategic merge would on a pod: maps merge,
// null deletes, and named items are matched. Both must be plain JSON values; neither is changed.
func merge(base, patch object) object {
	merged := object{}
	maps.Copy(merged, base)
	for _, group := range exclusive {
		if slices.ContainsFunc(group, func(key string) bool { return patch[key] != nil }) {
			maps.DeleteFunc(merged, func(key string, _ any) bool { return slices.Contains(group, key) && patch[key] == nil })
		}
	}
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(merged, key)
		case object:
			old, _ := merged[key].(object)
			merged[key] = merge(old, value)
		case []any:
			old, _ := merged[key].([]any)
			merged[key] = mergeList(old, value, mergeKeys[key])
		default:
			merged[key] = value
		}
	}
	return merged
}

func mergeList(base, patch []any, key string) []any {
	if key == "" {
		return patch
	}
	merged := slices.Clone(base)
	for _, item := range patch {
		fields, _ := item.(object)
		id := identity(fields, key)
		i := slices.IndexFunc(merged, func(old any) bool { return id != nil && identity(old, key) == id })
		switch {
		case fields["$patch"] == "delete":
			if i >= 0 {
				merged = slices.Delete(merged, i, i+1)
			}
		case i >= 0:
			old := merged[i].(object)
			both := merge(old, fields)
			both[key] = old[key]
			merged[i] = both
		default:
			merged = append(merged, item)
		}
	}
	return merged
}

// identity is nil for an item without a usable key. Both names of the server's container
// are one, so that a patch serves either target.
func identity(item any, key string) any {
	fields, _ := item.(object)
	switch id := fields[key].(type) {
	case string:
		if id == kserveContainer {
			return serverContainer
		}
		return id
	case float64:
		return id
	}
	return nil
}

// dig returns the value at a path, or nil.
func dig(value any, path ...string) any {
	for _, key := range path {
		fields, _ := value.(object)
		value = fields[key]
	}
	return value
}
