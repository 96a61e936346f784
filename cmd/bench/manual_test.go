package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/scenarios"
)

// onlyParsed begin the commands that need a cluster, a large download or a real model.
var onlyParsed = []string{"bench run mistral-24b", "bench quantize mistralai", "bench score fp8.yaml", "bench score --url http://127.0.0.1:8000 --against"}

// manualBlocks returns the fenced blocks of a language, by page.
func manualBlocks(t *testing.T, language string) (pages, blocks []string) {
	t.Helper()
	paths, _ := filepath.Glob("../../docs/*.md")
	for _, path := range append(paths, "../../README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```").FindAllStringSubmatch(string(text), -1) {
			if match[1] == language {
				pages, blocks = append(pages, filepath.Base(path)), append(blocks, match[2])
			}
		}
	}
	return pages, blocks
}

func TestManualCommandsRun(t *testing.T) {
	testbed.Program(t, "vegeta", "run `go install github.com/tsenart/vegeta/v12@latest`")
	var commands []string
	for _, language := range []string{"sh", "console"} {
		pages, blocks := manualBlocks(t, language)
		for i, block := range blocks {
			for line := range strings.Lines(strings.ReplaceAll(block, "\\\n", "")) {
				line, prompted := strings.CutPrefix(strings.TrimSpace(line), "$ ")
				line, _, _ = strings.Cut(strings.Replace(line, "go run ./cmd/bench", "bench", 1), " # ")
				if !strings.HasPrefix(line, "bench ") || language == "console" && !prompted {
					continue
				}
				if err := parses(line); err != nil {
					t.Errorf("%s: %s: %v", pages[i], line, err)
				}
				if !slices.ContainsFunc(onlyParsed, func(start string) bool { return strings.HasPrefix(line, start) }) && !slices.Contains(commands, line) {
					commands = append(commands, line)
				}
			}
		}
	}
	if len(commands) < 30 {
		t.Fatalf("found only %d commands", len(commands))
	}
	addresses := strings.NewReplacer("http://127.0.0.1:8000", "$URL", "http://127.0.0.1:8001", "$OTHER", "http://127.0.0.1:8002", "$GRADER")
	runScripts(t, "testdata/manual", func(env *testscript.Env) {
		env.Setenv("HOME", env.WorkDir)
		env.Setenv("HF_HUB_OFFLINE", "1")
		repository, _ := filepath.Abs("../..")
		env.Setenv("REPOSITORY", repository)
		script := ""
		for _, command := range commands {
			script += fmt.Sprintln(addresses.Replace(command))
		}
		if err := os.WriteFile(filepath.Join(env.WorkDir, "commands.sh"), []byte(script), 0o644); err != nil {
			env.T().Fatal(err)
		}
	})
}

// The blocks are parts of scenarios, so only their keys can be checked.
func TestManualNamesOnlyRealKeys(t *testing.T) {
	pages, blocks := manualBlocks(t, "yaml")
	for i, block := range blocks {
		path := filepath.Join(t.TempDir(), "part.yaml")
		if err := os.WriteFile(path, []byte(block), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := scenarios.Load(path)
		problems, _ := errors.AsType[scenarios.Problems](err)
		for _, p := range problems {
			// A block may start inside a section, and one page shows the file of cards.
			if strings.Contains(p.Message, "unknown key") && !strings.HasSuffix(p.Message, "."+p.Path+"?") && pages[i] != "planning.md" {
				t.Errorf("%s: %s: %s", pages[i], p.Path, p.Message)
			}
		}
	}
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	paths, _ := filepath.Glob("../../docs/*.md")
	for _, path := range append(paths, "../../README.md") {
		text, _ := os.ReadFile(path)
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(string(text), -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			page, _ := os.ReadFile(target)
			heading := regexp.MustCompile(`(?im)^#+ \W*` + strings.ReplaceAll(link[2], "-", `\W+`) + `\W*$`)
			if _, err := os.Stat(target); err != nil || link[2] != "" && !heading.Match(page) {
				t.Errorf("%s: %s leads nowhere", filepath.Base(path), link[0])
			}
		}
	}
}
