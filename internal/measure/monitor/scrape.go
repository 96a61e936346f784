package monitor

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

const (
	scrapeTimeout = 5 * time.Second
	maxPageBytes  = 8 << 20
	maxLineBytes  = 64 << 10
	// maxKeptBytes bounds the lines that are parsed, which cost far more than those skipped.
	maxKeptBytes = 512 << 10
)

var (
	// errNoMetrics marks an answer that asking again will not change.
	errNoMetrics = errors.New("it serves no metrics")
	errTooLarge  = fmt.Errorf("its page is over %d MiB, or the metrics wanted from it over %d KiB", maxPageBytes>>20, maxKeptBytes>>10)
)

// unavailableError is the status of a gateway without its engine, or of an engine that is loading.
type unavailableError int

func (e unavailableError) Error() string { return fmt.Sprintf("HTTP %d", int(e)) }

// isAway tells an engine that is gone from one that is only busy.
func isAway(err error) bool {
	_, unavailable := errors.AsType[unavailableError](err)
	network, failed := errors.AsType[*net.OpError](err)
	return unavailable || failed && network.Op == "dial"
}

// series is one line of a metrics page.
type series struct {
	labels map[string]string
	value  float64
}

// page holds the wanted series by their metric's name.
type page map[string][]series

// scraper reads one address's metrics in Prometheus's text format.
type scraper struct {
	url       string
	headers   http.Header
	transport *http.Transport
	wanted    map[string]bool
	buffer    []byte
}

func (m *Monitor) newScraper(address string, headers http.Header, config *tls.Config, wanted map[string]bool) *scraper {
	// Unpacking would cost more of the client's CPU than all the rest.
	transport := &http.Transport{DialContext: m.options.dial, TLSClientConfig: config.Clone(), DisableCompression: true, MaxResponseHeaderBytes: maxLineBytes}
	if m.options.dial == nil {
		transport.Proxy = http.ProxyFromEnvironment
	}
	return &scraper{url: address, headers: headers, transport: transport, wanted: wanted, buffer: make([]byte, maxLineBytes)}
}

func (s *scraper) close() { s.transport.CloseIdleConnections() }

// scrape's errors leave out the address, which may hold a password.
func (s *scraper) scrape(ctx context.Context) (page, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, scrapeTimeout, fmt.Errorf("no answer in %v", scrapeTimeout))
	defer cancel()
	response, err := s.get(ctx)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(response.Header.Get("Server"), "llama.cpp") {
		// An idle connection holds one of that server's few threads.
		defer s.close()
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return s.parse(response.Body)
	case http.StatusBadGateway, http.StatusServiceUnavailable:
		return nil, unavailableError(response.StatusCode)
	case http.StatusTooManyRequests, http.StatusGatewayTimeout:
		return nil, fmt.Errorf("HTTP %d", response.StatusCode)
	}
	return nil, fmt.Errorf("%w (HTTP %d)", errNoMetrics, response.StatusCode)
}

func (s *scraper) get(ctx context.Context) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url, nil)
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, s.headers)
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	request.Header.Set("Accept", "text/plain; version=0.0.4")
	request.Header.Del("Accept-Encoding")
	// A redirect could lead to /health, at which SGLang generates a token, or take the key elsewhere.
	client := http.Client{Transport: s.transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return client.Do(request)
}

// parse skips unwanted lines unparsed: nearly all of an engine's page is histograms.
func (s *scraper) parse(body io.Reader) (page, error) {
	limited := &io.LimitedReader{R: body, N: maxPageBytes + 1}
	lines := bufio.NewScanner(limited)
	lines.Buffer(s.buffer, maxLineBytes)
	var kept bytes.Buffer
	for lines.Scan() && kept.Len() <= maxKeptBytes {
		if line := lines.Bytes(); s.wanted[string(metricName(line))] {
			kept.Write(line)
			kept.WriteByte('\n')
		}
	}
	switch err := lines.Err(); {
	case limited.N == 0 || kept.Len() > maxKeptBytes:
		return nil, errTooLarge
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("%w (a line is over %d KiB)", errNoMetrics, maxLineBytes>>10)
	case err != nil:
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&kept)
	if err != nil {
		return nil, fmt.Errorf("%w (%.200s...)", errNoMetrics, err.Error())
	}
	found := page{}
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			// Without its TYPE line every metric is untyped.
			one := series{labels: map[string]string{}, value: metric.GetUntyped().GetValue()}
			for _, label := range metric.GetLabel() {
				one.labels[label.GetName()] = label.GetValue()
			}
			found[name] = append(found[name], one)
		}
	}
	return found, nil
}

func metricName(line []byte) []byte {
	if end := bytes.IndexAny(line, "{ \t"); end >= 0 {
		return line[:end]
	}
	return nil
}

// within is nil for NaN, and for a value that cannot be a measurement, such as DCGM's marks for "blank".
func within(value, most float64) *float64 {
	if math.IsNaN(value) || value < 0 || value > most {
		return nil
	}
	return &value
}
