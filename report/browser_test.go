package report

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/testbed"
	"github.com/servebench/servebench/results"
)

// phoneFrame shows the report 360 pixels wide, and writes down what the browser made of it.
const phoneFrame = `<!DOCTYPE html><link rel="icon" href="data:,"><output></output>
<iframe src="/report.html" width="360" height="700" onload="inspect(this.contentDocument)"></iframe>
<script>
function inspect(page) {
  const root = page.documentElement;
  const clipped = [...page.querySelectorAll("svg text")].filter(text => {
    const inner = text.getBoundingClientRect(), outer = text.ownerSVGElement.getBoundingClientRect();
    return inner.left < outer.left || inner.right > outer.right || inner.top < outer.top || inner.bottom > outer.bottom;
  });
  document.querySelector("output").textContent = "charts " + page.querySelectorAll("figure svg").length +
    ", clipped " + clipped.length + ", overflow " + (root.scrollWidth - root.clientWidth) +
    ", links " + page.querySelectorAll("[src], [href]:not([href^='data:'])").length;
}
</script>`

func TestThirtyRunsFitAPhoneInChromium(t *testing.T) {
	chromium := testbed.Program(t, "chromium", "apt-get install chromium")
	runs := append(crowd(27), a100(invalid(1), textEverywhere(strings.Repeat("W", 60))), replay(),
		poisson(limits(3, results.Limits{"ttft_p90": 0.25}), point(2, overload)))
	html := pageOf(t, runs...)

	var mu sync.Mutex
	var requested []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		requested = append(requested, r.URL.Path)
		if r.URL.Path == "/report.html" {
			_, _ = io.WriteString(w, html)
		} else {
			_, _ = io.WriteString(w, phoneFrame)
		}
	}))
	defer server.Close()

	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir(), "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium does not start as root without it.
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	browser := exec.CommandContext(ctx, chromium, append(args, server.URL)...)
	var log strings.Builder
	browser.Stderr, browser.WaitDelay = &log, 10*time.Second
	dom, err := browser.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &log)
	}

	if got, want := between(string(dom), "<output>", "</output>"), "charts 6, clipped 0, overflow 0, links 0"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	mu.Lock()
	defer mu.Unlock()
	if want := []string{"/", "/report.html"}; !slices.Equal(requested, want) {
		t.Errorf("the browser asked for %v, want %v", requested, want)
	}
}
