//go:build !cgo || !linux

package telemetry

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestWithoutCgoCardsAreListedButNotRead(t *testing.T) {
	dir, _ := filepath.Abs("testdata")
	t.Setenv("PATH", dir)
	t.Setenv(visibleVariable, "1")
	devices, err := Devices()
	if err != nil || len(devices) != 1 || devices[0].UUID != "GPU-bbbb-1111" {
		t.Fatal(devices, err)
	}
	if _, err := Open(devices[0].UUID); err == nil || !strings.Contains(err.Error(), "CGO_ENABLED=1") {
		t.Error(err)
	}
}
