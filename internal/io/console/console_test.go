package console

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/mattn/go-runewidth"

	"github.com/servebench/servebench/internal/progress"
)

func TestPlainOutputHasLinesAndNoControlCodes(t *testing.T) {
	var out strings.Builder
	c := New(&out)
	log := slog.New(c.Handler("a100"))
	c.Status("a100", time.Minute, "live")
	log.Debug("detail")
	log.Log(t.Context(), progress.LevelDetail, "going on")
	log.Warn("one\x1b[2J\rtwo\u202ethree", "key", "value")
	c.Close()
	if want := "[a100] going on\n[a100] warning: one [2J two three\n"; out.String() != want {
		t.Errorf("wrote %q, want %q", out.String(), want)
	}
}

// terminal returns a live console, and a check of what it wrote since the last check.
func terminal(t *testing.T, width int) (*Console, func(want string)) {
	var out strings.Builder
	c := newLive(&out, false, func() (int, int) { return width, 24 })
	return c, func(want string) {
		t.Helper()
		synctest.Wait()
		c.mu.Lock()
		defer c.mu.Unlock()
		if out.String() != want {
			t.Errorf("wrote %q, want %q", out.String(), want)
		}
		out.Reset()
	}
}

func TestLiveLinesCountDownBelowTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, wrote := terminal(t, 80)
		c.Status("b", 0, "deploy")
		c.Status("a", 10600*time.Millisecond, "profile")
		wrote("")
		log := slog.New(c.Handler("a"))
		log.Log(t.Context(), progress.LevelDetail, "the live line says this")
		log.Info("done")
		wrote("[a] done\n[a] profile (11s left)\n[b] deploy\n\x1b[2A")
		c.Status("b", 0)
		time.Sleep(redrawInterval)
		wrote(eraseBelow + "[a] profile (10s left)\n\x1b[1A")
		time.Sleep(redrawInterval)
		wrote("") // nothing has changed
		c.Close()
		time.Sleep(time.Minute)
		wrote(eraseBelow)
	})
}

const status = "profile: batch size 5, 7/12, 5 in flight, 1.35 req/s, p50 3.69s, p90 4.22s"

func TestRowsWrapOrShortenAtCommas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		single := liveLine{parts: strings.Split(status, ", "), due: time.Now().Add(time.Minute), stages: []string{"fetch", "quantize", "publish", "deploy", "profile", "teardown"}, stage: 4}
		cell := single
		cell.label = "a100"
		for _, c := range []struct {
			lines         []liveLine
			width, height int
			want          string
		}{
			{[]liveLine{single}, 160, 24, "fetch quantize publish deploy [profile] teardown\n" + status + " (1m0s left)"},
			{[]liveLine{single}, 40, 24, "stage 5 of 6\nprofile: batch size 5, 7/12,\n  5 in flight, 1.35 req/s, p50 3.69s,\n  p90 4.22s (1m0s left)"},
			{[]liveLine{single}, 41, 3, "profile: batch size 5, 7/12 (1m0s left)"},
			{[]liveLine{cell}, 80, 2, "[a100] profile: batch size 5, 7/12, 5 in flight, 1.35 req/s (1m0s left)"},
			{[]liveLine{cell, cell, cell, cell}, 30, 3, "[a100] profile: batch size 5\nand 3 more"},
		} {
			if got := strings.Join(liveRows(c.lines, c.width, c.height, false), "\n"); got != c.want {
				t.Errorf("at %dx%d drew\n%s\nwant\n%s", c.width, c.height, got, c.want)
			}
		}
	})
}

func TestFiguresTakeTheFullestLayoutThatFits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		single := liveLine{parts: []string{"phase 2", "7 done"}, began: time.Now().Add(-time.Minute), due: time.Now().Add(3 * time.Minute), figures: []progress.Figure{
			{Label: "p95 TTFT", Value: "1.2s", Bound: "limit 1s", Broken: true, Trend: "▁▁▁▁▂▃▄█"},
			{Label: "in flight", Value: "12", Trend: "▁▁▁▁▁▁▁█"},
		}}
		side := single
		side.label = "a"
		const heading, text = "phase 2, 7 done (3m0s left)\n", "[a] phase 2, p95 TTFT 1.2s (BROKEN: limit 1s),\n  in flight 12, 7 done (3m0s left)"
		for _, c := range []struct {
			lines         []liveLine
			width, height int
			want          string
		}{
			{[]liveLine{single}, 54, 24, heading + "  [==========------------------------------] 25%\n" +
				"  p95 TTFT   1.2s            ▁▁▂▃▄█  BROKEN: limit 1s\n  in flight  12              ▁▁▁▁▁█"},
			{[]liveLine{single}, 38, 24, heading + "  [=======---------------------] 25%\n  p95 TTFT   1.2s  BROKEN: limit 1s\n  in flight  12"},
			{[]liveLine{side, side}, 54, 5, text + "\n" + text},
			{[]liveLine{side, side}, 60, 3, "[a] phase 2, p95 TTFT 1.2s (BROKEN: limit 1s) (3m0s left)\n[a] phase 2, p95 TTFT 1.2s (BROKEN: limit 1s) (3m0s left)"},
		} {
			if got := strings.Join(liveRows(c.lines, c.width, c.height, false), "\n"); got != c.want {
				t.Errorf("at %dx%d drew\n%s\nwant\n%s", c.width, c.height, got, c.want)
			}
		}
	})
}

func TestRowsFitAnyWindowAndCarryNoCodes(t *testing.T) {
	single := liveLine{parts: strings.Split("a\n\x1b]0;title\a\u009b2J 模型模型模型模型, "+status, ", "), due: time.Now().Add(time.Hour), stages: []string{"fetch", "profile"}}
	cell := single
	cell.label = "模型\x1b[31m" + strings.Repeat("long", 15)
	panel := single
	panel.figures = []progress.Figure{{Label: "no\x1b[2J reply"}, {Label: "模型\a", Value: "1s", Bound: "limit 2s", Trend: strings.Repeat("█", progress.TrendLength)}}
	for _, lines := range [][]liveLine{{single}, {panel}, {panel, cell, panel}, slices.Repeat([]liveLine{cell}, 30)} {
		for width := 1; width < 100; width++ {
			height := 1 + width%20
			rows := liveRows(lines, width, height, false)
			if len(rows) >= height {
				t.Errorf("%d rows in a window of %d", len(rows), height)
			}
			for _, row := range rows {
				if runewidth.StringWidth(row) >= width || strings.ContainsFunc(row, unicode.IsControl) {
					t.Errorf("at %d columns drew %q", width, row)
				}
			}
		}
	}
}
