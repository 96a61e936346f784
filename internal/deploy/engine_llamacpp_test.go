package deploy_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/deploy"
	"github.com/servebench/servebench/internal/failure"
	"github.com/servebench/servebench/internal/testbed"
)

// Reaching the model also shows that the real server accepts all our flags.
func TestRealLlamaServerDiesOnABadModel(t *testing.T) {
	testbed.LlamaServer(t)
	t.Parallel()
	spec := llamaSpec("--log-colors", "on")
	spec.ModelPath, spec.ReadyTimeout = filepath.Join(t.TempDir(), "bad.gguf"), patience
	_, err := deploy.Start(t.Context(), spec)
	if !errors.Is(err, failure.ErrInput) {
		t.Errorf("for a missing file, err = %v", err)
	}

	if err := os.WriteFile(spec.ModelPath, []byte("these are not weights"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = deploy.Start(t.Context(), spec)
	wantError(t, err, "ended before it was ready (exit status 1)", "failed to load model")
	if strings.ContainsRune(err.Error(), '\x1b') || strings.Contains(err.Error(), "[0m") {
		t.Errorf("escape codes in %q", err)
	}
	t.Log(err)
}
