package main

import (
	"os/exec"
	"strings"
	"testing"
)

func TestNoticesCoverEveryLinkedModule(t *testing.T) {
	notices, err := exec.CommandContext(t.Context(), "../../scripts/notices.sh").Output()
	if err != nil {
		t.Fatal(err)
	}
	modules, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}").Output()
	if err != nil {
		t.Fatal(err)
	}
	texts := map[string]string{}
	for section := range strings.SplitSeq(string(notices), "\n==== ") {
		name, text, _ := strings.Cut(section, "\n")
		texts[name] = text
	}
	for _, name := range append(strings.Fields(string(modules)), "Go", "k8s.io/apimachinery/third_party/forked/golang") {
		if len(texts[name]) < 400 {
			t.Errorf("%s has no licence: %q", name, texts[name])
		}
	}
	if !strings.Contains(texts["github.com/golang/freetype"], "The FreeType Project LICENSE") {
		t.Error("freetype's LICENSE points to a text that is left out")
	}
}
