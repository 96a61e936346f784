package loadgen

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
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
	// noTokenizer is set once the server has shown that it has no tokenizer route.
	noTokenizer atomic.Bool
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
	call := c.newRequest(arrivals.follow(exchangeCtx), http.MethodPost, c.endpoint.generationPath(c.options.API, c.options.Model), c.template.encode(request))
	exchange.sent = time.Now()
	arrivals.sent = exchange.sent
	response, err := c.transport.RoundTrip(call)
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

func (c *Client) newRequest(ctx context.Context, method, path string, body []byte) *http.Request {
	request := &http.Request{Method: method, URL: c.endpoint.at(path), Header: c.header, Host: c.header.Get("Host")}
	if body != nil {
		request.ContentLength = int64(len(body))
		request.Body = io.NopCloser(bytes.NewReader(body))
		// net/http uses this only when a dead idle connection took none of the request.
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	}
	return request.WithContext(ctx)
}
