package results_test

import (
	"strings"
	"testing"

	"github.com/servebench/servebench/results"
)

func TestHangUpHasOneSpelling(t *testing.T) {
	for text, want := range map[string]string{"10%@2s": "10%@2s", "0.1@2000ms": "10%@2s", " 7 % @ 90 ": "7%@1m30s", ".5%@0.25": "0.5%@250ms"} {
		if got := (results.Load{"sweep.cancel": text, "sweep.max_in_flight": "8"}).Pattern(); got != "at most 8 in flight, cancel "+want {
			t.Errorf("%q gives %q", text, got)
		}
	}
	for text, want := range map[string]string{
		"10%": "such as 10%@2s", "-1%@2s": "such as 10%@2s", "10@2s": "from 0.01% to 99%", "0%@2s": "from 0.01% to 99%",
		"100%@2s": "leaves no request to time", "10%@0s": "above 0", "10%@soon": "the time after the @",
	} {
		if _, err := results.ParseHangUp(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
