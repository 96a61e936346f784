package scenarios

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestALimitThatNothingCanBreakIsRefused(t *testing.T) {
	for settings, want := range map[string]string{
		"sweep.slo=3700":                                 "write 3700ms",
		"sweep.slo=120":                                  "timeout of 120 s",
		"sweep.limits.ttft_p90=500":                      "write 500ms",
		"sweep.limits.tpot_p99=50":                       "for each of 64 tokens",
		"sweep.limits.ttft_p90=3s sweep.timeout=2s":      "timeout of 2 s",
		"sweep.max_failure_rate=1":                       "0.01 for 1%",
		"stress.max_failures=30":                         "allows every failure",
		"gate.require=latency_p90<=4500":                 "write 4500ms",
		"gate.require=stress.p99<3m":                     "stress.timeout",
		"gate.require=failure_rate<=1":                   "allows every failure",
		"gate.require=failure_rate<=100%":                "allows every failure",
		"gate.require=failure_rate<=1%":                  "",
		"gate.require=latency_p90<=4500ms":               "",
		"sweep.slo=119":                                  "",
		"sweep.slo=5m sweep.timeout=10m":                 "",
		"sweep.timeout=1s":                               "",
		"sweep.max_failure_rate=0.99":                    "",
		"sweep.limits.tpot_p99=50ms sweep.timeout=3.01s": "",
	} {
		_, err := tryLoad(save(t, minimal), strings.Fields(settings)...)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

func TestAStoredRunKeepsItsUnbreakableLimits(t *testing.T) {
	path := filepath.Join(t.TempDir(), "scenario.yaml")
	for name, text := range map[string]string{"scenario.yaml": minimal + "sweep: {slo: 3700, max_failure_rate: 1}\n", "record.json": "{}"} {
		if err := os.WriteFile(filepath.Join(filepath.Dir(path), name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	mustExpand(t, mustExpand(t, mustLoad(t, path))[0])
	if _, err := tryLoad(path, "sweep.slo=500"); err == nil {
		t.Error("a new limit was excused too")
	}
}
