package hub

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/failure"
)

func TestEachCacheVariableOverridesTheLast(t *testing.T) {
	clearEnvironment(t)
	home := os.Getenv("HOME")
	for _, step := range []struct{ name, value, want string }{
		{"HF_HOME", "", ".cache/huggingface/hub"},
		{"XDG_CACHE_HOME", home + "/xdg", "xdg/huggingface/hub"},
		{"HF_HOME", "~/hf", "hf/hub"},
		{"HF_HOME", "$HOME/dollar", "dollar/hub"},
		{"HF_HOME", "${XDG_CACHE_HOME}/$NOT_SET_ANYWHERE", "xdg/$NOT_SET_ANYWHERE/hub"},
		{"HUGGINGFACE_HUB_CACHE", "$HOME/old", "old"},
		{"HF_HUB_CACHE", home + "/models", "models"},
	} {
		t.Setenv(step.name, step.value)
		client, err := FromEnvironment()
		must(t, err)
		if want := filepath.Join(home, step.want); client.cacheDir != want {
			t.Errorf("%s: the cache is %s, want %s", step.name, client.cacheDir, want)
		}
	}
}

func TestTokenVariableWinsOverTheFile(t *testing.T) {
	clearEnvironment(t)
	t.Setenv("HF_HOME", t.TempDir())
	must(t, os.WriteFile(filepath.Join(os.Getenv("HF_HOME"), "token"), []byte("from_file\n"), 0o600))
	for _, step := range [][3]string{{"HF_TOKEN", "", "from_file"}, {"HUGGING_FACE_HUB_TOKEN", "old", "old"}, {"HF_TOKEN", "new\n", "new"}} {
		t.Setenv(step[0], step[1])
		client, err := FromEnvironment()
		must(t, err)
		if client.token != step[2] || StoredToken() != step[2] {
			t.Errorf("the token is %q, want %q", client.token, step[2])
		}
	}
}

func TestOfflineVariables(t *testing.T) {
	for _, name := range []string{"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"} {
		for value, want := range map[string]bool{"1": true, "true": true, "0": false, "": false} {
			clearEnvironment(t)
			t.Setenv(name, value)
			client, err := FromEnvironment()
			must(t, err)
			if client.offline != want {
				t.Errorf("%s=%s: offline is %t", name, value, client.offline)
			}
		}
	}
}

func TestBadVariablesAreNamed(t *testing.T) {
	for name, value := range map[string]string{
		"HF_ENDPOINT": "ftp://me:" + testToken + "@hub.test", "HF_TOKEN": testToken + "\nmore", "HF_HUB_DOWNLOAD_TIMEOUT": "soon",
	} {
		clearEnvironment(t)
		t.Setenv(name, value)
		_, err := FromEnvironment()
		wantError(t, err, failure.ErrInput, name)
	}
}

func TestValidRepo(t *testing.T) {
	for _, name := range []string{"gpt2", "Qwen/Qwen3.5-35B-A3B", "a/b", "a/b:Q4_K_M", "a/b:dir/file.gguf"} {
		if !ValidRepo(name) {
			t.Errorf("%q is refused", name)
		}
	}
	for _, name := range []string{
		"", "/a", "a/", "a/b/c", "./a", "../a", "a/b..c", "a--b", "a/b c", "a/b\n", "a/b.git", "a/b:", "a/b:../c",
		"https://hub.test/a/b", "a/" + strings.Repeat("b", 97),
	} {
		if ValidRepo(name) {
			t.Errorf("%q is accepted", name)
		}
	}
}
