package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestAnInterruptedGateSaysSoInItsFiles(t *testing.T) {
	files := verdictFiles{markdown: filepath.Join(t.TempDir(), "gate.md")}
	_ = files.settle(new(cobra.Command), context.Canceled, false)
	if text, err := os.ReadFile(files.markdown); !strings.Contains(string(text), "bench was interrupted") {
		t.Errorf("got %q, %v", text, err)
	}
}
