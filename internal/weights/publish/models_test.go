package publish

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/failure"
)

const (
	testKey = "fp8-0123456789abcdef01234567"
	weights = "model.safetensors"
)

type contents = map[string][]byte

func noise(seed byte, size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

// newModel writes a quantized folder. Its weights are a link, as in the Hub's cache.
func newModel(t *testing.T, name string, seed byte, weightBytes int) (Model, contents) {
	files := contents{
		weights: noise(seed, weightBytes), "tokenizer.json": noise(seed+1, 9000), "config.json": []byte("{}\n"),
		"copy of config.json": []byte("{}\n"), "empty.txt": {}, "templates/día +#1%?.jinja": []byte("{{ x }}"),
	}
	sizes := map[string]int{}
	for path, content := range files {
		sizes[path] = len(content)
	}
	files[receiptName], _ = json.Marshal(map[string]any{"key": testKey, "files": sizes})
	dir := t.TempDir()
	for path, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o777))
		must(t, os.WriteFile(filepath.Join(dir, path), content, 0o666))
	}
	blob := filepath.Join(t.TempDir(), "blob")
	must(t, os.Rename(filepath.Join(dir, weights), blob))
	must(t, os.Symlink(blob, filepath.Join(dir, weights)))
	return Model{Name: name, Mode: "fp8", Key: testKey, Dir: dir, Files: slices.Collect(maps.Keys(files))}, files
}

func readFolder(t *testing.T, dir string) contents {
	files := contents{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path], err = os.ReadFile(filepath.Join(dir, path))
		}
		return err
	}))
	return files
}

func wantFiles(t *testing.T, got, want contents) {
	t.Helper()
	if !maps.EqualFunc(got, want, bytes.Equal) {
		t.Fatalf("got %q, want %q with the same bytes", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
}

// complete returns a Progress that must have reached the size of the files when the test ends.
func complete(t *testing.T, files contents) Progress {
	var size, last int64
	for _, content := range files {
		size += int64(len(content))
	}
	t.Cleanup(func() {
		if last != size {
			t.Errorf("progress ended at %d of %d", last, size)
		}
	})
	return func(done, total int64) {
		if last = done; done < 0 || done > size || total != size {
			t.Errorf("progress is %d of %d, for %d bytes", done, total, size)
		}
	}
}

func wantFound(t *testing.T, store Store, model Model, want bool) {
	t.Helper()
	found, err := store.Find(t.Context(), Model{Name: model.Name, Mode: model.Mode, Key: model.Key})
	if err != nil || found != want {
		t.Fatalf("Find gave %v, %v; want %v", found, err, want)
	}
}

func wantStored(t *testing.T, store Store, model Model, want contents) {
	t.Helper()
	wantFound(t, store, model, true)
	dir := filepath.Join(t.TempDir(), "new")
	must(t, store.Download(t.Context(), Model{Name: model.Name, Mode: model.Mode, Key: model.Key}, dir, complete(t, want)))
	wantFiles(t, readFolder(t, dir), want)
}

func wantNoSecret(t *testing.T, text string) {
	t.Helper()
	for _, secret := range []string{os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN"), os.Getenv("HF_TOKEN"), "hunter2", "fake-signature"} {
		if secret != "" && strings.Contains(text, secret) {
			t.Errorf("%q holds a secret", text)
		}
	}
}

// wantError checks for one line with the given words and mark (nil for none).
func wantError(t *testing.T, err, mark error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got error %v, want one line with %q", err, words)
	}
	wantNoSecret(t, err.Error())
	for _, kind := range []error{failure.ErrInput, failure.ErrTransient} {
		if errors.Is(err, kind) != errors.Is(mark, kind) {
			t.Errorf("%q should be marked %v", err, mark)
		}
	}
}

type secretWatch struct{ t *testing.T }

func (w secretWatch) Write(line []byte) (int, error) {
	wantNoSecret(w.t, string(line))
	return len(line), nil
}

func watchedLog(t *testing.T) *slog.Logger { return slog.New(slog.NewTextHandler(secretWatch{t}, nil)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLocations(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
	t.Setenv("HF_ENDPOINT", "http://127.0.0.1:1")
	for _, c := range []struct{ url, name, mode, s3, hub string }{
		{"s3://models/a/b", "Mistral-Small-24B", "fp8", "s3://models/a/b/Mistral-Small-24B/K/", "org/Mistral-Small-24B-FP8"},
		{"s3://models/a/", "Qwen3.5", "fp8-block", "s3://models/a/Qwen3.5/K/", "org/Qwen3.5-FP8-BLOCK"},
		{"s3://models", "my model (v2)", "q8_0", "s3://models/my-model-v2/K/", "org/my-model-v2-Q8_0"},
		{"s3://models/", "..", "int4", "s3://models/model/K/", "org/model-INT4"},
		{"s3://models", strings.Repeat("x", 99), "fp8", "s3://models/" + strings.Repeat("x", 99) + "/K/", "org/" + strings.Repeat("x", 92) + "-FP8"},
	} {
		bucket, err := S3(c.url, nil)
		must(t, err)
		org, err := Hub("org", false, nil)
		must(t, err)
		model := Model{Name: c.name, Mode: c.mode, Key: "K"}
		if bucket.Location(model) != c.s3 || org.Location(model) != c.hub {
			t.Errorf("got %s and %s, want %s and %s", bucket.Location(model), org.Location(model), c.s3, c.hub)
		}
	}
}

func TestBadAddresses(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
	for _, url := range []string{"", "models/a", "https://models", "s3://", "s3://Models", "s3://me:hunter2@models", "s3://models/a/../b", "s3://models/a//b", "s3://models/a?k=hunter2"} {
		_, err := S3(url, nil)
		wantError(t, err, failure.ErrInput, "must be")
	}
	for _, name := range []string{"", "a/b", "a b", "a:b", "../a"} {
		_, err := Hub(name, false, nil)
		wantError(t, err, failure.ErrInput, "not a Hub organization")
	}
}
