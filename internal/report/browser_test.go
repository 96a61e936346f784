package report

import (
	"bytes"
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
	"github.com/chromedp/chromedp/kb"
	"github.com/ledongthuc/pdf"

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

// settle waits for the page's timers and its scrolling.
func (b browser) settle() {
	b.Helper()
	const wait = `(async () => { await new Promise(setTimeout); for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame); return 0; })()`
	if _, err := chromedp.Run(b.ctx, chromedp.Evaluate[int](wait, chromedp.EvalAwaitPromise)); err != nil {
		b.Fatal(err)
	}
}

// tabTo presses Tab until the focus is on an element that the selector matches.
func (b browser) tabTo(selector string) {
	b.Helper()
	for range 40 {
		if b.do(chromedp.KeyEvent(kb.Tab)); evaluate[bool](b, fmt.Sprintf("document.activeElement.matches(%q)", selector)) {
			b.settle()
			return
		}
	}
	b.Fatalf("Tab does not reach %s", selector)
}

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

	// They serve 1.337 and 0.641 requests/s, of which a plan uses 80%. The cheaper A6000 leads.
	const counts = `[document.querySelector("#plan .caption"), ...document.querySelectorAll("#plan td:nth-child(5)")].map(cell => cell.textContent)`
	const none = "Capacity plan for no rate,-,-"
	for _, c := range [][2]string{{"2,5", none}, {"2.5", "Capacity plan for 2.5 requests/s,6,4"}, {"0", none}, {"-1", none}, {"10", "Capacity plan for 10 requests/s,21,11"}, {"\b", none}} {
		b.click("#wanted")
		evaluate[any](b, `document.querySelector("#wanted").select() ?? 0`)
		b.do(chromedp.KeyEvent(c[0]))
		b.expect(counts, c[1])
		b.expect(`document.querySelector("#refusal").textContent != ""`, fmt.Sprint(c[1] == none))
	}
	// This is what a browser does after the Back button.
	evaluate[any](b, `document.querySelector("#wanted").value = "20", dispatchEvent(new Event("pageshow"))`)
	b.settle()
	b.expect(counts, "Capacity plan for 20 requests/s,41,20")

	const paperColour = `getComputedStyle(document.body).backgroundColor`
	b.expect(paperColour, "rgb(255, 255, 255)")
	b.click("#theme")
	b.expect(paperColour, "rgb(20, 23, 28)")

	b.click(".sortable td a")
	b.expect(`document.querySelector("details[open] summary").textContent`, "A100")
	b.expect(`[...document.links].filter(link => link.hash && !document.querySelector(link.hash)).length`, "0")
	b.expect(`[...document.querySelectorAll("nav a")].map(link => link.textContent)`, "Ranking,Capacity plan,Charts,Each run")
}

func TestThePagePlansAsGoDoesInChromium(t *testing.T) {
	stored := []*results.Run{
		ofTen("a100", 9, priced(0.35)), ofTen("h100", 9.5, priced(0.35)), ofTen("l40s", 3.3, priced(0.125), spreadOver(6, 3)),
		ofTen("h200", 9, priced(0.3), atLeastTen), ofTen("l4", 6.25), ofTen("", 7, spreadOver(0, 0)), ofTen("t4", 0),
		ofTen("l40s", 5, simulated, priced(9)), ofTen("h100", 9, simulated, priced(1)),
		candidate("h100", 2, 31), candidate("a100", 1, 15), candidate("l4", 1, 1e-3),
	}
	b := openPage(t, 1200, stored...)
	for _, rate := range []float64{0.001, 2.5, 7.2, 50, 333.3, 123456, 5e5, 100} {
		var want []string
		for _, plans := range planTables(plannedFor(t, Options{WantedRate: rate}, stored...), len(stored)) {
			want = append(want, plans.Caption)
			for _, row := range plans.Rows {
				want = append(want, strings.Join(row.Cells, "|"))
			}
		}
		evaluate[any](b, fmt.Sprintf(`(field => (field.value = %q, field.dispatchEvent(new Event("input"))))(document.querySelector("#wanted"))`, exact(rate)))
		b.expect(`[...document.querySelectorAll("#plan .caption, #plan tbody tr")].map(e => e.cells ? [...e.cells].map(cell => cell.textContent).join("|") : e.textContent).join("\n")`, strings.Join(want, "\n"))
	}
}

func TestPagesFitAPhoneInChromium(t *testing.T) {
	longName := textEverywhere(strings.Repeat("W", 60))
	for name, runs := range map[string][]*results.Run{
		"the most runs in detail": append(crowd(Crowd-3), a100(invalid(1), longName), replay(), poisson(limits(3, results.Limits{"ttft_p90": 0.25}), point(2, overload))),
		"a crowd":                 slices.Concat(crowd(5), slices.Repeat([]*results.Run{a100(longName)}, Crowd), []*results.Run{poisson()}),
		"predictions":             append(hundredCandidates(), a100(), candidate("a100", 1, 1, doubted)),
		"samples":                 {sampled(t, 200, 1, 2, 8), sweepRun("h100", a100Rows[:1], longName), a6000(invalid(0, 1, 2, 3, 4))},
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

func TestThePageIsReadByKeyboardInChromium(t *testing.T) {
	b := openPage(t, 1200, a6000(priced(0.6)), a100(priced(1.8)))
	const tip = `document.querySelector("#tip").checkVisibility() && document.querySelector("#tip").textContent.replace(/\n.*\n.*\n/, ": ")`
	b.tabTo(`[data-tag="run-1"]`)
	b.do(chromedp.KeyEvent(kb.Enter))
	// The A100 beats the A6000 everywhere, so only without it do the A6000's five points make the front.
	const front = `document.querySelector("figure").querySelectorAll(".front, g[data-tags*=Pareto]:not(.off)")`
	b.expect(`[...`+front+`].map(line => line.points && new Set([...line.points].map(p => p.x)).size)`, "5")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.expect(`[...`+front+`].map(line => line.tagName)`, "g")

	b.tabTo(".plot")
	b.expect(tip, "A6000: At batch size 1, 200 requests")
	for _, step := range [][2]string{
		{kb.ArrowRight, "A6000: At batch size 2, 200 requests"},
		{kb.ArrowDown, "A100: At batch size 3, 200 requests"},
		{kb.Home, "A100: At batch size 1, 200 requests"},
		{kb.ArrowLeft, "A6000: At batch size 5, 200 requests"},
		{kb.Escape, "false"},
	} {
		b.do(chromedp.KeyEvent(step[0]))
		b.expect(tip, step[1])
	}

	b.tabTo("#charts figure:last-child .plot")
	b.expect(tip, "A100: 1.34")
	b.expect(`(box => scrollY > 500 && box.top >= -1 && box.bottom < innerHeight)(document.querySelector(".runs").getBoundingClientRect())`, "true")
}

func TestAPhonesFirstScreenHasTheAnswerInChromium(t *testing.T) {
	versioned := func(r *results.Record) { r.Environment.EngineVersion = "0.11.0" }
	b := openPage(t, 360, withInterval(0.62, 0.66, a6000(priced(0.6), versioned)), withInterval(1.31, 1.39, a100(priced(1.8), versioned)))
	seen := evaluate[string](b, `[...document.querySelectorAll("header p, dd")].filter(e => e.getBoundingClientRect().bottom < 560).map(e => e.textContent).join(" ")`)
	for _, want := range []string{"1.34 requests/s (95% interval: 1.31 to 1.39)", "1,024 tokens in", "completions API", "mean latency 3.7 s", "vllm 0.11.0", "260 for a million requests"} {
		if !strings.Contains(seen, want) {
			t.Errorf("no %q in %q", want, seen)
		}
	}
	b.expect(`(scroller => {
		scroller.scrollLeft = 1e4;
		const cells = scroller.querySelector("tbody tr").cells, name = cells[0].getBoundingClientRect(), last = cells[cells.length - 1].getBoundingClientRect();
		return scroller.scrollLeft > 100 && name.left >= 0 && name.right <= last.left && last.right <= 360;
	})(document.querySelector(".scroll"))`, "true")
}

func TestPrintedPagesNameTheirRunAndRepeatHeadingsInChromium(t *testing.T) {
	var rows [][5]float64
	for batch := 1.0; batch <= 90; batch++ {
		rows = append(rows, [5]float64{batch, batch / (1 + batch/10), 1 + batch/10, 77.77, 88.88})
	}
	named := func(r *results.Record) { r.Setup.Variant = `</style>"x` }
	b := openPage(t, 1200, sweepRun("h100", rows, simulated, named), a100())
	printed, err := chromedp.Run(b.ctx, chromedp.PrintToPDF())
	if err != nil {
		t.Fatal(err)
	}
	b.expect(`document.querySelectorAll("details[open], .repeated").length`, "0")
	document, err := pdf.NewReader(bytes.NewReader(printed), int64(len(printed)))
	if err != nil {
		t.Fatal(err)
	}
	withRows := 0
	for i := 1; i <= document.NumPage(); i++ {
		text, err := document.Page(i).GetPlainText(nil)
		if err != nil {
			t.Fatal(err)
		}
		text = strings.Join(strings.Fields(text), "")
		if !strings.Contains(text, "acme/chat-24b") {
			t.Errorf("page %d names no run: %s", i, text)
		}
		if !strings.Contains(text, "77.7788.88") {
			continue
		}
		withRows++
		for _, want := range []string{`Simulated:H100,</style>"x`, "bybatchsize(simulated)Batch"} {
			if !strings.Contains(text, want) {
				t.Errorf("page %d lacks %q: %s", i, want, text)
			}
		}
	}
	if withRows < 2 {
		t.Errorf("the long table is on %d pages", withRows)
	}
}
