package monitor

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/servebench/servebench/internal/dev/testbed"
)

// exporter shows three cards, two of them pod "model"'s, as they were a whole refresh before the last. They
// draw 60 W until busyFrom, and then 400 W.
func exporter(refresh, busyFrom float64) http.HandlerFunc {
	return timed(func(s float64) string {
		s = (math.Floor(s/refresh) - 1) * refresh
		watts, busy := 60, 0
		if s >= busyFrom {
			watts, busy = 400, 100
		}
		var page strings.Builder
		for name, value := range map[string]any{
			"GPU_UTIL": busy, "POWER_USAGE": watts, "FB_USED": 1024, "SM_CLOCK": 1410, "GPU_TEMP": 0x7ffffff2, "CLOCKS_EVENT_REASONS": 4,
			"TOTAL_ENERGY_CONSUMPTION": int64(4e9 + 1000*(60*s+340*max(s-busyFrom, 0))),
		} {
			fmt.Fprintf(&page, "# HELP DCGM_FI_DEV_%[1]s Text.\n# TYPE DCGM_FI_DEV_%[1]s gauge\n", name)
			for i, pod := range []string{"model", "other", "model"} {
				fmt.Fprintf(&page, `DCGM_FI_DEV_%s{gpu="%d",UUID="GPU-%[2]d",modelName="NVIDIA L40S",DCGM_FI_DRIVER_VERSION="535.1",namespace="perf",pod=%q} %v`+"\n", name, i, pod, value)
			}
		}
		return page.String()
	})
}

func TestDCGMGivesTheRightFigureOrNone(t *testing.T) {
	for _, c := range []struct {
		refresh, seconds float64
		given            bool
	}{{30, 10, false}, {30, 45, false}, {30, 60, false}, {30, 96, true}, {30, 200, true}, {60, 120, false}, {60, 186, true}, {5, 45, true}, {1, 30, true}} {
		// The window opens at several phases of the refresh.
		for _, idle := range []float64{0, 61, 74.5, 89} {
			t.Run(fmt.Sprint(c, idle), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					m := start(t, Options{DCGMURL: "http://node:9400", Pod: "model", Namespace: "perf", dial: testbed.Serve(t, exporter(c.refresh, idle))})
					u := described(m, measure("s", idle, c.seconds)).GPU
					if u.Cards != 2 || m.GPUCounts()["NVIDIA L40S"] != 2 || m.Driver() != "535.1" {
						t.Errorf("%+v, %v, %q", u, m.GPUCounts(), m.Driver())
					}
					if !c.given {
						null(t, "a short window", u.Utilization, u.PowerWatts, u.EnergyJoules, u.MemoryBytesMax, u.Throttled)
						noted(t, m, "--collect-interval")
						return
					}
					near(t, "utilization", u.Utilization, 1, 0)
					near(t, "energy", u.EnergyJoules, 800*c.seconds, 0)
					near(t, "memory", u.MemoryBytesMax, 2<<30, 0)
					near(t, "clock", u.SMClockMHz, 1410, 0)
					near(t, "throttled", u.Throttled, 1, 0)
					null(t, "DCGM's mark for a blank", u.CelsiusMax)
					noted(t, m, "")
				})
			})
		}
	}
}

func TestDCGMCardsAreNeverGuessed(t *testing.T) {
	for _, c := range []struct {
		options Options
		cards   int
		note    string
	}{
		{Options{DCGMURL: "http://node"}, 0, "shows 3 GPUs"},
		{Options{DCGMURL: "http://node/metrics#all"}, 3, ""},
		{Options{DCGMURL: "http://node#0, GPU-1", Pod: "absent"}, 2, ""},
		{Options{DCGMURL: "http://node#0,7"}, 0, `no GPU "7"`},
		{Options{DCGMURL: "http://node", Devices: []string{"GPU-1"}}, 1, ""},
		{Options{DCGMURL: "http://node", Pod: "model", Namespace: "elsewhere"}, 0, "no GPU of pod model"},
		{Options{DCGMURL: "http://user:secret@node/wrong"}, 0, "dcgm-exporter at node: it serves no metrics (HTTP 404)"},
		{Options{DCGMURL: "node:9400"}, 0, "not an address"},
	} {
		synctest.Test(t, func(t *testing.T) {
			routes, page := http.NewServeMux(), exporter(1, 0)
			routes.HandleFunc("/metrics", func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != "" {
					t.Error("the exporter got the engine's key")
				}
				page(w, r)
			})
			c.options.dial, c.options.Headers = testbed.Serve(t, routes), http.Header{"Authorization": {"Bearer key"}}
			m := start(t, c.options)
			time.Sleep(3 * time.Second)
			if got := m.GPUCounts()["NVIDIA L40S"]; got != c.cards {
				t.Errorf("%s gives %d cards, want %d", c.options.DCGMURL, got, c.cards)
			}
			noted(t, m, c.note)
		})
	}
}

// onePage serves one card's fields, each with a function of the seconds so far.
func onePage(labels string, fields map[string]func(s float64) any) http.HandlerFunc {
	return timed(func(s float64) (page string) {
		for name, value := range fields {
			page += fmt.Sprintf(`DCGM_FI_DEV_%s{gpu="0",UUID="GPU-0",modelName="NVIDIA H100 80GB HBM3",%s} %v`+"\n", name, labels, value(s))
		}
		return page
	})
}

func constant(value any) func(float64) any { return func(float64) any { return value } }

func TestTheFieldsSinceVersion490(t *testing.T) {
	for _, both := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			fields := map[string]func(float64) any{
				"GPU_UTIL_RATIO": constant(0.9), "MEMORY_UTIL_RATIO": constant(0.4), "FB_USED_BYTES": constant(70 << 30), "BOARD_POWER_WATTS": constant(499.5),
				"SM_CLOCK_HERTZ": constant(1_980_000_000), "MEMORY_CLOCK_HERTZ": constant(0x7ffffff2), "GPU_TEMP_CELSIUS": constant(61),
				"GPU_ENERGY_JOULES_TOTAL": func(s float64) any { return int(500 * s) },
			}
			if both {
				fields["GPU_UTIL"], fields["TOTAL_ENERGY_CONSUMPTION"] = constant(90), func(s float64) any { return int(500_000 * s) }
			}
			m := start(t, Options{DCGMURL: "http://node", dial: testbed.Serve(t, onePage(`DCGM_FI_SYSTEM_DRIVER_VERSION="580.1"`, fields))})
			u := described(m, measure("s", 2, 30)).GPU
			near(t, "utilization", u.Utilization, 0.9, 0)
			near(t, "memory activity", u.MemoryActivity, 0.4, 0)
			near(t, "memory", u.MemoryBytesMax, 70<<30, 0)
			near(t, "energy", u.EnergyJoules, 15_000, 0)
			near(t, "clock", u.SMClockMHz, 1980, 0)
			near(t, "temperature", u.CelsiusMax, 61, 0)
			null(t, "DCGM's mark for a blank", u.MemoryClockMHz)
			if noted(t, m, ""); m.Driver() != "580.1" {
				t.Errorf("the driver is %q", m.Driver())
			}
		})
	}
}

func TestEnergyThatRefreshesLessOftenThanTheGauges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := start(t, Options{DCGMURL: "http://node", dial: testbed.Serve(t, onePage(`a="b"`, map[string]func(float64) any{
			"GPU_TEMP_CELSIUS":        func(s float64) any { return 60 + int(s)%2 },
			"GPU_ENERGY_JOULES_TOTAL": func(s float64) any { return 500 * 30 * int(s/30) },
		}))})
		near(t, "power", described(m, measure("s", 45, 100)).GPU.PowerWatts, 500, 0)
	})
}

func TestAMIGSliceIsNamedAndGetsNoPower(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := start(t, Options{DCGMURL: "http://node", dial: testbed.Serve(t, onePage(`GPU_I_ID="7",GPU_I_PROFILE="1g.10gb"`,
			map[string]func(float64) any{"BOARD_POWER_WATTS": func(s float64) any { return 300 + s }}))})
		if u := described(m, measure("s", 2, 30)).GPU; u != nil || m.GPUCounts()["NVIDIA H100 80GB HBM3 MIG 1g.10gb"] != 1 || m.LeastWindow() != 0 {
			t.Error(u, m.GPUCounts())
		}
		noted(t, m, "MIG slice")
	})
}
