package cards_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/servebench/servebench/gpu"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/host/cards"
)

func save(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestTheFileInTheConfigFolder(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("BENCH_GPUS", "")
	if err := cards.Load(); err != nil {
		t.Fatal(err)
	}
	dir, _ := os.UserConfigDir()
	for _, text := range []string{"", "# none yet\n", "---\n",
		"\ufeffH100: {hourly_price: \"2.5\"}\r\nl4:\r\n  nvml_name: NVIDIA L4\r\n  memory_gib: 22.5\r\n  capability: 8.0\r\n"} {
		save(t, filepath.Join(dir, "servebench", "gpus.yaml"), text)
		if err := cards.Load(); err != nil {
			t.Fatalf("%q: %v", text, err)
		}
	}
	if card, _ := cards.Lookup("h100"); card.HourlyPrice != 2.5 || card.MemoryBytes != 81559<<20 {
		t.Errorf("%+v", card)
	}
	if card, _ := cards.Lookup("l4"); card != (gpu.Card{Name: "l4", NVMLName: "NVIDIA L4", MemoryBytes: 45 << 29, Capability: "8.0"}) {
		t.Errorf("%+v", card)
	}
}

func TestBadFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mine.yaml")
	t.Setenv("BENCH_GPUS", path)
	if err := cards.Load(); !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), path) {
		t.Errorf("a named file that is missing: %v", err)
	}
	for text, want := range map[string]string{
		"- h100": "line 1: write each GPU", "h100: 2.5": "line 1: write each GPU", "h100: {price: 2}": `unknown key "price"`,
		"h100: {hourly_price: 2,5}": "with a point", "h100:\n  hourly_price: $2": `line 2: hourly_price is "$2"`, "h100: {watts: nan}": "watts is",
		"h100: {}\nH100: {}": "twice", "h10: {hourly_price: 2}": `GPU "h10" needs the name`, "a: {}\n---\nb: {}": "more than one", "h100: {": "yaml",
	} {
		save(t, path, text)
		if err := cards.Load(); !errors.Is(err, failure.ErrInput) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}
