package checkpoint

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// AutoMapFiles are the configurations in which auto_map may name a model's own code.
var AutoMapFiles = []string{"config.json", "tokenizer_config.json", "preprocessor_config.json", "processor_config.json", "video_preprocessor_config.json"}

// relativeImport matches "from .MODULE import NAMES", the only way in which transformers lets a model's files import each other.
var relativeImport = regexp.MustCompile(`(?m)^[ \t]*from[ \t]+(\.+)([\w.]*)[ \t]+import[ \t]*(\([^)]*\)|[^\n#;]*)`)

// MappedModules lists the modules that auto_map names in one of AutoMapFiles, as slash-separated paths without .py.
func MappedModules(file string) (modules []string) {
	var config struct {
		AutoMap any `json:"auto_map"`
	}
	_ = ReadJSON(file, &config) // what is wrong with it is for its own reader to say
	var visit func(value any)
	visit = func(value any) {
		switch value := value.(type) {
		case map[string]any:
			for _, each := range value {
				visit(each)
			}
		case []any:
			for _, each := range value {
				visit(each)
			}
		case string:
			// "org/repo--module.Class" lives in another repo.
			if end := strings.LastIndex(value, "."); end > 0 && !strings.Contains(value, "--") {
				modules = append(modules, strings.ReplaceAll(value[:end], ".", "/"))
			}
		}
	}
	visit(config.AutoMap)
	return modules
}

// withCode adds to a folder's companions the Python files that auto_map names, and all that any of them imports from the folder.
func withCode(dir string, names []string) []string {
	take := func(module string) {
		// A module needs the __init__.py of each package above it.
		candidates := []string{module + ".py"}
		for folder := module; fs.ValidPath(folder) && folder != "."; folder = path.Dir(folder) {
			candidates = append(candidates, path.Join(folder, "__init__.py"))
		}
		for _, name := range candidates {
			if _, err := os.Lstat(filepath.Join(dir, name)); err == nil && fs.ValidPath(name) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	for _, config := range AutoMapFiles {
		for _, module := range MappedModules(filepath.Join(dir, config)) {
			take(module)
		}
	}
	for i := 0; i < len(names); i++ {
		if strings.HasSuffix(names[i], ".py") {
			code, _ := ReadFile(filepath.Join(dir, names[i]))
			for _, module := range imports(code, path.Dir(names[i])) {
				take(module)
			}
		}
	}
	return names
}

// imports lists what a file in folder may import from the model's own files. An imported name may be a module too.
func imports(code []byte, folder string) (modules []string) {
	for _, match := range relativeImport.FindAllStringSubmatch(string(code), -1) {
		base := path.Join(folder, strings.Repeat("../", len(match[1])-1), strings.ReplaceAll(match[2], ".", "/"))
		modules = append(modules, base)
		for item := range strings.SplitSeq(strings.Trim(match[3], "()"), ",") {
			if words := strings.Fields(item); len(words) > 0 {
				modules = append(modules, path.Join(base, strings.ReplaceAll(words[0], ".", "/")))
			}
		}
	}
	return modules
}
