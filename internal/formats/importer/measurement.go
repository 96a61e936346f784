package importer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/results"
)

const (
	ms = 1e-3
	// maxFailureRate is a sweep's default.
	maxFailureRate = 0.01
	// classUnknown is for a failure of which the file does not tell the kind.
	classUnknown results.ErrorClass = "unknown"
)

var errNoLoad = errors.New("it names no concurrency or request rate, so it has no place in a sweep")

// setting is what the points of one run share.
type setting struct {
	tool, version, model, label, url, api, arrival string
	simulated, unstreamed                          bool
	// marks is whatever else the file says of the server and the data.
	marks string
}

// measurement is one benchmark of a load generator: one point of a sweep.
type measurement struct {
	setting
	path  string
	began time.Time
	// askedInput and askedOutput are the lengths in the tool's settings, where its file has them.
	askedInput, askedOutput int
	// point holds the tool's own summary.
	point results.Point
	// samples count from began, and are stored only if the file gave their starts and so a window.
	samples []results.Sample
	window  *results.Window
	notes   []string
}

// timing is the mean, p50, p90, p95 and p99 of something, in seconds.
type timing [5]*float64

// setTimings takes latency, TTFT, TPOT and ITL.
func (m *measurement) setTimings(given ...timing) {
	for i, values := range given {
		for j, name := range results.Timings()[i].Figures() {
			m.point.SetFigure(name, values[j])
		}
	}
}

func (m *measurement) note(format string, args ...any) {
	m.notes = append(m.notes, fmt.Sprintf(format, args...))
}

func (m *measurement) setRate(rate float64, arrival string) {
	m.point.Rate, m.point.Arrival, m.arrival = rate, arrival, arrival
}

func (m *measurement) noteCap(limit int) {
	m.note("The tool held requests back past %d in flight, and its latencies leave out that wait. Measure rates without a cap.", limit)
}

// setBatchSize takes a cap on requests in flight, which fewer requests than that never reach.
func (m *measurement) setBatchSize(limit int) {
	m.point.BatchSize = min(limit, cmp.Or(m.point.Requests, limit))
}

func (m *measurement) tally(samples []results.Sample) results.Point {
	tally := results.NewTally(results.Criteria{MaxFailureRate: maxFailureRate})
	for i := range samples {
		tally.Add(&samples[i])
	}
	if m.window != nil {
		tally.EndWindow(*m.window)
	}
	return tally.Point()
}

// summarises reports whether the tool's summary counts as many requests and failures.
func (m *measurement) summarises(requests *results.Point) bool {
	return requests.Requests == m.point.Requests && requests.Failed == m.point.Failed
}

// complete fills from the requests what the summary lacks, and judges the point.
func (m *measurement) complete() {
	p := &m.point
	p.Errors = unknownErrors(p.Failed)
	if requests := m.tally(m.samples); len(m.samples) > 0 && m.summarises(&requests) {
		for _, timing := range results.Timings() {
			for _, name := range timing.Figures() {
				p.SetFigure(name, cmp.Or(p.Figure(name), requests.Figure(name)))
			}
		}
		p.Errors, p.ErrorExamples, p.StdErr, p.Overloaded = requests.Errors, requests.ErrorExamples, requests.StdErr, requests.Overloaded
	} else if len(m.samples) > 0 {
		m.note("At %s the file does not list exactly the %d requests of its summary, so only the summary is imported.", p.Label(), p.Requests)
		m.samples, m.window = nil, nil
	}
	switch {
	case float64(p.Failed) > maxFailureRate*float64(p.Requests):
		p.InvalidReason = fmt.Sprintf("%d of %d requests failed", p.Failed, p.Requests)
	case p.Throughput == nil || *p.Throughput == 0:
		p.InvalidReason = "no request was measured"
	}
	if p.Valid = p.InvalidReason == ""; p.Valid && p.LatencyMean == nil {
		m.note("The file has no end-to-end latency, so it gives no throughput at a limit. Run vllm bench serve with " +
			"--percentile-metrics ttft,tpot,itl,e2el --metric-percentiles 90,99, or with --save-detailed.")
	}
}

// spanSamples counts the samples from the first, whose start it returns, and gives them the window of a run that drains.
func (m *measurement) spanSamples() (first float64) {
	first = slices.MinFunc(m.samples, func(a, b results.Sample) int { return cmp.Compare(a.Start, b.Start) }).Start
	m.window = &results.Window{Open: math.MaxFloat64, OpenLoop: m.point.Rate > 0, Drains: true}
	for i := range m.samples {
		sample := &m.samples[i]
		if sample.Start -= first; sample.Phase != results.Measured {
			continue
		}
		// An open loop's window ends with its arrivals, which shows the backlog.
		end := sample.Start + sample.Latency
		if m.window.OpenLoop {
			end = sample.Start
		}
		m.window.Open, m.window.Close = min(m.window.Open, sample.Start), max(m.window.Close, end)
	}
	m.window.Open = min(m.window.Open, m.window.Close)
	return first
}

func unknownErrors(failed int) map[results.ErrorClass]int {
	if failed == 0 {
		return map[results.ErrorClass]int{}
	}
	return map[results.ErrorClass]int{classUnknown: failed}
}

var (
	quotedStatus = regexp.MustCompile(`(?:error '|HTTP )([45]\d\d)\b`)
	urlSecrets   = regexp.MustCompile(`(://)(?:[^/\s]*@)?([^\s?'"]*)(?:\?[^\s'"]*)?`)
)

// fail marks the sample by its HTTP status, or by the words of its error where the status is 0.
func fail(sample *results.Sample, status int, message string) {
	if match := quotedStatus.FindStringSubmatch(message); match != nil && status == 0 {
		status = int(decimalIn(match[1]))
	}
	for code := 400; code < 512 && status == 0 && message != ""; code++ {
		if message == http.StatusText(code) {
			status = code
		}
	}
	sample.Detail = shorten(message)
	switch lower := strings.ToLower(message); {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		sample.Status, sample.Error = status, results.ClassAuth
	case status == http.StatusTooManyRequests:
		sample.Status, sample.Error = status, results.ClassRateLimited
	case status >= 500:
		sample.Status, sample.Error = status, results.ClassServer
	case status >= 400:
		sample.Status, sample.Error = status, results.ClassRejected
	case strings.Contains(lower, "timeouterror") || strings.Contains(lower, "readtimeout"):
		sample.Error = results.ClassTimeout
	case strings.Contains(lower, "connectorerror") || strings.Contains(lower, "connecterror"):
		sample.Error = results.ClassConnect
	default:
		sample.Error = classUnknown
	}
}

// withoutSecrets drops the user and the query of each URL in the text.
func withoutSecrets(text string) string { return urlSecrets.ReplaceAllString(text, "$1$2") }

// shorten keeps the start of a message, or of the last line of a Python traceback.
func shorten(message string) string {
	if message = strings.TrimSpace(message); strings.HasPrefix(message, "Traceback") {
		message = message[strings.LastIndex(message, "\n")+1:]
	}
	message = withoutSecrets(message)
	if start := fmt.Sprintf("%.300s", message); start != message {
		return start + "..."
	}
	return message
}

func micros(gaps []number, unit float64) (converted []int64) {
	for _, gap := range gaps {
		converted = append(converted, int64(math.Round(min(gap.value*unit*1e6, 1e15))))
	}
	return converted
}

func apiOf(name string) string {
	if strings.Contains(name, "chat") {
		return "chat"
	} else if strings.Contains(name, "completions") || slices.Contains([]string{"openai", "vllm", "sglang-oai"}, name) {
		return "completions"
	}
	return name
}
