package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// json FILE PATH=VALUE... checks values in one JSON document. In a dotted path a number
// is an index and "length" counts a list; what is absent is null.
func jsonCommand(ts *testscript.TestScript, negated bool, args []string) {
	document := readJSON(ts, args[0])
	for _, check := range args[1:] {
		path, want, _ := strings.Cut(check, "=")
		got := "null"
		if value := lookUp(document, path); value != nil {
			got = fmt.Sprint(value)
		}
		if (got == want) == negated {
			ts.Fatalf("%s is %s", path, got)
		}
	}
}

func readJSON(ts *testscript.TestScript, file string) (document any) {
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(file)), &document))
	return document
}

func lookUp(value any, path string) any {
	for key := range strings.SplitSeq(path, ".") {
		switch container := value.(type) {
		case map[string]any:
			value = container[key]
		case []any:
			value = nil
			if index, err := strconv.Atoi(key); err == nil && index < len(container) {
				value = container[index]
			} else if key == "length" {
				value = len(container)
			}
		default:
			return nil
		}
	}
	return value
}

// nowhere DIR TEXT checks that a folder has files, and that none holds the text.
func nowhereCommand(ts *testscript.TestScript, _ bool, args []string) {
	files := 0
	ts.Check(filepath.WalkDir(ts.MkAbs(args[0]), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if files++; strings.Contains(ts.ReadFile(path), args[1]) {
			return fmt.Errorf("%s holds %s", path, args[1])
		}
		return nil
	}))
	if files == 0 {
		ts.Fatalf("%s is empty", args[0])
	}
}

// tinyModel holds the files of a checkpoint of four parameters.
func tinyModel() map[string]string {
	const header = `{"model.layers.0.mlp.up_proj.weight":{"dtype":"F32","shape":[2,2],"data_offsets":[0,16]}}`
	return map[string]string{
		"config.json":       `{"architectures":["LlamaForCausalLM"],"model_type":"llama"}`,
		"model.safetensors": string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + strings.Repeat("\x00", 16),
	}
}

// tinymodel DIR writes it.
func tinyModelCommand(ts *testscript.TestScript, _ bool, args []string) {
	dir := ts.MkAbs(args[0])
	ts.Check(os.MkdirAll(dir, 0o755))
	for name, content := range tinyModel() {
		ts.Check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
}

// distinct FILE checks that a file has several lines, all different.
func distinctCommand(ts *testscript.TestScript, negated bool, args []string) {
	lines := slices.Sorted(strings.Lines(ts.ReadFile(args[0])))
	if different := len(slices.Compact(slices.Clone(lines))); len(lines) < 2 || (different == len(lines)) == negated {
		ts.Fatalf("%d of %d lines are different", different, len(lines))
	}
}
