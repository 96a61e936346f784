package sim

import "strings"

// example writes a value that fits a JSON schema. It knows the common keywords, and not pattern or allOf.
type example struct {
	root   object
	values int
}

func (e *example) of(part any, depth int) any {
	// A schema may refer to itself, and ask for any number of items.
	const deepest, mostValues = 16, 10_000
	schema, _ := part.(object)
	if e.values++; depth > deepest || e.values > mostValues {
		return nil
	}
	first := func(key string) any {
		if list, _ := schema[key].([]any); len(list) > 0 {
			return list[0]
		}
		return schema[key]
	}
	least := func(key string, usual float64) float64 {
		if bound, given := schema[key].(float64); given {
			return bound
		}
		return usual
	}
	for _, key := range []string{"anyOf", "oneOf"} {
		if schema[key] != nil {
			return e.of(first(key), depth+1)
		}
	}
	switch path, refers := schema["$ref"].(string); {
	case refers:
		target := e.root
		for _, key := range strings.Split(path, "/")[1:] {
			target, _ = target[key].(object)
		}
		return e.of(target, depth+1)
	case schema["const"] != nil:
		return schema["const"]
	case schema["enum"] != nil:
		return first("enum")
	}
	switch first("type") {
	case "null":
		return nil
	case "boolean":
		return true
	case "integer", "number":
		return least("minimum", least("maximum", least("exclusiveMinimum", 0)+1))
	case "string":
		length := min(max(least("minLength", 0), min(least("maxLength", 9), 9)), mostValues)
		return strings.Repeat("simulated", 1+int(max(length, 0)/9))[:int(max(length, 0))]
	case "array":
		items := []any{}
		for float64(len(items)) < least("minItems", 0) && e.values < mostValues {
			items = append(items, e.of(schema["items"], depth+1))
		}
		return items
	}
	fields := object{}
	properties, _ := schema["properties"].(object)
	for name, property := range properties {
		fields[name] = e.of(property, depth+1)
	}
	return fields
}
