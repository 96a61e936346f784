package live

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/servebench/servebench/results"
)

// scrape checks the page's form, and that it has these lines.
func scrape(t *testing.T, e *Exporter, lines ...string) string {
	t.Helper()
	reply := httptest.NewRecorder()
	e.ServeHTTP(reply, nil)
	page, parser := reply.Body.String(), expfmt.NewTextParser(model.LegacyValidation)
	if _, err := parser.TextToMetricFamilies(strings.NewReader(page)); err != nil {
		t.Fatal(err, page)
	}
	if problems, err := promlint.New(strings.NewReader(page)).Lint(); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
	for _, line := range lines {
		line = strings.NewReplacer("A", `run="a",side="",simulated="false"`, "B", `run="b",side="baseline",simulated="true"`).Replace(line)
		if !strings.Contains(page, "\nservebench_"+line+"\n") {
			t.Fatalf("the page lacks %s:\n%s", line, page)
		}
	}
	return page
}

func TestTwoRunsShareThePage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, at := newExporter(), clockFromNow()
		engine := func() *results.ServerUsage { return &results.ServerUsage{WaitingMean: new(4.0)} }
		_, waitForA := watched(t, phases(t, results.Limits{"ttft_p95": 0.1}, "10/s:10s", "20/s:10s", "0/s:1s"),
			Options{Exporter: e, Engine: engine, Record: &results.Record{SubmissionID: "a"}}, steady)
		_, waitForB := watched(t, phases(t, nil, "10/s:20s", "0/s:1s"),
			Options{Exporter: e, Record: &results.Record{SubmissionID: "b", Simulated: true, Setup: results.Setup{Side: "baseline"}}},
			func(at time.Duration) (time.Duration, results.ErrorClass) {
				if at >= 12*time.Second {
					return 0, results.ClassServer
				}
				return steady(at)
			})
		time.Sleep(time.Until(at(18.1)))
		scrape(t, e, "phase{A} 2", "offered_rate{A} 20", "engine_waiting_requests{A} 4", `limit{figure="ttft_p95",A} 0.1`, `limit_broken{figure="ttft_p95",A} 1`,
			`live{figure="ttft_p95",A} 0.11`, `live{figure="throughput",A} 20`, "unserved_seconds{A} 0", `live{figure="failure_rate",B} 1`, "requests_in_flight{B} 0")
		waitForA()
		waitForB()
		page := scrape(t, e, `requests_total{class="chat",error="",outcome="success",A} 150`, `requests_total{class="chat",error="http_5xx",outcome="failure",B} 40`,
			`tokens_total{class="chat",kind="input",A} 1050`, `tokens_total{class="batch",kind="output",A} 1500`,
			`latency_seconds_bucket{class="chat",A,le="0.2"} 0`, `latency_seconds_bucket{class="chat",A,le="0.3"} 150`,
			`ttft_seconds_bucket{class="chat",A,le="0.15"} 150`, `tpot_seconds_count{class="chat",B} 60`)
		if strings.Contains(page, " gauge\n") {
			t.Errorf("gauges outlive their load:\n%s", page)
		}
	})
}

func TestAPortAloneIsOnLoopback(t *testing.T) {
	for _, address := range []string{"0", ":0", "127.0.0.1:0"} {
		e, err := Listen(address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(e.Close)
		port, found := strings.CutPrefix(strings.TrimSuffix(e.URL, "/metrics"), "http://127.0.0.1:")
		if !found {
			t.Fatalf("%s is served at %s", address, e.URL)
		}
		reply, err := http.Get(e.URL)
		if err != nil {
			t.Fatal(err)
		}
		if _ = reply.Body.Close(); reply.StatusCode != http.StatusOK || !strings.HasPrefix(reply.Header.Get("Content-Type"), "text/plain; version=0.0.4") {
			t.Errorf("got %s with %v", reply.Status, reply.Header)
		}
		if _, err := Listen(port); err == nil || !strings.Contains(err.Error(), "in use") {
			t.Errorf("a port in use gives %v", err)
		}
	}
	for _, address := range []string{"", ":", "localhost", "65536", "-1", "127.0.0.1:http", "http://127.0.0.1:9090"} {
		if _, err := Listen(address); err == nil || !strings.Contains(err.Error(), "give a port") {
			t.Errorf("%q gives %v", address, err)
		}
	}
}
