package console

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const progress = slog.LevelInfo - 1

func TestPlainOutputHasLinesAndNoControlCodes(t *testing.T) {
	var out strings.Builder
	c := New(&out)
	log := slog.New(c.Handler("a100"))
	c.Status("a100", "live", time.Minute)
	log.Debug("detail")
	log.Log(t.Context(), progress, "going on")
	log.Warn("one\x1b[2J\rtwo\u202ethree", "key", "value")
	c.Close()
	if want := "[a100] going on\n[a100] warning: one [2J two three\n"; out.String() != want {
		t.Errorf("wrote %q, want %q", out.String(), want)
	}
}

// terminal returns a live console, and a check of what it wrote since the last check.
func terminal(t *testing.T, width int) (*Console, func(want string)) {
	var out strings.Builder
	c := newLive(&out, func() int { return width })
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
		c.Status("b", "deploy", 0)
		c.Status("a", "profile", 10600*time.Millisecond)
		wrote("")
		log := slog.New(c.Handler("a"))
		log.Log(t.Context(), progress, "the live line says this")
		log.Info("done")
		wrote("[a] done\n[a] profile (11s left)\n[b] deploy\n")
		c.Status("b", "", 0)
		time.Sleep(redrawInterval)
		wrote("\r\x1b[2A\x1b[J[a] profile (10s left)\n")
		c.Close()
		time.Sleep(time.Minute)
		wrote("\r\x1b[1A\x1b[J")
	})
}

func TestLiveLinesFitTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, wrote := terminal(t, 20)
		defer c.Close()
		c.Status("", "a\n模型模型模型模型", 5*time.Second)
		want := "a 模型模 (5s left)\n"
		for i := range 12 {
			if c.Status(fmt.Sprintf("%02d", i), "x", 0); i < 8 {
				want += fmt.Sprintf("[%02d] x\n", i)
			}
		}
		time.Sleep(redrawInterval)
		wrote(want + "and 4 more\n")
	})
}
