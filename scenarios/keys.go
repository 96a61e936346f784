package scenarios

import (
	"maps"
	"reflect"
	"strings"
	"time"
)

// Types and keys whose form in a file does not follow from their kind.
var (
	scenarioType = reflect.TypeFor[Scenario]()
	durationType = reflect.TypeFor[time.Duration]()
	shareType    = reflect.TypeFor[Share]()
	gpuType      = reflect.TypeFor[GPU]()
	variantsType = reflect.TypeFor[[]Variant]()
	setType      = reflect.TypeFor[[]Override]()
	limitsType   = reflect.TypeFor[map[string]time.Duration]()
	textMapType  = reflect.TypeFor[map[string]string]()
)

const (
	batchSizesKey = "sweep.batch_sizes"
	ratesKey      = "sweep.rates"
	gpusKey       = "deploy.gpus"
	variantsKey   = "variants"
)

// takesAuto reports whether the key is a list of loads, which may be auto instead.
func takesAuto(path string) bool { return path == batchSizesKey || path == ratesKey }

// key is a struct field as a file names it.
type key struct {
	reflect.StructField
	name      string
	omitEmpty bool
}

func keysOf(section reflect.Type) []key {
	var keys []key
	for field := range section.Fields() {
		if name, option, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "" {
			keys = append(keys, key{field, name, option == "omitempty"})
		}
	}
	return keys
}

func findKey(section reflect.Type, name string) (key, bool) {
	if section.Kind() == reflect.Struct {
		for _, k := range keysOf(section) {
			if k.name == name {
				return k, true
			}
		}
	}
	return key{}, false
}

// allPaths lists the dotted path of every section and key below section.
func allPaths(section reflect.Type, prefix string) []string {
	var paths []string
	for _, k := range keysOf(section) {
		path := join(prefix, k.name)
		paths = append(paths, path)
		if k.Type.Kind() == reflect.Struct {
			paths = append(paths, allPaths(k.Type, path)...)
		}
	}
	return paths
}

// locate finds the field at a dotted path. In a map of text, the rest of the
// path is the entry's name, dots and all.
func (s *Scenario) locate(path string) (field reflect.Value, entry string, ok bool) {
	field = reflect.ValueOf(s).Elem()
	for {
		name, rest, more := strings.Cut(path, ".")
		k, ok := findKey(field.Type(), name)
		if !ok {
			return field, path, false
		}
		field, path = field.FieldByIndex(k.Index), rest
		if !more || rest != "" && (field.Type() == textMapType || field.Type() == limitsType) {
			return field, rest, true
		}
	}
}

// clone returns a copy that shares nothing that can be changed.
func (s *Scenario) clone() *Scenario {
	twin := *s
	detach(reflect.ValueOf(&twin).Elem())
	twin.origins = origins{}
	maps.Copy(twin.origins, s.origins)
	return &twin
}

// detach replaces whatever v points to with copies.
func detach(v reflect.Value) {
	copyOf := func(original reflect.Value) reflect.Value {
		twin := reflect.New(original.Type()).Elem()
		twin.Set(original)
		detach(twin)
		return twin
	}
	if !v.CanSet() || v.IsZero() {
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			detach(v.Field(i))
		}
	case reflect.Pointer:
		v.Set(copyOf(v.Elem()).Addr())
	case reflect.Interface:
		v.Set(copyOf(v.Elem()))
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			detach(v.Index(i))
		}
	case reflect.Map:
		twin := reflect.MakeMap(v.Type())
		for name, value := range v.Seq2() {
			twin.SetMapIndex(name, copyOf(value))
		}
		v.Set(twin)
	}
}
