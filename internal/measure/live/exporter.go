package live

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/servebench/servebench/results"
)

const scrapeTimeout = 10 * time.Second

// runLabels are on every series. A side is set only in a comparison.
var runLabels = []string{"run", "side", "simulated"}

// Exporter serves the figures of any number of runs to Prometheus.
type Exporter struct {
	// URL is where they are.
	URL      string
	server   *http.Server
	registry *prometheus.Registry

	requests, tokens    *prometheus.CounterVec
	latency, ttft, tpot *prometheus.HistogramVec
	// gauges holds a []prometheus.Metric for each *exportedRun that is sending load.
	gauges sync.Map
}

// Listen takes HOST:PORT, or a port alone, which is then on loopback. The caller must Close the exporter.
func Listen(address string) (*Exporter, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = "", address
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, errors.New("give a port from 0 to 65535, such as 9090, or a host and a port, such as 0.0.0.0:9090")
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, err
	}
	e := newExporter()
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", e)
	e.URL = "http://" + listener.Addr().String() + "/metrics"
	e.server = &http.Server{Handler: routes, ReadTimeout: scrapeTimeout, WriteTimeout: scrapeTimeout}
	go func() { _ = e.server.Serve(listener) }() // it ends only with Close
	return e, nil
}

func newExporter() *Exporter {
	e := &Exporter{registry: prometheus.NewRegistry()}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append(labels, runLabels...))
	}
	histogram := func(name, help string, buckets []float64) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, append([]string{"class"}, runLabels...))
	}
	e.requests = counter("servebench_requests_total", "Requests that have ended, with those of the warm-up. error is a failure's class.", "outcome", "error", "class")
	e.tokens = counter("servebench_tokens_total", "Input and output tokens of successful requests.", "kind", "class")
	e.latency = histogram("servebench_latency_seconds", "Latency of successful requests, from when they were due.", bucketsFrom(10))
	e.ttft = histogram("servebench_ttft_seconds", "Time to the first token of successful requests.", bucketsFrom(10))
	e.tpot = histogram("servebench_tpot_seconds", "Time for each output token after the first, by reply.", bucketsFrom(1)[:19])
	e.registry.MustRegister(e.requests, e.tokens, e.latency, e.ttft, e.tpot, prometheus.CollectorFunc(e.collectGauges))
	return e
}

// bucketsFrom gives round bounds, as limits are, from so many milliseconds up.
func bucketsFrom(millis float64) (bounds []float64) {
	for decade := millis; decade < 1e6; decade *= 10 {
		for _, step := range []float64{1, 1.5, 2, 3, 5, 7.5} {
			bounds = append(bounds, decade*step/1000)
		}
	}
	return bounds
}

func (e *Exporter) collectGauges(out chan<- prometheus.Metric) {
	for _, gauges := range e.gauges.Range {
		for _, gauge := range gauges.([]prometheus.Metric) {
			out <- gauge
		}
	}
}

// ServeHTTP writes the text format, which every scraper reads.
func (e *Exporter) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	families, err := e.registry.Gather()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return // the scraper has left
		}
	}
}

// Close stops serving. The exporter may be nil.
func (e *Exporter) Close() {
	if e != nil {
		_ = e.server.Close()
	}
}

// exportedRun is one run's part of an exporter. A nil one exports nothing.
type exportedRun struct {
	*Exporter
	labels []string
}

func (e *Exporter) add(record *results.Record) *exportedRun {
	if e == nil {
		return nil
	}
	r := &exportedRun{e, []string{strings.ToValidUTF8(record.SubmissionID, "?"), record.Setup.Side, strconv.FormatBool(record.Simulated)}}
	// Prometheus sees a counter rise only from a value that it has read.
	r.requests.WithLabelValues(r.with("success", "", "")...)
	return r
}

func (r *exportedRun) with(values ...string) []string { return append(values, r.labels...) }

func (r *exportedRun) count(sample *results.Sample) {
	if r == nil || sample.Phase == results.Carried {
		return
	}
	outcome, failure := cmp.Or(string(sample.Error), "success"), ""
	if sample.Failed() {
		outcome, failure = "failure", string(sample.Error)
	}
	r.requests.WithLabelValues(r.with(outcome, failure, sample.Class)...).Inc()
	for kind, tokens := range map[string]*int{"input": sample.InputTokens, "output": sample.OutputTokens} {
		if sample.OK() && tokens != nil && *tokens > 0 {
			r.tokens.WithLabelValues(r.with(kind, sample.Class)...).Add(float64(*tokens))
		}
	}
	if !sample.Timed() {
		return
	}
	labels := r.with(sample.Class)
	r.latency.WithLabelValues(labels...).Observe(sample.Latency)
	if sample.TTFT != nil {
		r.ttft.WithLabelValues(labels...).Observe(*sample.TTFT)
	}
	for _, tpot := range sample.TPOT {
		r.tpot.WithLabelValues(labels...).Observe(tpot)
	}
}

func gaugeOf(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("servebench_"+name, help, append(labels, runLabels...), nil)
}

// set replaces the run's gauges. One that has no value is left out.
func (r *exportedRun) set(now state, readings []reading) {
	if r == nil {
		return
	}
	var gauges []prometheus.Metric
	add := func(name, help string, value *float64, figure ...string) {
		if value != nil {
			description := gaugeOf(name, help, []string{"figure"}[:len(figure):len(figure)]...)
			gauges = append(gauges, prometheus.MustNewConstMetric(description, prometheus.GaugeValue, *value, r.with(figure...)...))
		}
	}
	add("requests_in_flight", "Requests that were sent and have not ended.", now.inFlight)
	add("offered_rate", "Arrivals a second that an open loop asks for now.", now.load.rate)
	add("batch_size", "Workers of a closed loop.", valueIf(now.load.batchSize > 0, float64(now.load.batchSize)))
	add("phase", "The present phase, from 1; 0 in the warm-up.", valueIf(now.load.timed, float64(now.load.phase)))
	add("unserved_seconds", "Length of the present stall or outage; 0 if there is none.", new(now.unserved.Seconds()))
	add("engine_waiting_requests", "The engine's queue, over all replicas.", now.engine.WaitingMean)
	add("engine_running_requests", "The engine's batch, over all replicas.", now.engine.RunningMean)
	for _, one := range readings {
		figure := string(one.metric.Name)
		if one.of == nil {
			add("live", "A figure over the last few seconds, in the record's unit.", one.value, figure)
		}
		if one.rule != nil {
			_, bound := one.rule.Bound()
			add("limit", "The bound that a limit or a requirement now puts on a figure.", &bound, figure)
			add("limit_broken", "1 while the live figure is past its bound.", valueIf(one.value != nil, map[bool]float64{true: 1}[one.broken]), figure)
		}
	}
	r.gauges.Store(r, gauges)
}

func valueIf(known bool, value float64) *float64 {
	if !known {
		return nil
	}
	return &value
}

// end takes the gauges away, which would go stale. The counters stay.
func (r *exportedRun) end() {
	if r != nil {
		r.gauges.Delete(r)
	}
}
