package pipeline

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/servebench/servebench/scenarios"
)

func TestLogsHideSecretsInEveryPart(t *testing.T) {
	const key = "sk-hunter2"
	var out strings.Builder
	log := slog.New(newSecrets([]string{key}).handler(slog.NewJSONHandler(&out, nil)))
	log.With("early", key).WithGroup("g").Info(key, "error", errors.New(key), slog.Group("inner", "key", key), "count", 7)
	if got := out.String(); strings.Contains(got, key) || strings.Count(got, scenarios.Redacted) != 4 || !strings.Contains(got, `"count":7`) {
		t.Errorf("logged %s", got)
	}
}

func TestWriterHidesASecretSplitOverWrites(t *testing.T) {
	const text = "x sk-hunter2-long\nsk-hunter2"
	for split := range len(text) {
		var out strings.Builder
		writer := newSecrets([]string{"", "x", "sk-hunter2", "sk-hunter2-long"}).writer(&out)
		_, first := writer.Write([]byte(text[:split]))
		_, second := writer.Write([]byte(text[split:]))
		wantError(t, errors.Join(first, second, writer.flush()), nil)
		if want := "x " + scenarios.Redacted + "\n" + scenarios.Redacted; out.String() != want {
			t.Errorf("split at %d: wrote %q, want %q", split, out.String(), want)
		}
	}
}
