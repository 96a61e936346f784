package loadgen

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"
)

// Client is the Sender for OpenAI-style servers. It is safe for concurrent use, and
// follows no redirect, so its key goes to no other host.
type Client struct {
	options   Options
	endpoint  endpoint
	template  bodyTemplate
	header    http.Header
	transport *transport
	// noTokenizer is set once the server has failed to count a reply, so that it is asked for no more.
	noTokenizer atomic.Bool
	// templatesApart is set once the server has applied a chat template on a route of its own, as llama.cpp does.
	templatesApart atomic.Bool
}

// NewClient checks the options and opens no connection.
func NewClient(options Options) (*Client, error) {
	options.API = cmp.Or(options.API, Completions)
	options.Choices = max(options.Choices, 1)
	switch {
	case options.API != Completions && options.API != Chat && options.API != Predict:
		return nil, fmt.Errorf("unknown API %q: use completions, chat or predict", options.API)
	case options.API == Predict && (options.Choices > 1 || options.Forced):
		return nil, errors.New("the predict API can neither force a reply's length nor ask for several choices")
	}
	endpoint, err := parseEndpoint(options.URL)
	if err != nil {
		return nil, err
	}
	template, err := newBodyTemplate(options)
	if err != nil {
		return nil, err
	}
	return &Client{
		options: options, endpoint: endpoint, template: template,
		header: requestHeader(options, endpoint), transport: newTransport(options),
	}, nil
}

func requestHeader(options Options, endpoint endpoint) http.Header {
	request := http.Request{Header: http.Header{"Content-Type": {"application/json"}, "User-Agent": {"servebench"}}}
	if endpoint.user != nil {
		password, _ := endpoint.user.Password()
		request.SetBasicAuth(endpoint.user.Username(), password)
	} else if options.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+options.APIKey)
	}
	for name, values := range options.Headers {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	return request.Header
}

// Close drops the idle connections.
func (c *Client) Close() { c.transport.pooled.CloseIdleConnections() }

// Send performs one generation.
func (c *Client) Send(ctx context.Context, request Request) Reply {
	exchangeCtx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	exchange := newExchange(c.options, request)
	arrivals := &exchange.arrivals
	path, body := c.endpoint.generationPath(c.options.API, c.options.Model), c.template.encode(request)
	exchange.sent = time.Now()
	arrivals.sent = exchange.sent
	response, err := c.roundTrip(exchangeCtx, &httptrace.ClientTrace{GotConn: arrivals.follow}, path, body)
	if err == nil {
		err = exchange.read(response, hangUp)
		_ = response.Body.Close()
	}
	reply := exchange.reply(classify(ctx, err), time.Now())
	reply.Sample.ReadLag = arrivals.meanWait().Seconds()
	if reply.Sample.OK() && exchange.needsTokenizer() && !c.noTokenizer.Load() {
		reply.recount = exchange.recountWith(c.countText)
	}
	return reply
}

// roundTrip makes a GET, or a POST of the body. net/http keeps a request until its reply
// ends, so the body is taken out of it once it has been written.
func (c *Client) roundTrip(ctx context.Context, trace *httptrace.ClientTrace, path string, body []byte) (*http.Response, error) {
	request := http.Request{Method: http.MethodGet, URL: c.endpoint.at(path), Header: c.header, Host: c.header.Get("Host")}
	reader, resent := bytes.NewReader(body), false
	if body != nil {
		request.Method, request.ContentLength, request.Body = http.MethodPost, int64(len(body)), io.NopCloser(reader)
		// net/http uses this only when a dead idle connection took none of the request.
		request.GetBody = func() (io.ReadCloser, error) {
			resent = true
			return io.NopCloser(bytes.NewReader(body)), nil
		}
	}
	var written atomic.Bool
	trace.WroteRequest = func(httptrace.WroteRequestInfo) { written.Store(true) }
	response, err := c.transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if body = nil; written.Load() && !resent {
		reader.Reset(nil)
	}
	return response, err
}
