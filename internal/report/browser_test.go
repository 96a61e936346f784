package report

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/servebench/servebench/internal/dev/testbed"
	"github.com/servebench/servebench/results"
)

type browser struct {
	*testing.T
	ctx context.Context
}

// openPage shows a report in Chromium. The test fails if the page logs anything or asks for anything.
func openPage(t *testing.T, width int64, runs ...*results.Run) browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testbed.Program(t, "chromium", "apt-get install chromium")),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"))
	path := filepath.Join(t.TempDir(), pageFile)
	if err := os.WriteFile(path, []byte(pageOf(t, runs...)), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancelTimeout := context.WithTimeout(context.WithoutCancel(t.Context()), 3*time.Minute)
	ctx, cancelBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, cancelTab := chromedp.NewContext(ctx)

	var mu sync.Mutex
	var heard []string
	t.Cleanup(func() {
		cancelTab()
		cancelBrowser()
		cancelTimeout()
		mu.Lock()
		defer mu.Unlock()
		if want := []string{"file://" + path}; !slices.Equal(heard, want) {
			t.Errorf("requests and console: %q, want %q", heard, want)
		}
	})
	err := chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch event := event.(type) {
		case *network.EventRequestWillBeSent:
			heard = append(heard, event.Request.URL)
		case *log.EventEntryAdded:
			heard = append(heard, event.Entry.Text)
		case *runtime.EventExceptionThrown:
			heard = append(heard, event.ExceptionDetails.Exception.Description)
		case *runtime.EventConsoleAPICalled:
			heard = append(heard, "a call of the console")
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	b := browser{t, ctx}
	b.do(chromedp.EmulateViewport(width, 900), chromedp.Navigate("file://"+path))
	return b
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.Fatal(err)
	}
}

func evaluate[T any](b browser, expression string) T {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		b.Fatalf("%s: %v", expression, err)
	}
	return value
}

func (b browser) expect(expression, want string) {
	b.Helper()
	if got := evaluate[string](b, "String("+expression+")"); got != want {
		b.Errorf("%s is %q, want %q", expression, got, want)
	}
}

func (b browser) click(selector string) { b.do(chromedp.Click(chromedp.CSS(selector))) }

// pointAt moves the mouse to the middle of an element, once the page has stopped scrolling.
func (b browser) pointAt(element string) {
	b.Helper()
	at, err := chromedp.Run(b.ctx, chromedp.Evaluate[[2]float64](fmt.Sprintf(`(async element => {
		element.scrollIntoView({block: "center"});
		for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame);
		const box = element.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(%s)`, element), chromedp.EvalAwaitPromise))
	if err != nil {
		b.Fatal(err)
	}
	b.do(chromedp.MouseEvent("mouseMoved", at[0], at[1]))
}

func TestControlsWorkInChromium(t *testing.T) {
	b := openPage(t, 1200, a6000(priced(0.6)), sweepRun("l40s", nil), a100(priced(1.8)))
	const (
		order    = `[...document.querySelectorAll(".sortable tbody tr")].map(row => row.cells[0].textContent)`
		a100Line = `document.querySelector("g[data-tags='[\"run-2\"]']")`
		tip      = `document.querySelector("#tip").checkVisibility() && document.querySelector("#tip").textContent`
		showing  = `[...document.querySelectorAll("g[data-tags*=run-2]")].some(g => getComputedStyle(g).visibility == "visible")`
	)
	// The drawn marker of the A100's last point has that point's figures.
	b.pointAt(a100Line + ".lastElementChild")
	b.expect(tip, "A100\nThroughput (requests/s): 1.664\nMean latency (s): 5.956\nAt batch size 10, 200 requests")

	b.expect(showing, "true")
	b.click(`[data-tag="run-2"]`)
	b.expect(showing, "false")
	b.pointAt(a100Line + ".lastElementChild")
	b.expect(tip, "false")
	b.click(`[data-tag="run-2"]`)
	b.expect(showing, "true")

	b.expect(order, "A100,A6000,L40S")
	b.click(".sortable th:nth-child(5) button")
	b.expect(order, "A6000,A100,L40S")
	b.click(".sortable th:nth-child(5) button")
	b.expect(order, "A100,A6000,L40S")

	b.click("#wanted")
	evaluate[any](b, `document.querySelector("#wanted").select() ?? 0`)
	b.do(chromedp.KeyEvent("10"))
	b.expect(`[...document.querySelectorAll(".sortable tr")].map(row => row.cells[5].textContent)`, "GPUs for 10 requests/s,8,16,-")

	const paperColour = `getComputedStyle(document.body).backgroundColor`
	b.expect(paperColour, "rgb(255, 255, 255)")
	b.click("#theme")
	b.expect(paperColour, "rgb(20, 23, 28)")

	if pdf, err := chromedp.Run(b.ctx, chromedp.PrintToPDF()); err != nil || len(pdf) == 0 {
		t.Errorf("printing: %v", err)
	}
	b.expect(`document.querySelectorAll("details:not([open])").length`, "0")
}

func TestPagesFitAPhoneInChromium(t *testing.T) {
	longName := textEverywhere(strings.Repeat("W", 60))
	for name, runs := range map[string][]*results.Run{
		"thirty runs": append(crowd(27), a100(invalid(1), longName), replay(), poisson(limits(3, results.Limits{"ttft_p90": 0.25}), point(2, overload))),
		"samples":     {sampled(t, 200, 1, 2, 8), sweepRun("h100", a100Rows[:1], longName), a6000(invalid(0, 1, 2, 3, 4))},
	} {
		t.Run(name, func(t *testing.T) {
			b := openPage(t, 360, runs...)
			evaluate[any](b, `document.querySelectorAll("details").forEach(each => each.open = true) ?? 0`)
			b.expect(`document.querySelectorAll(".plot svg").length > 5`, "true")
			b.expect(`document.documentElement.scrollWidth - document.documentElement.clientWidth`, "0")
			b.expect(`[...document.querySelectorAll("svg text")].filter(text => {
				const inner = text.getBoundingClientRect(), outer = text.ownerSVGElement.getBoundingClientRect();
				return inner.left < outer.left - 1 || inner.right > outer.right + 1 || inner.top < outer.top - 1 || inner.bottom > outer.bottom + 1;
			}).map(text => text.textContent)`, "")
		})
	}
}
