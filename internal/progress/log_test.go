package progress

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/secret"
)

func TestLogsHideSecretsInEveryPart(t *testing.T) {
	const key = "sk-hunter2"
	var out strings.Builder
	reporter := New(Unseen{}, "", secret.NewSet(secret.Keys(key)...))
	reporter.AlsoLogTo(&out)
	reporter.Log.With("early", key).WithGroup("g").Info(key, "error", errors.New(key), slog.Group("inner", "key", key), "count", 7)
	if got := out.String(); strings.Contains(got, key) || strings.Count(got, secret.Redacted) != 4 || !strings.Contains(got, `"count":7`) {
		t.Errorf("logged %s", got)
	}
}
