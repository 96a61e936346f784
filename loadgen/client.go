package loadgen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/servebench/servebench/results"
)

// Client is the Sender for OpenAI-style servers. It is safe for concurrent use, and
// follows no redirect, so its key goes to no other host.
type Client struct {
	options  Options
	endpoint endpoint
	template bodyTemplate
	header   http.Header
	route    route
	pool     *pool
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
	endpoint, err := parseEndpoint(options.URL, options.BarePath)
	if err != nil {
		return nil, err
	}
	template, err := newBodyTemplate(options)
	if err != nil {
		return nil, err
	}
	c := &Client{options: options, endpoint: endpoint, template: template, header: requestHeader(options, endpoint)}
	if c.route, err = newRoute(&c.endpoint.base, options); err != nil {
		return nil, err
	}
	if c.route.relayed() {
		maps.Copy(c.header, c.route.proxyHeader())
	}
	for name, values := range c.header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(strings.Join(values, ",")) {
			return nil, fmt.Errorf("the header %q has a character that HTTP does not allow", name)
		}
	}
	c.pool = newPool(c.route.connect)
	return c, nil
}

func requestHeader(options Options, endpoint endpoint) http.Header {
	request := http.Request{Header: http.Header{"Content-Type": {"application/json"}, "Accept-Encoding": {"identity"}, "User-Agent": {"servebench"}}}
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
func (c *Client) Close() { c.pool.close() }

// Send performs one generation.
func (c *Client) Send(ctx context.Context, request Request) Reply {
	exchange := newExchange(c.options, request)
	arrivals := &exchange.arrivals
	path := c.endpoint.generationPath(c.options.API, c.options.Model)
	body, err := c.template.encode(request)
	if exchange.sent = time.Now(); err != nil {
		return exchange.reply(failf(results.ClassClient, "the request is not valid JSON: %v", err), exchange.sent)
	}
	arrivals.sent = exchange.sent
	way := passage{arrivals: arrivals}
	response, err := c.roundTrip(ctx, &way, path, body)
	if err == nil {
		err = exchange.read(response)
		_ = response.Body.Close()
	}
	reply := exchange.reply(classify(ctx, err), time.Now())
	reply.Sample.ReadLag, reply.Sample.Connect = arrivals.meanWait().Seconds(), way.connecting.Seconds()
	if way.reconnected && reply.Sample.OK() {
		reply.Sample.Mark(results.MarkReconnected)
	}
	if reply.Sample.OK() && reply.Sample.TokenSource != results.TokensFromUsage && !c.noTokenizer.Load() {
		reply.recount = exchange.recountWith(c.countText)
	}
	return reply
}

// Route is the URL that generations go to, without credentials or query.
func (c *Client) Route() string {
	return c.endpoint.show(c.endpoint.generationPath(c.options.API, c.options.Model))
}

// Proxy is the proxy that the environment puts before the server, without credentials, or "".
func (c *Client) Proxy() string {
	if c.route.proxy == nil {
		return ""
	}
	return c.route.proxy.Scheme + "://" + c.route.proxy.Host
}
