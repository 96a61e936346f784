package outfile

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/io/runpath"
	"github.com/servebench/servebench/internal/io/textfile"
)

const maxScenarioBytes = 1 << 20

// runFile matches what a run keeps in its folder, where a user's exports may lie too.
var runFile = regexp.MustCompile(`(?i)^(record\.json|(scenario|score|manifests)\.yaml|(log|flagged)\.jsonl|(server|quantize|runner)\.log|report\.html|.+\.(png|svg)|samples|set-aside)$`)

// CheckReportFolder refuses the folder of a run for a report that does not show that run, since its own would be lost.
func CheckReportFolder(dir string, shown []string) error {
	if runOwning(filepath.Join(dir, "report.html")) == "" || !exists(filepath.Join(dir, "report.html")) {
		return nil
	}
	if slices.ContainsFunc(shown, func(run string) bool { return Same(run, dir) }) {
		return nil
	}
	return failure.Input("that would replace the report of the run in %s; name another folder", dir)
}

// runOwning returns the folder of the run that the path is part of, or "".
func runOwning(path string) string {
	for dir := filepath.Dir(path); dir != path; path, dir = dir, filepath.Dir(dir) {
		if runFile.MatchString(filepath.Base(path)) && exists(filepath.Join(dir, runpath.Record)) {
			return dir
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Inputs are the files and folders that a command may read.
type Inputs []string

// separators end a path within a command-line word or a line of YAML. The later ones leave more signs to a file's name.
var separators = []*regexp.Regexp{
	regexp.MustCompile(`(?m)(^|\s)#.*|["'\[\]{},\r\n]|:\s|^[ \t]*-\s`),
	regexp.MustCompile(`(?m)(^|\s)#.*|["\r\n]|:\s|^[ \t]*-\s`),
	regexp.MustCompile(`["'\r\n]`),
}

// maxEquals bounds the = before a path, as in --set=workload.dataset=split=test/d.jsonl.
const maxEquals = 3

// possiblePaths cuts a text in every way that may leave a path.
func possiblePaths(text string) []string {
	pieces := []string{text}
	for _, separator := range separators {
		pieces = append(pieces, separator.Split(text, -1)...)
	}
	for _, piece := range pieces {
		parts := strings.SplitN(piece, "=", maxEquals+1)
		for i := 1; i < len(parts); i++ {
			pieces = append(pieces, strings.Join(parts[i:], "="))
		}
	}
	slices.Sort(pieces)
	return slices.Compact(pieces)
}

// InputsNamedBy finds every path among a command's words, and in the scenarios that those name. It knows no
// keys and parses nothing, because a command that fails on a broken scenario still writes its verdict.
func InputsNamedBy(words ...string) (inputs Inputs) {
	for _, word := range words {
		inputs.add("", word)
	}
	for _, path := range slices.Clone(inputs) {
		if stored := filepath.Join(path, runpath.Scenario); runOwning(stored) != "" {
			path = stored
		}
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxScenarioBytes || !isYAML(path) {
			continue
		}
		if text, err := textfile.Read(path, maxScenarioBytes); err == nil {
			inputs.add(filepath.Dir(path), string(text))
		}
	}
	return inputs
}

func isYAML(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json", ""}, strings.ToLower(filepath.Ext(path)))
}

func (inputs *Inputs) add(dir, text string) {
	home, _ := os.UserHomeDir()
	for _, name := range possiblePaths(text) {
		name = strings.TrimSpace(name)
		path := name
		if rest, found := strings.CutPrefix(name, "~/"); found {
			path = filepath.Join(home, rest)
		} else if !filepath.IsAbs(name) {
			path = filepath.Join(dir, name)
		}
		if name != "" && exists(path) {
			*inputs = append(*inputs, path)
		}
	}
}

// hold is true for an input, and for the files of a model's folder that is one.
func (inputs Inputs) hold(path string) bool {
	return exists(path) && slices.ContainsFunc(inputs, func(input string) bool {
		return Same(input, path) || exists(filepath.Join(input, "config.json")) && Same(input, filepath.Dir(resolved(path)))
	})
}

// IsRunFolder is false for a folder that only holds copies of records under other names.
func IsRunFolder(dir string) bool { return exists(filepath.Join(dir, runpath.Record)) }
